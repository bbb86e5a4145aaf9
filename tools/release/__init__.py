"""Checking the files of a release, and rehearsing one."""
