"""Where a user's compiled kernel reads and writes its arrays.

This reads the kernel's PTX, in which macros, functions and pointer arithmetic have all become
loads and stores. An address that is not proved to be `array + a * i + b * n + c` counts as unknown.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from cudrive._image.instructions import (
    JUMPS,
    MEMORY_OPERATIONS,
    NAME,
    OTHER_SPACES,
    Instruction,
    bytes_moved,
    instructions_of,
    split_address,
)

#: C++ that gives `cudrive_i` the value of `i`, in a register that this module can find.
MARK_INDEX = 'asm volatile("mov.b64 %0, %1; // cudrive index" : "=l"(cudrive_i) : "l"(i));'

# The mark is read as the instruction `index`.
_MARK = re.compile(r"mov\.b64 (\S+), \S+; // cudrive index")
#: Special registers that have the same value in each launch of the same size.
_REPEATABLE = ("%tid", "%ntid", "%ctaid", "%nctaid", "%laneid")

#: Stands among the numbers of parameters for all else that a value may depend on.
_DATA = -1
#: A sum of symbols with their factors. "" is the symbol of the constant term.
_Sum: TypeAlias = dict[str, int]


class Access(NamedTuple):
    """A load or store of `size` bytes, at `per_index * i + per_count * n + offset` in an array."""

    per_index: int
    per_count: int
    offset: int
    size: int
    is_write: bool
    is_certain: bool  # It happens for every `i`.

    def start(self, i: int, n: int) -> int:
        return self.per_index * i + self.per_count * n + self.offset

    def is_at_i(self, itemsize: int) -> bool:
        """Whether it stays inside element `i`."""
        is_inside = 0 <= self.offset <= itemsize - self.size
        return is_inside and (self.per_index, self.per_count) == (itemsize, 0)


@dataclass
class Use:
    """What a kernel does with one array."""

    accesses: set[Access] = field(default_factory=set)
    has_unknown_accesses: bool = False
    is_written: bool = False
    #: Its address goes where this module cannot follow, so anything may be done with it.
    escapes: bool = False
    #: Its address is stored in global memory, as data.
    is_published: bool = False

    def is_only_at_i(self, itemsize: int) -> bool:
        return not self.has_unknown_accesses and all(a.is_at_i(itemsize) for a in self.accesses)


class Accesses:
    """The accesses of the kernel `name`, whose parameters at the places `pointers` are arrays.

    `count` is the place of `n`, if it has one.
    """

    def __init__(self, ptx: str, name: str, pointers: Collection[int], count: int | None) -> None:
        self._code = code = list(instructions_of(_MARK.sub(r"index \1;", ptx), name))
        self._places = {
            source: int(found[1])
            for each in code
            for source in each.sources
            if (found := re.fullmatch(rf"{re.escape(name)}_param_(\d+)", source))
        }
        self._count = count
        self.uses = {place: Use() for place in pointers}
        #: The places of the parameters that the kernel reads.
        self.parameters = set(self._places.values())
        #: Whether it writes, or calls a function that may write, to other memory than its arrays.
        self.has_other_effects = any(each.operation == "call" for each in code)
        #: Whether some values could make it run for ever, or read a table at a bad index.
        self.has_loops_or_tables = self.has_other_effects or _loops_in(code) > 1

        depends, self._arrays, sums = self._dependencies(), self._provenance(), self._sums()
        steering = {place for each in code for p in each.guard for place in depends[p]}
        steering.update(*(depends[each.sources[0]] for each in code if each.operation == "brx"))
        certain = _certain_places(code)
        for place, each in enumerate(code):
            if address := next((text for text in each.operands if text.startswith("[")), None):
                self._note(each, address, sums, place in certain)
                if self._arrays_in([address]) and not each.opcode.startswith("ld.param"):
                    steering.update(*(depends[name] for name in NAME.findall(address)))
        is_repeatable = _DATA not in steering and not any(u.escapes for u in self.uses.values())
        #: The places of the numbers that decide which elements it uses, or None if data has a say.
        self.steering = sorted(steering.difference(pointers)) if is_repeatable else None

    def _note(
        self, each: Instruction, address: str, sums: dict[str, _Sum], is_certain: bool
    ) -> None:
        is_global, is_write = ".global" in each.opcode, not each.operation.startswith("ld")
        stored = each.operands[each.operands.index(address) + 1 :]
        for place in self._arrays_in(stored):
            use = self.uses[place]
            use.is_published |= is_global
            use.escapes |= not is_global
            use.has_unknown_accesses |= not is_global
        if OTHER_SPACES.search(each.opcode) and each.operation in MEMORY_OPERATIONS:
            self.has_loops_or_tables |= ".param" not in each.opcode
            return
        arrays = self._arrays_in(
            [address] if each.operation in MEMORY_OPERATIONS else each.operands
        )
        self.has_loops_or_tables |= not arrays
        self.has_other_effects |= is_write and not arrays and each.operation != "tex"
        for place in arrays:
            use, access = self.uses[place], None
            use.is_written |= is_write
            if each.operation in MEMORY_OPERATIONS:
                base, offset = split_address(address)
                terms = dict(sums.get(base, {}))
                is_from_array = terms.pop(f"array {place}", 0) == 1
                per_count, offset = terms.pop("n", 0), offset + terms.pop("", 0)
                if is_from_array and [symbol[0] for symbol in terms] in ([], ["i"]):
                    size = bytes_moved(each.opcode)
                    access = (sum(terms.values()), per_count, offset, size, is_write)
                    use.accesses.add(Access(*access, is_certain and not each.guard))
            use.has_unknown_accesses |= access is None

    def _arrays_in(self, operands: Sequence[str]) -> set[int]:
        names = NAME.findall(" ".join(operands))
        return {place for name in names for place in self._arrays[name]}

    def _spread(
        self, start: dict[str, set[int]], sources: Callable[[Instruction], list[str]]
    ) -> dict[str, set[int]]:
        """Give each register all that its `sources` have, in any instruction that writes it."""
        found = defaultdict(set, start)
        readers: dict[str, list[str]] = defaultdict(list)
        for each in self._code:
            for source in sources(each):
                readers[source] += each.results
        pending = list(start)
        while pending:
            source = pending.pop()
            for result in readers[source]:
                if not found[source] <= found[result]:
                    found[result] = found[result] | found[source]
                    pending.append(result)
        return found

    def _dependencies(self) -> dict[str, set[int]]:
        """For each register, the parameters that its value comes from, and perhaps `_DATA`."""
        start = {name: {place} for name, place in self._places.items()}
        written = {result for each in self._code for result in each.results}
        for each in self._code:
            special = [n for n in each.sources if n[0] == "%" and n not in written]
            if _reads_memory(each) or any(name not in _REPEATABLE for name in special):
                start.update({result: {_DATA} for result in each.results})
        return self._spread(start, lambda each: each.sources + each.guard)

    def _provenance(self) -> dict[str, set[int]]:
        """For each register, the arrays whose addresses may be part of its value."""
        start = {name: {place} for name, place in self._places.items() if place in self.uses}

        def sources(each: Instruction) -> list[str]:
            return [] if _reads_memory(each) or each.operation == "setp" else each.sources

        def without_distances(each: Instruction) -> list[str]:
            ends = [rough[name] for name in each.sources] if each.operation == "sub" else []
            is_distance = len(ends) == 2 and len(ends[0]) == 1 and ends[0] == ends[1]
            return [] if is_distance else sources(each)

        rough = self._spread(start, sources)
        return self._spread(start, without_distances)

    def _sums(self) -> dict[str, _Sum]:
        """The value of each 64-bit register that is always one sum of `i`, `n` and addresses."""
        writers = Counter(result for each in self._code for result in each.results)
        sums: dict[str, _Sum] = {}
        for number, each in enumerate(self._code):
            if len(each.results) != 1 or writers[each.results[0]] != 1:
                continue
            value = {f"i{number}": 1} if each.opcode == "index" else self._sum_of(each, sums)
            if value is not None:
                sums[each.results[0]] = value
        return sums

    def _sum_of(self, each: Instruction, sums: dict[str, _Sum]) -> _Sum | None:
        if not each.opcode.endswith(("b64", "s64", "u64")):
            return None
        if each.opcode.startswith("ld.param"):
            name, offset = split_address(each.operands[1])
            place = None if offset else self._places.get(name)
            if place in self.uses:
                return {f"array {place}": 1}
            return {"n": 1} if place is not None and place == self._count else None
        values = [
            {"": int(text)} if re.fullmatch(r"-?[1-9]\d*|0", text) else sums.get(text)
            for text in each.operands[1:]
        ]
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            return None
        match each.opcode.rpartition(".")[0], known:
            case ("mov" | "cvta.to.global" | "cvta.global", [a]):
                return a
            case ("add", [a, b]):
                return _combined(a, 1, b)
            case ("sub", [a, b]):
                return _combined(b, -1, a)
            case ("neg", [a]):
                return _combined(a, -1, {})
            case ("not", [a]):
                return _combined(a, -1, {"": -1})
            case ("shl", [a, {"": bits, **others}]) if not others:
                return _combined(a, 1 << bits, {})
            case ("mul.lo" | "mad.lo", [a, {"": factor, **others}, *added]) if not others:
                return _combined(a, factor, added[0] if added else {})
        return None


def _combined(scaled: _Sum, factor: int, added: _Sum) -> _Sum:
    total = {key: factor * scaled.get(key, 0) + added.get(key, 0) for key in scaled | added}
    return {key: value for key, value in total.items() if value}


def _reads_memory(each: Instruction) -> bool:
    """Whether its result is anything else than a parameter or a function of registers."""
    if each.opcode.startswith("ld.param"):
        return not any("_param_" in name or name[0] == "%" for name in each.sources)
    return any(operand.startswith("[") for operand in each.operands)


def _loops_in(code: Sequence[Instruction]) -> int:
    seen: set[str] = set()
    targets = set()
    for each in code:
        seen.update(each.labels)
        if each.operation == "bra" and each.operands[0] in seen:
            targets.add(each.operands[0])
    return len(targets)


def _certain_places(code: Sequence[Instruction]) -> range:
    """The instructions that run for every `i`: those from its mark to the next jump."""
    marks = [place for place, each in enumerate(code) if each.opcode == "index"]
    jumps = [place for place, each in enumerate(code) if each.operation in JUMPS]
    # One jump before the mark is the loop's own test.
    if len(marks) != 1 or sum(place < marks[0] for place in jumps) > 1:
        return range(0)
    return range(marks[0], min(place for place in [*jumps, len(code)] if place > marks[0]))
