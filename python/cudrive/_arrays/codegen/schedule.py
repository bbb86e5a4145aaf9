"""The kernel of every reduction, built-in or not, and how its threads share out the work."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from cudrive._arrays.model.streams import chosen_stream
from cudrive._core import ordered_alloc

from .kernels import (
    THREADS,
    WARP,
    CParameter,
    UserCode,
    generated_kernel,
    multiprocessor_count,
    power_of_two,
)

Launcher: TypeAlias = Callable[..., object]

_BLOCK = (THREADS, 1, 1)
# A wave is as many blocks as the device runs at once. A second wave evens out the ends of the
# first, and further ones would only add partial results.
_WAVES = 2
_ENOUGH_THREADS = 1 << 18
# A block reads this many tiles in less time than it takes to launch a second kernel.
_TILES_WORTH_A_BLOCK = 4
_MANY_LINES = 4096
_JOB = struct.Struct("qq4I")
_TERMS, _PARTIALS = 1, 2


def index_type_for(size: int) -> str:
    """`int` is quicker to divide, and serves while it has room to step past the end."""
    return "int" if size <= 1 << 30 else "long long"


def depth_for(width: int) -> int:
    """How many loads of `width` terms each thread keeps in flight."""
    return 8 if width == 1 else 4 if width <= 4 else 2


class ShortLines(NamedTuple):
    """For many outputs of a few terms: the runs in each, and how many outputs a thread takes."""

    runs: int
    lines: int

    @classmethod
    def of(cls, outputs: int, length: int, width: int) -> ShortLines | None:
        runs, rest = divmod(length, width)
        if outputs < _MANY_LINES or rest or not 0 < runs < depth_for(width):
            return None
        return cls(runs, -(-depth_for(width) // runs))


class Compiled(NamedTuple):
    launch: Launcher
    wave: int  # How many of its blocks the device runs at once.


def reduction_kernel(
    *,
    name: str,
    library: Sequence[str],
    parameters: Sequence[CParameter],
    setup: Sequence[str],
    out_type: str,
    total_type: str,
    index_type: str,
    width: int,
    neutral: str,
    read: str,
    combine: str,
    finish: str = "total",
    start: str = "0",
    short_lines: ShortLines | None = None,
    user: UserCode | None = None,
) -> Compiled:
    """Compile a kernel for `Schedule.run`.

    `read` fetches a run of `cudrive_width` terms from `i` on, as a function of their number in the
    run; it can use `cudrive_start`, which `start` computes from `cudrive_output`. `combine` joins
    two totals `a` and `b`, and `finish` gives the result of the last `total`.
    All see the `parameters`, the `setup` statements, and a total's type as `out_type`.
    """
    algorithm = f"reduce<{width}, {depth_for(width)}, {index_type}>"
    if short_lines:
        algorithm = f"reduce_short_lines<{width}, {short_lines.runs}, {short_lines.lines}>"
    own = [
        CParameter(f"{out_type}* cudrive_out", "P"),
        CParameter("void* cudrive_partials", "P"),
        CParameter("const cudrive::Job cudrive_job", f"{_JOB.size}s"),
    ]
    body = [
        *setup,
        f"using out_type = {total_type};",
        f"const out_type cudrive_neutral = {neutral};",
        f"cudrive::{algorithm}(",
        "    cudrive_job, cudrive_out, static_cast<out_type*>(cudrive_partials), cudrive_neutral,",
        f"    [&](long long cudrive_output) {{ return [&, cudrive_start = {start}]",
        f"    (auto cudrive_width, {index_type} i) {{ return {read}; }}; }},",
        f"    [&](out_type a, out_type b) -> out_type {{ return {combine}",
        f"    ; }}, [&](const out_type& total) {{ return {finish}; }});",
    ]
    library = ("numbers", "shuffle", "teams", "reduce", *library)
    function = generated_kernel(name, library, [*parameters, *own], body, user)
    wave = multiprocessor_count() * function.max_active_blocks_per_multiprocessor(THREADS)
    return Compiled(function.prepared_async_call, wave)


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
        teams_side_by_side = 1 if terms_are_close else min(power_of_two(outputs), WARP)
        team_size = min(THREADS // teams_side_by_side, power_of_two(length))
        # Where outputs alone fill the device, smaller teams read whole tiles and exchange less.
        while team_size > max(_ENOUGH_THREADS // max(outputs, 1), length // terms_per_member, 1):
            team_size //= 2
        blocks = _blocks_for(outputs, team_size)
        if short_lines := ShortLines.of(outputs, length, width):
            blocks = -(-outputs // (THREADS * short_lines.lines))
        worthwhile = -(-length // (team_size * terms_per_member * _TILES_WORTH_A_BLOCK))
        splits = max(min(worthwhile, _WAVES * wave // max(blocks, 1)), 1)

        member_step = 1 if terms_are_close else THREADS // team_size

        def launch(grid: tuple[int, int], team_size: int, member_step: int, stages: int) -> Launch:
            job = _JOB.pack(outputs, length, team_size, member_step, splits, stages)
            return Launch(grid, _BLOCK, job)

        first = launch((blocks, splits), team_size, member_step, _TERMS)
        self.only_launch = first if outputs and splits == 1 else None
        self._scratch_bytes = outputs * splits * total_bytes if splits > 1 else 0
        self._launches = [first] if outputs else []
        if self._scratch_bytes:
            gatherers = min(THREADS, power_of_two(splits))
            grid = (_blocks_for(outputs, gatherers), 1)
            self._launches.append(launch(grid, gatherers, 1, _PARTIALS))
        self._on_default_stream = self._launches
        if self._scratch_bytes and outputs == 1:
            self._on_default_stream = [launch(first.grid, team_size, 1, _TERMS | _PARTIALS)]

    def run(self, launch: Launcher, arguments: Sequence[Any], out: Any, stream: Any) -> None:
        partials = ordered_alloc(self._scratch_bytes, stream) if self._scratch_bytes else 0
        is_default = chosen_stream(stream) is None
        for grid, block, job in self._on_default_stream if is_default else self._launches:
            launch(grid, block, stream, *arguments, out, partials, job)


def _blocks_for(outputs: int, team_size: int) -> int:
    return -(-outputs * team_size // THREADS)
