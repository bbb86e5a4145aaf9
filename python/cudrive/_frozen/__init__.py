"""The package's files besides Python, and how they get into a frozen program."""
