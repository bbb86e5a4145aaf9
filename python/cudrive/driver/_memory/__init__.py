"""Allocating, filling and copying memory, on the device and on the host."""
