"""Reads the records of a trace, pairing each call with its result.

A record is a line of JSON. Times are seconds on the system's steady clock.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@dataclasses.dataclass
class Note:
    process: int
    thread: int
    time: float
    text: str
    fields: dict[str, Any]


@dataclasses.dataclass
class Call:
    """One driver call. Only the trace build logs `arguments`, `caller` and `result`."""

    process: int
    thread: int
    name: str
    start: float
    arguments: str | None = None
    caller: str | None = None
    launch: Note | None = None
    end: float | None = None
    status: str | None = None
    result: str | None = None
    # What the `+` and `=` records say of the kernel or copy that it submitted.
    work: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def note(self) -> str | None:
        return self.launch.text if self.launch else None

    @property
    def failed(self) -> bool:
        """True for an error, but not for a status that merely answers a question."""
        if self.status in (None, "CUDA_SUCCESS", "CUDA_ERROR_NOT_READY"):
            return False
        # A kernel's parameters are counted by asking for one more until the driver refuses.
        return (self.name, self.status) != ("cuFuncGetParamInfo", "CUDA_ERROR_INVALID_VALUE")


@dataclasses.dataclass
class Trace:
    calls: list[Call]
    notes: list[Note]

    @property
    def simulated(self) -> bool:
        return any(note.fields.get("simulated") for note in self.notes)

    @property
    def unfinished(self) -> list[Call]:
        return [call for call in self.calls if call.end is None]


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8", errors="replace") as log:
        for line in log:
            with contextlib.suppress(json.JSONDecodeError):  # A crash has cut it short.
                record = json.loads(line)
                yield record | {"time": record["time"] / 1e9}


def read_trace(path: Path) -> Trace:
    trace = Trace([], [])
    open_calls: dict[tuple[int, int], list[Call]] = {}
    launches: dict[tuple[int, int], Note] = {}
    submitters: dict[tuple[int, str], Call] = {}
    for record in read_records(path):
        thread = record["process"], record["thread"]
        time, mark = record["time"], record["mark"]
        work = record["process"], record.get("work", "")
        stack = open_calls.setdefault(thread, [])
        if mark == "#":
            trace.notes.append(Note(*thread, time, record["prose"].lstrip(), record))
            if "kernel" in record:
                launches[thread] = trace.notes[-1]
        elif mark == ">":
            call = Call(
                *thread, record["name"], time, record.get("arguments"), record.get("caller")
            )
            if call.name.startswith("cuLaunch"):
                call.launch = launches.pop(thread, None)
            trace.calls.append(call)
            stack.append(call)
        elif mark == "<" and stack:
            call = stack.pop()
            call.end, call.status, call.result = time, record["status"], record.get("result")
        elif mark == "+" and stack:
            submitters[work] = stack[-1]
            stack[-1].work = record
        elif mark == "=" and work in submitters:
            submitters.pop(work).work.update(record)
    return trace
