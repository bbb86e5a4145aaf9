"""What a trace says about the driver calls themselves."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator

from cudrive._trace.exit_codes import describe_exit
from cudrive._trace.log import Call, Trace

_CALLS_LISTED = 5


def _describe(call: Call) -> str:
    text = call.name if call.arguments is None else f"{call.name}({call.arguments})"
    if call.note:
        text += f" [{call.note}]"
    if call.status:
        text += f" gave {call.status}"
    if call.caller:
        text += f"\n    at {call.caller}"
    return f"{text}\n    in thread {call.thread} of process {call.process}"


def _failures(trace: Trace, failed: list[Call]) -> Iterator[str]:
    # The first failure with a status is the cause, and later ones are usually its echoes.
    by_status: dict[str | None, list[Call]] = collections.defaultdict(list)
    for call in failed:
        by_status[call.status].append(call)
    for first, *echoes in by_status.values():
        yield f"Failed: {_describe(first)}"
        earlier = itertools.takewhile(first.__ne__, trace.calls)
        launches = [call for call in earlier if call.note and call.process == first.process]
        if launches and not first.note:
            yield f"    after the {launches[-1].note}"
            if launches[-1].caller:
                yield f"    which is at {launches[-1].caller}"
        if echoes:
            yield f"    later calls with the same status: {len(echoes)}"


def report_ending(trace: Trace, exit_code: int | None) -> Iterator[str]:
    """How the program ended, and which calls failed or never returned."""
    ending = "was stopped" if exit_code is None else describe_exit(exit_code)
    yield f"The program {ending} after {len(trace.calls)} driver calls."

    failed = [call for call in trace.calls if call.failed]
    yield from _failures(trace, failed)
    yield from (f"Unfinished: {_describe(call)}" for call in trace.unfinished)
    if not failed and not trace.unfinished:
        yield "No driver call failed or was left unfinished."
    yield from (note.text for note in trace.notes if "alive" in note.fields)


def report_host_time(trace: Trace) -> Iterator[str]:
    counts = collections.Counter(call.name for call in trace.calls)
    seconds: dict[str, float] = collections.defaultdict(float)
    for call in trace.calls:
        if call.end is not None:
            seconds[call.name] += call.end - call.start
    if seconds:
        yield "Most time in driver calls, on the host:"
    for name in sorted(seconds, key=seconds.__getitem__, reverse=True)[:_CALLS_LISTED]:
        yield f"  {seconds[name] * 1000:10.3f} ms in {counts[name]:6} x {name}"
