"""Reads the log that `CUDRIVE_TRACE` writes, pairing each call with its result."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

_LINE = re.compile(r"cudrive (\d+):(\d+) +(\d+\.\d+) ([<>#+=@]) (.*)")
_CALL = re.compile(r"(?P<name>\w+)(?:\((?P<arguments>.*?)\))?(?: at (?P<caller>.*))?")
_VALUE = re.compile(r"(\w+)=(\S+)")
_RESULT = re.compile(r"\w+ (?P<status>.*?)(?: -> (?P<result>.*?))?(?: in [\d.]+ us)?")


@dataclasses.dataclass
class Note:
    process: int
    thread: int
    time: float
    text: str


@dataclasses.dataclass
class Call:
    """One driver call. Only the trace build logs `arguments`, `caller` and `result`."""

    process: int
    thread: int
    name: str
    start: float
    arguments: str | None = None
    caller: str | None = None
    note: str | None = None
    end: float | None = None
    status: str | None = None
    result: str | None = None
    # What the `+` and `=` lines say of the kernel or copy that it submitted.
    work: dict[str, str] = dataclasses.field(default_factory=dict)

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
    # When each process's log began, on the system's steady clock.
    origins: dict[int, float] = dataclasses.field(default_factory=dict)

    @property
    def simulated(self) -> bool:
        return any(re.fullmatch("driver .*, simulated", note.text) for note in self.notes)

    @property
    def unfinished(self) -> list[Call]:
        return [call for call in self.calls if call.end is None]


def read_trace(path: Path) -> Trace:
    """Read a log, passing over lines that are not the trace's or were cut short."""
    trace = Trace([], [])
    open_calls: dict[tuple[int, int], list[Call]] = {}
    pending_notes: dict[tuple[int, int], str] = {}
    submitters: dict[tuple[int, str], Call] = {}
    with path.open(encoding="utf-8", errors="replace") as log:
        for line in log:
            fields = _LINE.search(line) if line.endswith("\n") else None
            if fields is None:
                continue
            thread = int(fields[1]), int(fields[2])
            time, kind, text = float(fields[3]), fields[4], fields[5]
            stack = open_calls.setdefault(thread, [])
            if kind == "#":
                trace.notes.append(Note(*thread, time, text))
                pending_notes[thread] = text
            elif kind == ">" and (began := _CALL.fullmatch(text)):
                call = Call(*thread, began["name"], time, began["arguments"], began["caller"])
                if call.name.startswith("cuLaunch"):
                    call.note = pending_notes.pop(thread, None)
                trace.calls.append(call)
                stack.append(call)
            elif kind == "<" and stack and (ended := _RESULT.fullmatch(text)):
                call = stack.pop()
                call.end, call.status, call.result = time, ended["status"], ended["result"]
            elif kind in "+=@":
                values = dict(_VALUE.findall(text))
                work = thread[0], values.get("work", "")
                if "origin" in values:
                    trace.origins[thread[0]] = float(values["origin"])
                elif kind == "+" and stack:
                    submitters[work] = stack[-1]
                    stack[-1].work = values
                elif work in submitters:
                    submitters.pop(work).work.update(values)
    return trace
