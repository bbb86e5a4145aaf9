"""Lets kernels read and write OpenGL's buffers and images.

Any OpenGL package can make them: cudrive takes their integer names, and loads no OpenGL library.
The OpenGL context must be current in the thread that calls these functions.
"""

from __future__ import annotations

from cudrive import driver
from cudrive.gl._objects import (
    BufferObject,
    BufferObjectMapping,
    RegisteredBuffer,
    RegisteredImage,
    RegisteredMapping,
    graphics_map_flags,
)

__all__ = [
    "BufferObject",
    "BufferObjectMapping",
    "RegisteredBuffer",
    "RegisteredImage",
    "RegisteredMapping",
    "graphics_map_flags",
    "init",
    "make_context",
    "map_flags",
]

map_flags = graphics_map_flags


def make_context(dev: driver.Device, flags: int = 0) -> driver.Context:
    """Create a context and make it current. Any context can share with OpenGL."""
    return dev.make_context(flags)


def init() -> None:
    """Start the driver. Sharing with OpenGL needs no other preparation."""
    driver.init()
