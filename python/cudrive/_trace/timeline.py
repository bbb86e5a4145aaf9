"""A recording in the Trace Event Format, which Perfetto and chrome://tracing open."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cudrive._trace.device_work import Work
from cudrive._trace.log import Call
from cudrive._trace.ranges import Range
from cudrive._trace.recording import TIMELINE, Recording

Event = dict[str, Any]


class _Timeline:
    def __init__(self, recording: Recording) -> None:
        self.zero = min(
            [each.start for each in recording.trace.calls]
            + [each.start for each in recording.ranges],
            default=0,
        )
        self.rows: dict[tuple[int, str], int] = {}
        threads = {call.thread for call in recording.trace.calls}
        self.free_numbers = (number for number in itertools.count(1) if number not in threads)
        self.busy_until: dict[int, float] = {}
        self.arrows = itertools.count(1)

    def microseconds(self, seconds: float) -> float:
        return round((seconds - self.zero) * 1e6, 3)

    def row(self, process: int, title: str) -> Event:
        """The format has only threads, so each other row takes a number that no thread has."""
        if (process, title) not in self.rows:
            self.rows[process, title] = next(self.free_numbers)
        return {"pid": process, "tid": self.rows[process, title]}

    def call(self, call: Call) -> Event:
        details = ("arguments", "caller", "note", "status", "result")
        event = {
            "name": call.name,
            "cat": "failed" if call.failed else "driver",
            "pid": call.process,
            "tid": call.thread,
            "ts": self.microseconds(call.start),
            "args": {name: getattr(call, name) for name in details if getattr(call, name)},
        }
        if call.end is None:
            return event | {"ph": "B", "cat": "unfinished"}
        return event | {"ph": "X", "dur": round((call.end - call.start) * 1e6)}

    def work(self, work: Work) -> Iterator[Event]:
        call, stream = work.call, work.count("stream")
        title = f"Stream {stream:#x}" if stream else "Default stream"
        owner = f"GPU {call.work['device']}, context {call.work['clock']}"
        row = self.row(call.process, f"{title}: {owner}")
        if work.is_kernel:
            details = {
                "launch": call.note,
                "registers": work.count("registers"),
                "shared bytes": work.count("shared"),
                "occupancy": work.occupancy,
            }
        else:
            details = {"call": call.name, "bytes": work.count("bytes")}
        # Events of two threads can interleave on one stream, and Perfetto drops what overlaps.
        start = self.microseconds(work.start)
        end = start + round(work.seconds * 1e6, 3)
        start = round(max(start, self.busy_until.get(row["tid"], 0)), 3)
        length = round(max(end - start, 0), 3)
        self.busy_until[row["tid"]] = start + length + 0.001
        event = {"name": work.name, "cat": "kernel" if work.is_kernel else "copy", "ts": start}
        yield row | event | {"ph": "X", "dur": length, "args": details}

        arrow = {"name": "submitted", "cat": "submitted", "id": next(self.arrows)}
        submitted = self.microseconds(call.start)
        yield arrow | {"ph": "s", "pid": call.process, "tid": call.thread, "ts": submitted}
        yield arrow | row | {"ph": "f", "bp": "e", "ts": start}

    def range(self, span: Range) -> Iterator[Event]:
        title = f"{span.domain or 'NVTX'} ranges of thread {span.thread}"
        event = {"name": span.name, "cat": "nvtx", **self.row(span.process, title)}
        start = self.microseconds(span.start)
        end = None if span.end is None else self.microseconds(span.end)
        if span.kind == "mark":
            yield event | {"ph": "i", "ts": start}
        elif span.kind == "start":
            event["id"] = next(self.arrows)
            yield event | {"ph": "b", "ts": start}
            if end is not None:
                yield event | {"ph": "e", "ts": end}
        elif end is None:
            yield event | {"ph": "B", "ts": start}
        else:
            yield event | {"ph": "X", "ts": start, "dur": round(end - start, 3)}

    def events(self, recording: Recording) -> Iterator[Event]:
        yield from map(self.call, recording.trace.calls)
        for note in recording.trace.notes:
            place = {"pid": note.process, "tid": note.thread, "ph": "i"}
            yield place | {"name": note.text, "ts": self.microseconds(note.time)}
        for span in recording.ranges:
            yield from self.range(span)
        for work in recording.work:
            yield from self.work(work)
        threads = {(call.process, call.thread): "Driver calls" for call in recording.trace.calls}
        own = {(process, number): title for (process, title), number in self.rows.items()}
        for (process, row), title in (threads | own).items():
            place = {"pid": process, "tid": row, "ph": "M", "ts": 0}
            yield place | {"name": "thread_name", "args": {"name": title}}


def write_timeline(recording: Recording) -> Path:
    path = recording.folder / TIMELINE
    events = list(_Timeline(recording).events(recording))
    path.write_text(json.dumps({"traceEvents": events}), encoding="utf-8")
    return path
