"""What the nox sessions call. The folders share the modules here, and none is installed."""
