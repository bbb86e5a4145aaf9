"""The same as `cudrive.autoinit`: any context can share with OpenGL."""

from cudrive.autoinit import context, device

__all__ = ["context", "device"]
