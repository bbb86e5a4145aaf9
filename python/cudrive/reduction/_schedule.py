"""How the threads share out a reduction; reduce.cuh does the work."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from cudrive import driver
from cudrive._core import context_cache
from cudrive.gpuarray._kernels import kernel, multiprocessor_count

Launcher: TypeAlias = Callable[..., object]

THREADS = 256
_WARP = 32
_BLOCK = (THREADS, 1, 1)
# Whole waves of blocks end together. A second evens out the first; more only add partial results.
_WAVES = 2
_ENOUGH_THREADS = 1 << 18
# Fewer tiles than this take a block less time than a second launch would.
_TILES_WORTH_A_BLOCK = 4
_JOB = struct.Struct("qq4I")
_TERMS, _PARTIALS = 1, 2


def depth_for(width: int) -> int:
    """How many loads of `width` terms each thread keeps in flight."""
    return 8 if width == 1 else 4 if width <= 4 else 2


class Compiled(NamedTuple):
    launch: Launcher
    wave: int  # How many of its blocks the device runs at once.


def compiled(source: str, name: str, codes: str, options: Sequence[str] = ()) -> Compiled:
    """The kernel of `reduction_source`, whose own parameters have the `prepare` codes `codes`."""
    kernels, key = context_cache(), (compiled, source, *options)
    found: Compiled | None = kernels.get(key)
    if found is None:
        function = kernel(source, name, options)
        function.prepare(f"{codes}PP{_JOB.size}s")
        wave = multiprocessor_count() * function.max_active_blocks_per_multiprocessor(THREADS)
        found = kernels[key] = Compiled(function.prepared_async_call, wave)
    return found


class Launch(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int, int]
    job: bytes


class Schedule:
    """The launches that give `outputs` results of `length` terms each.

    `terms_are_close` says that an output's terms lie closer together in memory than the outputs'
    first terms do, and so whether neighbouring threads should work on the same output.
    """

    __slots__ = ("_launches", "_on_default_stream", "_scratch_bytes", "only_launch")

    def __init__(
        self,
        outputs: int,
        length: int,
        width: int,
        total_bytes: int,
        wave: int,
        terms_are_close: bool = True,
    ) -> None:
        terms_per_member = width * depth_for(width)
        teams_side_by_side = 1 if terms_are_close else min(_power_of_two(outputs), _WARP)
        team_size = min(THREADS // teams_side_by_side, _power_of_two(length))
        # With outputs to spare, a smaller team has whole tiles to read and less to exchange.
        while team_size > max(_ENOUGH_THREADS // max(outputs, 1), length // terms_per_member, 1):
            team_size //= 2
        blocks = _blocks_for(outputs, team_size)
        worthwhile = -(-length // (team_size * terms_per_member * _TILES_WORTH_A_BLOCK))
        splits = max(min(worthwhile, _WAVES * wave // max(blocks, 1)), 1)

        member_step = 1 if terms_are_close else THREADS // team_size

        def launch(grid: tuple[int, int], team_size: int, member_step: int, stages: int) -> Launch:
            job = _JOB.pack(outputs, length, splits, team_size, member_step, stages)
            return Launch(grid, _BLOCK, job)

        first = launch((blocks, splits), team_size, member_step, _TERMS)
        self.only_launch = first if outputs and splits == 1 else None
        self._scratch_bytes = outputs * splits * total_bytes if splits > 1 else 0
        self._launches = [first] if outputs else []
        if self._scratch_bytes:
            gatherers = min(THREADS, _power_of_two(splits))
            grid = (_blocks_for(outputs, gatherers), 1)
            self._launches.append(launch(grid, gatherers, 1, _PARTIALS))
        self._on_default_stream = self._launches
        if self._scratch_bytes and outputs == 1:
            self._on_default_stream = [launch(first.grid, team_size, 1, _TERMS | _PARTIALS)]

    def run(self, launch: Launcher, arguments: Sequence[Any], out: Any, stream: Any) -> None:
        partials = driver.cached_alloc(self._scratch_bytes) if self._scratch_bytes else 0
        for grid, block, job in self._on_default_stream if stream is None else self._launches:
            launch(grid, block, stream, *arguments, out, partials, job)


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


def _blocks_for(outputs: int, team_size: int) -> int:
    return -(-outputs * team_size // THREADS)
