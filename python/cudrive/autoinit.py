"""Importing this module starts the driver and makes a context current.

It is the device's primary context, as in `cudrive.autoprimaryctx`.
"""

from cudrive.autoprimaryctx import context, device

__all__ = ["context", "device"]
