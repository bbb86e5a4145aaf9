"""The one place that says what a compiled image holds.

`ptx`, `cubin` and `fat_binary` each read one format, and `mangling` reads the C++ names in them.
`instructions` reads the statements inside a kernel of PTX.
"""

import struct

from cudrive._core import LogicError
from cudrive._image import cubin, fat_binary, ptx

_ARCHIVE_MAGIC = b"!<arch>"


def is_binary(image: bytes) -> bool:
    return image.startswith((cubin.MAGIC, fat_binary.MAGIC, _ARCHIVE_MAGIC))


def check_complete(image: bytes) -> None:
    """Refuse a truncated image. The driver takes no length, so it would read past the end."""
    try:
        is_complete = _stated_size(image) <= len(image)
    except struct.error:
        is_complete = False
    if not is_complete:
        raise LogicError(f"The module's image is truncated: it has only {len(image)} bytes.")


def _stated_size(image: bytes) -> int:
    if image.startswith(fat_binary.MAGIC):
        return sum(struct.unpack_from("<HQ", image, 6))
    return cubin.stated_size(image) if image.startswith(cubin.MAGIC) else 1


def marked_variables(image: bytes, size: int, mark: bytes) -> dict[str, bytes]:
    """The variables of PTX or a cubin that have `size` bytes and end in `mark`, with the bytes."""
    if image.startswith(cubin.MAGIC):
        found = cubin.Cubin(image).variables(size) if mark in image else {}
    else:
        found = ptx.byte_arrays(image, size)
    return {name: data for name, data in found.items() if data[size - len(mark) :] == mark}
