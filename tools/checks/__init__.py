"""Checks of the sources that go beyond the test suite."""
