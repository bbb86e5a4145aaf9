"""What can be read from a module's image before the driver sees it."""

from __future__ import annotations

import re
import struct

from cudrive._core import LogicError
from cudrive._fat_binary import FATBIN_MAGIC

_ELF_MAGIC = b"\x7fELF"
_ELF_SYMBOL_TABLE = 2
_ARCHIVE_MAGIC = b"!<arch>"

# The records of a kernel's .nv.info section.
_SIZED_RECORD = 4
_PARAMETER, _LARGE_PARAMETER, _PARAMETER_BYTES = 0x17, 0x45, 0x19


def is_binary(image: bytes) -> bool:
    return image.startswith((_ELF_MAGIC, FATBIN_MAGIC, _ARCHIVE_MAGIC))


def _stated_size(image: bytes) -> int:
    if image.startswith(FATBIN_MAGIC):
        return sum(struct.unpack_from("<HQ", image, 6))
    if not image.startswith(_ELF_MAGIC):
        return 1
    segments, sections, _, _, *tables = struct.unpack_from("<QQIHHHHH", image, 32)
    return int(max(segments + tables[0] * tables[1], sections + tables[2] * tables[3]))


def check_complete(image: bytes) -> None:
    """The driver takes no length, so it would read past the end of a truncated image."""
    try:
        complete = _stated_size(image) <= len(image)
    except struct.error:
        complete = False
    if not complete:
        raise LogicError(f"The module's image is truncated: it has only {len(image)} bytes.")


def kernel_names_in_cubin(image: bytes) -> list[str]:
    """Only kernels have a constant bank 0, which holds their parameters."""
    return sorted({name.decode() for name in re.findall(rb"\0\.nv\.constant0\.([\w$]+)", image)})


def marked_variables(image: bytes, size: int, mark: bytes) -> dict[str, bytes]:
    """The variables of PTX or a cubin that have `size` bytes and end in `mark`, with the bytes."""
    if image.startswith(_ELF_MAGIC):
        found = _variables_in_cubin(image, size) if mark in image else []
    else:
        arrays = re.findall(rb"\.b8\s+([\w$]+)\[%d\]\s*=\s*\{([\d,\s]+)\}" % size, image)
        found = [
            (name, bytes(int(n) % 256 for n in re.findall(rb"\d{1,9}", text)))
            for name, text in arrays
        ]
    return {name.decode(): data for name, data in found if data[size - len(mark) :] == mark}


def _sections(elf: bytes) -> list[tuple[int, ...]]:
    """Each section's name, type, offset and size, and the section that holds its symbols' names."""
    table, entry_size, count = struct.unpack_from("<Q10xHH", elf, 40)
    return [struct.unpack_from("<II16xQQI", elf, table + n * entry_size) for n in range(count)]


def _string_at(elf: bytes, offset: int) -> bytes:
    return elf[offset : elf.index(0, offset)]


def _variables_in_cubin(image: bytes, size: int) -> list[tuple[bytes, bytes]]:
    sections = _sections(image)
    found = []
    for _, kind, start, length, names in sections:
        symbols = image[start : start + length] if kind == _ELF_SYMBOL_TABLE else b""
        for name, section, offset, bytes_taken in struct.iter_unpack("<I2xHQQ", symbols):
            if bytes_taken == size and section < len(sections):
                name, offset = sections[names][2] + name, sections[section][2] + offset
                found.append((_string_at(image, name), image[offset : offset + size]))
    return found


def kernel_records_in_cubin(image: bytes) -> dict[str, bytes]:
    """Each kernel's ``.nv.info`` section, from a cubin or the first one that a fatbin shows."""
    start = image.find(_ELF_MAGIC)
    if start < 0:
        return {}
    elf = image[start:]
    try:
        sections = _sections(elf)
        strings = sections[struct.unpack_from("<H", elf, 62)[0]][2]
        named = {
            _string_at(elf, strings + name).decode(): (offset, length)
            for name, _, offset, length, _ in sections
        }
    except (struct.error, IndexError, ValueError, OverflowError):  # It is compressed.
        return {}
    return {
        name.removeprefix(".nv.info."): elf[offset : offset + length]
        for name, (offset, length) in named.items()
        if name.startswith(".nv.info.")
    }


def parameter_places(records: bytes) -> list[tuple[int, int]] | None:
    """The offset and size of each parameter, or None unless they add up to the stated total."""
    places, total, position = {}, 0, 0
    while position + 4 <= len(records):
        form, kind, value = struct.unpack_from("<BBH", records, position)
        if kind == _PARAMETER_BYTES:
            total = value
        elif kind in (_PARAMETER, _LARGE_PARAMETER) and position + 16 <= len(records):
            ordinal, offset, flags = struct.unpack_from("<HHI", records, position + 8)
            places[ordinal] = offset, flags >> 18 if kind == _PARAMETER else flags & 0xFFFF
        position += 4 + (value if form == _SIZED_RECORD else 0)
    ordered = [place for _, place in sorted(places.items())]
    return ordered if records and total == (sum(ordered[-1]) if ordered else 0) else None
