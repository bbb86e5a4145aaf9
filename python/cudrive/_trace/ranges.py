"""Reads the NVTX ranges and marks that the library `cudrive_nvtx` has logged."""

from __future__ import annotations

import collections
import dataclasses
import re
from pathlib import Path

_NAME = r"([8w](?:,[0-9a-f]+)*)"
_LINE = re.compile(rf"(\d+) (\d+) (\d+) (mark|push|pop|start|end) (\d+) {_NAME} {_NAME}\n")


@dataclasses.dataclass
class Range:
    """Times are seconds on the system's steady clock. A range that never ended has no `end`."""

    process: int
    thread: int
    kind: str  # "mark", "push" for one that nests in its thread, or "start" for one that need not.
    domain: str
    name: str
    start: float
    end: float | None = None


def _text(spelling: str) -> str:
    width, *digits = spelling.split(",")
    units = [int(unit, 16) for unit in digits]
    if width == "8":
        return bytes(units).decode(errors="replace")
    return "".join(map(chr, units)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_ranges(path: Path) -> list[Range]:
    ranges: list[Range] = []
    unended: dict[tuple[object, ...], list[Range]] = collections.defaultdict(list)
    with path.open(encoding="ascii", errors="replace") as log:
        for fields in filter(None, map(_LINE.fullmatch, log)):
            process, thread, time, kind = int(fields[1]), int(fields[2]), fields[3], fields[4]
            nests = kind in ("push", "pop")
            stack = unended[(process, thread, fields[6]) if nests else (process, fields[5])]
            if kind not in ("pop", "end"):
                names = _text(fields[6]), _text(fields[7])
                ranges.append(Range(process, thread, kind, *names, int(time) / 1e9))
                if kind != "mark":
                    stack.append(ranges[-1])
            elif stack:
                stack.pop().end = int(time) / 1e9
    return ranges
