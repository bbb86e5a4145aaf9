"""What the nox sessions call. Nothing here is installed with cudrive."""
