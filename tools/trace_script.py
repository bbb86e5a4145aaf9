"""Run a script with tracing on, report how its driver calls went, and write a timeline."""

from __future__ import annotations

import argparse
import collections
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cudrive._doctor.exit_codes import describe_exit
from cudrive._doctor.trace_log import Call, Trace, read_trace

CALLS_LISTED = 5
MICROSECONDS = 1e6


def run_traced(program: list[str], log: Path, timeout: float | None) -> int | None:
    """Return the program's exit code, or None if it had to be stopped."""
    log.write_bytes(b"")
    try:
        return subprocess.run(
            [sys.executable, "-m", "cudrive", "run", *program],
            env={**os.environ, "CUDRIVE_TRACE": str(log.resolve())},
            timeout=timeout,
            check=False,
        ).returncode
    except (subprocess.TimeoutExpired, KeyboardInterrupt):
        return None


def describe(call: Call) -> str:
    text = call.name if call.arguments is None else f"{call.name}({call.arguments})"
    if call.note:
        text += f" [{call.note}]"
    if call.status:
        text += f" gave {call.status}"
    if call.caller:
        text += f"\n    at {call.caller}"
    return f"{text}\n    in thread {call.thread} of process {call.process}"


def report_failures(trace: Trace, failed: list[Call]) -> Iterator[str]:
    # The first failure with a status is the cause, and later ones are usually its echoes.
    by_status: dict[str | None, list[Call]] = collections.defaultdict(list)
    for call in failed:
        by_status[call.status].append(call)
    for first, *echoes in by_status.values():
        yield f"Failed: {describe(first)}"
        earlier = itertools.takewhile(first.__ne__, trace.calls)
        launches = [call for call in earlier if call.note and call.process == first.process]
        if launches and not first.note:
            yield f"    after the {launches[-1].note}"
            if launches[-1].caller:
                yield f"    which is at {launches[-1].caller}"
        if echoes:
            yield f"    later calls with the same status: {len(echoes)}"


def report(trace: Trace, exit_code: int | None) -> Iterator[str]:
    ending = "was stopped" if exit_code is None else describe_exit(exit_code)
    yield f"The program {ending} after {len(trace.calls)} driver calls."

    failed = [call for call in trace.calls if call.failed]
    yield from report_failures(trace, failed)
    yield from (f"Unfinished: {describe(call)}" for call in trace.unfinished)
    if not failed and not trace.unfinished:
        yield "No driver call failed or was left unfinished."
    yield from (note.text for note in trace.notes if "at exit" in note.text)

    counts = collections.Counter(call.name for call in trace.calls)
    seconds: dict[str, float] = collections.defaultdict(float)
    for call in trace.calls:
        if call.end is not None:
            seconds[call.name] += call.end - call.start
    if seconds:
        yield "Most time:"
    for name in sorted(seconds, key=seconds.__getitem__, reverse=True)[:CALLS_LISTED]:
        yield f"  {seconds[name] * 1000:10.3f} ms in {counts[name]:6} x {name}"


def timeline(trace: Trace) -> Iterator[dict[str, Any]]:
    """Events in the Trace Event Format, which Perfetto and chrome://tracing open."""
    for call in trace.calls:
        details = ("arguments", "caller", "note", "status", "result")
        event = {
            "name": call.name,
            "cat": "failed" if call.failed else "driver",
            "pid": call.process,
            "tid": call.thread,
            "ts": round(call.start * MICROSECONDS),
            "args": {name: getattr(call, name) for name in details if getattr(call, name)},
        }
        if call.end is None:
            yield event | {"ph": "B", "cat": "unfinished"}
        else:
            yield event | {"ph": "X", "dur": round((call.end - call.start) * MICROSECONDS)}
    for note in trace.notes:
        time = round(note.time * MICROSECONDS)
        yield {"name": note.text, "ph": "i", "pid": note.process, "tid": note.thread, "ts": time}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--timeout", type=float, help="stop the script after this many seconds")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script and its arguments")
    arguments = parser.parse_args()
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        parser.error("name the script to run")

    arguments.output.mkdir(parents=True, exist_ok=True)
    log, events = arguments.output / "trace.log", arguments.output / "timeline.json"
    exit_code = run_traced(program, log, arguments.timeout)
    trace = read_trace(log)
    events.write_text(json.dumps({"traceEvents": list(timeline(trace))}), encoding="utf-8")

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    print("", *report(trace, exit_code), sep="\n")
    print(f"Log: {log}\nTimeline, for Perfetto: {events}")
    # A signal or a Windows status does not fit an exit code.
    return exit_code if exit_code is not None and 0 <= exit_code < 256 else 1


if __name__ == "__main__":
    sys.exit(main())
