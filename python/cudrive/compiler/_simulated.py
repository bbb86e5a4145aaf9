"""Code for the simulator: the PTX of a real compilation, with the registers that it took."""

import struct
from collections.abc import Iterator

from cudrive._simulated_card import PTX_MARK, trailer, with_register_counts

from ._image import Outcome

_REGISTER_COUNT = b"\x04\x2f"  # The format and the name of that attribute, in a cubin.
_SYMBOL_SIZE = 24


def for_simulator(outcome: Outcome, *, keep_machine_code: bool) -> Outcome:
    """Give the PTX in the machine code's place, or after it, where a real driver does not look."""
    if outcome.code is None:
        return outcome
    ptx = with_register_counts(outcome.ptx.rstrip(b"\0"), register_counts(outcome.code)) + PTX_MARK
    if keep_machine_code and not outcome.compiler.target.startswith("compute"):
        return outcome._replace(code=outcome.code + trailer(ptx, outcome.compiler.target))
    compiler = outcome.compiler._replace(target=outcome.compiler.target.replace("sm", "compute"))
    return outcome._replace(code=ptx, ptx=ptx, compiler=compiler)


def register_counts(cubin: bytes) -> dict[str, int]:
    return {kernel.decode(): count for kernel, count in _register_counts(cubin)}


def _register_counts(cubin: bytes) -> Iterator[tuple[bytes, int]]:
    if not cubin.startswith(b"\x7fELF"):
        return
    sections = _sections(cubin)
    attributes, position = sections.get(b".nv.info", b""), 0
    while position < len(attributes):
        kind, size = struct.unpack_from("<2sH", attributes, position)
        if kind == _REGISTER_COUNT:
            symbol, count = struct.unpack_from("<II", attributes, position + 4)
            (name,) = struct.unpack_from("<I", sections[b".symtab"], symbol * _SYMBOL_SIZE)
            yield _string_at(sections[b".strtab"], name), count
        position += 4 + (size if kind[0] == _REGISTER_COUNT[0] else 0)


def _sections(elf: bytes) -> dict[bytes, bytes]:
    first, stride, count, of_names = struct.unpack_from("<Q10xHHH", elf, 40)
    headers = [struct.unpack_from("<I20xQQ", elf, first + i * stride) for i in range(count)]
    names = elf[headers[of_names][1] :]
    return {_string_at(names, name): elf[start : start + size] for name, start, size in headers}


def _string_at(table: bytes, offset: int) -> bytes:
    return table[offset : table.index(0, offset)]
