"""What can be read from a module's image before the driver sees it."""

from __future__ import annotations

import re
import struct

from cudrive._core import LogicError

#: A parameter's kind (u integer, f float, s struct, b untyped), size and alignment.
Parameter = tuple[str, int, int]

_ELF_MAGIC = b"\x7fELF"
_ELF_SYMBOL_TABLE = 2
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_ARCHIVE_MAGIC = b"!<arch>"


def is_binary(image: bytes) -> bool:
    return image.startswith((_ELF_MAGIC, _FATBIN_MAGIC, _ARCHIVE_MAGIC))


def _stated_size(image: bytes) -> int:
    if image.startswith(_FATBIN_MAGIC):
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
        found = [(name, bytes(int(n) % 256 for n in text.split(b","))) for name, text in arrays]
    return {name.decode(): data for name, data in found if data[size - len(mark) :] == mark}


def _variables_in_cubin(image: bytes, size: int) -> list[tuple[bytes, bytes]]:
    table, entry_size, count = struct.unpack_from("<Q10xHH", image, 40)
    # Each section's type, offset, size, and the section that holds its names.
    sections = [
        struct.unpack_from("<4xI16xQQI", image, table + n * entry_size) for n in range(count)
    ]
    found = []
    for kind, start, length, names in sections:
        symbols = image[start : start + length] if kind == _ELF_SYMBOL_TABLE else b""
        for name, section, offset, bytes_taken in struct.iter_unpack("<I2xHQQ", symbols):
            if bytes_taken == size and section < count:
                name, offset = sections[names][1] + name, sections[section][1] + offset
                found.append((image[name : image.index(0, name)], image[offset : offset + size]))
    return found


def kernel_headers(ptx: str) -> dict[str, str]:
    """The text of each kernel's parameter list, by the kernel's name."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", ptx, flags=re.DOTALL) if "/" in ptx else ptx
    return dict(re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?", code))


def parameters_in(header: str) -> list[Parameter] | None:
    """The parameters of one kernel, or None if they are not all understood."""
    parameters = []
    for declaration in filter(str.strip, header.split(",")):
        scalar = re.search(r"\.([usfb])(8|16|32|64)\b", declaration)
        if scalar is None:
            return None
        kind, size = scalar[1].replace("s", "u"), int(scalar[2]) // 8
        count = re.search(r"\[\s*(\d+)\s*\]", declaration)
        # An alignment after the type is that of what a pointer points to.
        aligned = re.search(r"\.align\s+(\d+)", declaration[: scalar.start()])
        alignment = int(aligned[1]) if aligned else size
        if count:
            kind, size = "s", size * int(count[1])
        elif ".ptr" in declaration:
            kind = "u"
        parameters.append((kind, size, alignment))
    return parameters
