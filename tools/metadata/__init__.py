"""What the build back end asks of the project: its version, and its page on an index."""
