"""Plans for the reductions of `gpuarray`: from arrays' layouts to a kernel and its launches."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cudrive.gpuarray._kernels import device_code, input_type, number_type, pack_width
from cudrive.gpuarray._layout import DType, Layout, Shape, axes_by_stride, collapse, dense_layout

from ._schedule import Launcher, Schedule, compiled
from ._source import index_type_for, reduction_source

if TYPE_CHECKING:
    from cudrive.gpuarray._reductions import Reduction


class Plan(NamedTuple):
    launch: Launcher
    x_walk: bytes  # The kernel takes both arrays, then both walks.
    y_walk: bytes
    schedule: Schedule
    result: Layout


class _Axes(NamedTuple):
    extents: Shape
    strides: Shape

    @classmethod
    def of(cls, layout: Layout, axes: Sequence[int]) -> _Axes:
        """The given axes, merged where that is possible. There is always at least one."""
        shape = tuple(layout.shape[axis] for axis in axes)
        extents, (strides,) = collapse(shape, [tuple(layout.strides[axis] for axis in axes)])
        if extents and layout.size:
            return cls(extents, strides)
        return cls((math.prod(shape),), (0,))


class _Walk(NamedTuple):
    """The struct of that name in operands.cuh."""

    kept: _Axes
    reduced: _Axes

    def c_type(self) -> str:
        return f"cudrive::Walk<{len(self.kept.extents)}, {len(self.reduced.extents)}>"

    def pack(self) -> bytes:
        numbers = [number for axes in self for part in axes for number in part[::-1]]
        return struct.pack(f"{len(numbers)}q", *numbers)

    def has_aligned_runs(self, itemsize: int, width: int) -> bool:
        return self.reduced.strides == (itemsize,) and not any(
            stride % (itemsize * width) for stride in self.kept.strides
        )


def plan_along_axes(
    row: Reduction,
    layouts: Sequence[Layout],
    aligned: bool,
    dtype: DType,
    axes: Shape,
    keepdims: bool,
) -> Plan:
    """Reduce `axes` of arrays of one shape, or all axes of arrays of one size.

    `aligned` says that every array starts on a multiple of ACCESS_BYTES.
    """
    first = layouts[0]
    by_stride = axes_by_stride(first.strides)
    kept = [axis for axis in by_stride if axis not in axes]
    if all(layout.shape == first.shape for layout in layouts):
        reduced = [axis for axis in by_stride if axis in axes]
        walks = [_Walk(_Axes.of(each, kept), _Axes.of(each, reduced)) for each in layouts]
    else:
        walks = [_walk_in_c_order(layout) for layout in layouts]

    if keepdims:
        shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(first.shape))
        result = dense_layout(shape, dtype, by_stride)
    else:
        remaining = sorted(kept)
        shape = tuple(first.shape[axis] for axis in remaining)
        result = dense_layout(shape, dtype, tuple(map(remaining.index, kept)))

    width = pack_width([layout.dtype.itemsize for layout in layouts])
    for walk, layout in zip(walks, layouts, strict=True):
        if not (aligned and walk.has_aligned_runs(layout.dtype.itemsize, width)):
            width = 1
    length = math.prod(first.shape[axis] for axis in axes)
    return _plan(row, layouts, walks, result, length, width, subset=None)


def plan_on_subset(row: Reduction, subset: Layout, layouts: Sequence[Layout], dtype: DType) -> Plan:
    """Reduce the elements that the contiguous `subset` numbers, counting each array in C order.

    After the walks, the kernel takes the subset, the arrays' size and subset.cuh's `first_bad`.
    """
    walks = [_walk_in_c_order(layout) for layout in layouts]
    return _plan(row, layouts, walks, dense_layout((), dtype), subset.size, 1, subset.dtype)


def _walk_in_c_order(layout: Layout) -> _Walk:
    return _Walk(_Axes.of(layout, ()), _Axes.of(layout, range(len(layout.shape))))


def _plan(
    row: Reduction,
    layouts: Sequence[Layout],
    walks: Sequence[_Walk],
    result: Layout,
    length: int,
    width: int,
    subset: DType | None,
) -> Plan:
    if length == 0 and row.needs_elements:
        raise ValueError(f"zero-size array to reduction operation {row.name} which has no identity")
    kept, reduced = walks[0]
    close = result.size == 1 or (length > 1 and abs(reduced.strides[-1]) <= abs(kept.strides[-1]))
    name = f"gpuarray_{row.name}" if subset is None else f"gpuarray_subset_{row.name}"
    operands = tuple(
        _Operand(letter, input_type(layout.dtype), walk.c_type())
        for letter, layout, walk in zip("xy", layouts, walks, strict=True)
    )
    source = _source(name, row, operands, result.dtype, index_type_for(length), width, subset)
    x_walk, y_walk = (walk.pack() for walk in walks)
    codes = f"PP{len(x_walk)}s{len(y_walk)}s"
    launch, wave = compiled(source, name, codes if subset is None else f"{codes}PqP")
    schedule = Schedule(
        result.size, length, width, _total_dtype(result.dtype).itemsize, wave, close
    )
    return Plan(launch, x_walk, y_walk, schedule, result)


def _total_dtype(result: DType) -> DType:
    return np.dtype(np.float32) if result == np.float16 else result


class _Operand(NamedTuple):
    name: str
    element_type: str
    walk_type: str


@cache
def _source(
    name: str,
    row: Reduction,
    operands: Sequence[_Operand],
    result: DType,
    index_type: str,
    width: int,
    subset: DType | None,
) -> str:
    out_type = number_type(result)
    library = ["gpuarray/strided.cuh", "reduction/operands.cuh"]
    parameters = [f"const {each.element_type}* {each.name}_data" for each in operands]
    parameters += [f"const {each.walk_type} {each.name}_walk" for each in operands]
    setup = [
        f"const auto {x} = {x}_walk.terms<{width}>({x}_data, cudrive_job.output());"
        for x, _, _ in operands
    ]
    reads = [f"{each.name}.read(cudrive_width, i)" for each in operands]
    if subset is not None:
        place_type = number_type(subset)
        library += ["gpuarray/gather.cuh", "reduction/subset.cuh"]
        parameters += [
            f"const {place_type}* indices, long long size, unsigned long long* first_bad"
        ]
        setup += [f"const cudrive::Places<{place_type}> subset{{indices, 0, size}};"]
        reads = [f"cudrive::pick({each.name}, subset, i, first_bad)" for each in operands]
    values = {
        x: f"cudrive::widen(cudrive::convert<{out_type}>(run.{x}[k]))" for x, _, _ in operands
    }
    return reduction_source(
        name=name,
        preamble=device_code(*library),
        parameters=parameters,
        setup=setup,
        out_type=out_type,
        total_type=number_type(_total_dtype(result)),
        index_type=index_type,
        width=width,
        neutral=row.neutral,
        read=f"cudrive::operands({', '.join(reads)})",
        term=row.term.format(**values),
        combine=row.combine,
    )
