"""Kernels and copies as the device ran them, placed on the host's clock."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Iterator

from cudrive._trace.log import Call, Trace

# How far the device's clock may drift from the host's, in seconds a second.
_DRIFT = 1e-4
_ACTIONS = {
    "cuMemcpyHtoD": "copy to device",
    "cuMemcpyDtoH": "copy to host",
    "cuMemcpyDtoD": "copy on device",
    "cuMemcpyPeer": "copy between devices",
    "cuMemcpy2D": "2D copy",
    "cuMemcpy3D": "3D copy",
    "cuMemcpy": "copy of a CUDA array",
    "cuMemset": "fill",
    "cuMemPrefetch": "prefetch",
    "cuGraphLaunch": "graph",
}


@dataclasses.dataclass
class Work:
    """One kernel, copy, fill or graph. `start` is on the host's clock."""

    call: Call
    start: float
    seconds: float

    @property
    def is_kernel(self) -> bool:
        return "registers" in self.call.work

    @property
    def name(self) -> str:
        if self.is_kernel:
            return str(self.call.launch.fields["kernel"]) if self.call.launch else "kernel"
        name = self.call.name
        return next((text for start, text in _ACTIONS.items() if name.startswith(start)), name)

    def count(self, field: str) -> int:
        return int(self.call.work[field], 0)

    @property
    def occupancy(self) -> float:
        """The share of a multiprocessor's warps that this launch's blocks can fill."""
        return self.count("warps") / self.count("most_warps")


def _offsets(calls: list[Call], starts: list[float]) -> list[float]:
    """What to add to each device time to get the host's.

    No work starts before its call, and work on an idle stream starts right after it. So the offset
    is the least that keeps all work after its call, allowing for drift. Finding it this way needs
    no wait for the device, which would change what is measured.
    """
    offsets = [call.start - start for call, start in zip(calls, starts, strict=True)]
    for order in (range(len(calls)), reversed(range(len(calls)))):
        for known, index in itertools.pairwise(order):
            bound = offsets[known] - _DRIFT * abs(starts[index] - starts[known])
            offsets[index] = max(offsets[index], bound)
    return offsets


def finished_work(trace: Trace) -> Iterator[Work]:
    """The work that the program saw finish, in the order in which each context started it."""
    by_clock: dict[tuple[int, str], list[Call]] = collections.defaultdict(list)
    for call in trace.calls:
        if "seconds" in call.work:
            by_clock[call.process, call.work["clock"]].append(call)
    for calls in by_clock.values():
        calls.sort(key=lambda call: float(call.work["start"]))
        starts = [float(call.work["start"]) for call in calls]
        for call, start, offset in zip(calls, starts, _offsets(calls, starts), strict=True):
            yield Work(call, start + offset, float(call.work["seconds"]))
