"""A source's headers: the user's, which are searched for, and the host's, which have stand-ins."""
