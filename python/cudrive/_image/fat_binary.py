"""What cudrive puts into a fat binary besides the code, and how it reads that back.

NVIDIA documents how to write a fat binary, but not its layout, so nothing here relies on that. PTX
is stored uncompressed, and found as the text that it is. nvFatbin drops its comments, so each PTX
ends with two ordinary variables: its signatures as JSON, and a checksum of the whole file.

Users ship these files, so every later release must read them.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from cudrive import _core
from cudrive._image.ptx import Signature, as_records, from_records, target_of

MAGIC = b"\x50\xed\x55\xba"

_NOTES = b"\n.global .b8 __cudrive_notes"
_CHECKSUM = rb"(__cudrive_checksum\s*=\s*0x)([0-9a-f]{8})"
_INVALID_IMAGE, _NO_BINARY_FOR_GPU = 200, 209
_MAJOR_ATTRIBUTE, _MINOR_ATTRIBUTE = 75, 76


class Part(NamedTuple):
    """The code for one architecture."""

    ptx: bytes
    signatures: dict[str, Signature]

    @property
    def has_machine_code(self) -> bool:
        return any(signature.registers for signature in self.signatures.values())

    @property
    def name(self) -> str:
        return "{}_{}{}".format("sm" if self.has_machine_code else "compute", *target_of(self.ptx))

    def text(self, checksum: int) -> bytes:
        """The PTX to store. The checksum is that of the file in which it is given as zero."""
        import json

        notes = json.dumps(as_records(self.signatures)).encode()
        numbers = ",".join(map(str, notes)).encode()
        return b"%s%s[%d] = {%s};\n.global .b32 __cudrive_checksum = 0x%08x;\n" % (
            (self.ptx, _NOTES, len(notes), numbers, checksum)
        )


def checksum_of(image: bytes) -> int:
    """Zeros at the end do not count, as a buffer may be padded with them."""
    import zlib

    return zlib.crc32(re.sub(_CHECKSUM, rb"\g<1>00000000", image.rstrip(b"\0")))


def parts_of(image: bytes) -> list[Part]:
    """The parts of a fat binary that cudrive built. Any other image has none."""
    if not image.startswith(MAGIC):
        return []
    stated = {int(digits, 16) for _, digits in re.findall(_CHECKSUM, image)}
    if not stated and _NOTES not in image:
        return []
    if stated != {checksum_of(image)}:
        raise _load_error(
            _core.LogicError,
            _INVALID_IMAGE,
            "The fat binary is damaged: its bytes are not those that were built. Reinstall it or "
            "build it again, and have version control treat it as a binary file.",
        )
    return [_part(text) for text in re.findall(rb"\.version\s[^\0]+", image) if _NOTES in text]


def _part(text: bytes) -> Part:
    import json

    ptx, _, rest = text.rpartition(_NOTES)
    numbers = rest[rest.index(b"{") + 1 : rest.index(b"}")]
    notes = json.loads(bytes(map(int, numbers.split(b","))))
    return Part(ptx, from_records(notes))


def part_for_current_device(parts: list[Part]) -> Part:
    """Choose as the driver does: the newest machine code that runs, or else the newest PTX."""
    device = _core.current_device()
    major, minor = (_core.device_attribute(device, n) for n in (_MAJOR_ATTRIBUTE, _MINOR_ATTRIBUTE))
    card = major * 10 + minor

    def runs(part: Part) -> bool:
        number, suffix = target_of(part.ptx)
        return number <= card <= {"a": number, "f": number // 10 * 10 + 9}.get(suffix, card)

    def rank(part: Part) -> tuple[bool, tuple[int, str]]:
        target = target_of(part.ptx)
        return part.has_machine_code and target[0] // 10 == major, target

    if fitting := list(filter(runs, parts)):
        return max(fitting, key=rank)
    is_simulated = _core.is_simulator()
    raise _load_error(
        _core.RuntimeError,
        _NO_BINARY_FOR_GPU,
        f"The fat binary has code for {', '.join(part.name for part in parts)}, which this "
        f"{'simulated card' if is_simulated else 'GPU'}, an sm_{card}, cannot run. Build it with "
        f"sm_{card} among the architectures{', or set CUDRIVE_SIM_GPU' if is_simulated else ''}.",
    )


def _load_error(kind: type[_core.Error], code: int, reason: str) -> _core.Error:
    error = kind(f"cuModuleLoadDataEx failed: {reason}")
    error.call, error.code = "cuModuleLoadDataEx", code
    return error
