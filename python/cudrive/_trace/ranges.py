"""Reads the NVTX ranges and marks that the library `cudrive_nvtx` has logged."""

from __future__ import annotations

import collections
import dataclasses
from pathlib import Path

from cudrive._trace.log import read_records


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


def read_ranges(path: Path) -> list[Range]:
    ranges: list[Range] = []
    unended: dict[tuple[object, ...], list[Range]] = collections.defaultdict(list)
    for record in read_records(path):
        process, thread, kind = record["process"], record["thread"], record["kind"]
        nests = kind in ("push", "pop")
        stack = unended[
            (process, thread, record["domain"]) if nests else (process, record["range"])
        ]
        if kind not in ("pop", "end"):
            names = record["domain"], record["name"]
            ranges.append(Range(process, thread, kind, *names, record["time"]))
            if kind != "mark":
                stack.append(ranges[-1])
        elif stack:
            stack.pop().end = record["time"]
    return ranges
