"""Tables of where the device's time went."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence

from cudrive._trace.device_work import Work
from cudrive._trace.recording import Recording

_TIME_HEADINGS = ("Count", "Total ms", "Mean us")
# The cells that follow the times are part of the key: launches that differ there get a row each.
_Groups = dict[tuple[str, ...], list[float]]


def _table(headings: Sequence[str], groups: _Groups) -> Iterator[str]:
    if not groups:
        return
    rows = [(headings[0], *_TIME_HEADINGS, *headings[1:])]
    for (name, *cells), times in sorted(groups.items(), key=lambda group: -sum(group[1])):
        total = sum(times)
        figures = str(len(times)), f"{total * 1e3:.3f}", f"{total / len(times) * 1e6:.1f}"
        rows.append((name, *figures, *cells))
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield ""
    for name, *cells in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()


def _kernels(launches: list[Work]) -> Iterator[str]:
    groups: _Groups = collections.defaultdict(list)
    for work in launches:
        registers, shared = str(work.count("registers")), str(work.count("shared"))
        groups[work.name, registers, shared, f"{work.occupancy:.0%}"].append(work.seconds)
    return _table(("Kernel", "Registers", "Shared bytes", "Occupancy"), groups)


def _copies(copies: list[Work]) -> Iterator[str]:
    by_name: dict[str, list[Work]] = collections.defaultdict(list)
    for work in copies:
        by_name[work.name].append(work)
    groups: _Groups = {}
    for name, works in by_name.items():
        size = sum(work.count("bytes") for work in works)
        times = [work.seconds for work in works]
        seconds = sum(times)
        rate = f"{size / seconds / 1e9:.1f}" if size and seconds else ""
        groups[name, str(size or ""), rate] = times
    return _table(("Other work", "Bytes", "GB/s"), groups)


def report_device_time(recording: Recording) -> Iterator[str]:
    yield from _kernels([work for work in recording.work if work.is_kernel])
    yield from _copies([work for work in recording.work if not work.is_kernel])
    ranges: _Groups = collections.defaultdict(list)
    for span in recording.ranges:
        if span.end is not None:
            ranges[(span.name,)].append(span.end - span.start)
    yield from _table(("NVTX range, on the host",), ranges)

    yield ""
    unfinished = sum(bool(call.work) for call in recording.trace.calls) - len(recording.work)
    if unfinished:
        yield f"Left out: {unfinished} kernels or copies that were never seen to finish."
    elif not recording.work:
        yield "The program ran no kernel and made no copy through cudrive."
    if recording.trace.simulated:
        yield "This ran on the simulator, so the times mean nothing. The counts and sizes hold."
