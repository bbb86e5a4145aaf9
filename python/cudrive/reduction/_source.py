"""The kernel source of every reduction, built-in or not."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from cudrive.gpuarray._kernels import device_code

from ._schedule import THREADS, depth_for

_KERNEL = """
extern "C" __global__ void __launch_bounds__({threads}) {name}(
    {parameters},
    {out_type}* cudrive_out, {total_type}* cudrive_partials, cudrive::Job cudrive_job) {{
  using out_type = {total_type};
  {setup}
  const out_type cudrive_neutral = {neutral};
  cudrive::reduce<{width}, {depth}, {index_type}>(
      cudrive_job, cudrive_out, cudrive_partials, cudrive_neutral,
      [&](auto cudrive_width, {index_type} i) {{ return {read}; }},
      [&](const auto& run, int k) -> out_type {{ return {term}; }},
      [&](out_type a, out_type b) -> out_type {{ return {combine}
; }});
}}
"""


def without_old_standard(options: Sequence[str] | None) -> tuple[str, ...]:
    """Programs ask for C++11 or 14 to get at least that, and the device code here needs 17."""
    return tuple(re.sub(r"(?<=c\+\+)(03|11|14)$", "17", option) for option in options or ())


def as_expression(neutral: str | complex) -> str:
    """C++ for a neutral element, given as C++ or as a number."""
    if isinstance(neutral, bool | np.bool_):
        return str(int(neutral))
    if isinstance(neutral, complex | np.complexfloating):
        return f"{{{as_expression(neutral.real)}, {as_expression(neutral.imag)}}}"
    if isinstance(neutral, float | np.floating) and not math.isfinite(neutral):
        return str(neutral).replace("inf", "INFINITY").replace("nan", "NAN")
    return str(neutral)


def index_type_for(size: int) -> str:
    """`int` is quicker to divide, and serves while it has room to step past the end."""
    return "int" if size <= 1 << 30 else "long long"


def reduction_source(
    *,
    name: str,
    preamble: str,
    parameters: Sequence[str],
    setup: Sequence[str],
    out_type: str,
    total_type: str,
    index_type: str,
    width: int,
    neutral: str,
    read: str,
    term: str,
    combine: str,
) -> str:
    """Write a kernel for `Schedule.run`.

    `read` fetches a run of `cudrive_width` terms from `i` on, `term` gives term `k` of that `run`,
    and `combine` joins two totals `a` and `b`. All see the `parameters` and the `setup` statements.
    """
    library = device_code("gpuarray/numbers.cuh", "reduction/shuffle.cuh", "reduction/reduce.cuh")
    kernel = _KERNEL.format(
        threads=THREADS,
        name=name,
        parameters=", ".join(parameters),
        setup="\n  ".join(setup),
        out_type=out_type,
        total_type=total_type,
        index_type=index_type,
        width=width,
        depth=depth_for(width),
        neutral=neutral,
        read=read,
        term=term,
        combine=combine,
    )
    return f'{library}#line 1 "preamble"\n{preamble}\n#line 1 "{name}"\n{kernel}'
