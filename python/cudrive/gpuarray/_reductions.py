"""The built-in reductions: rows of data over the generator in `cudrive.reduction`.

Each returns a GPUArray, which has no dimensions when all axes are reduced, and does not wait.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

from cudrive._core import context_cache
from cudrive.driver import DeviceAllocation

from ._array import GPUArray, new_array
from ._gather import check_index, first_bad_place, index_array
from ._kernels import ACCESS_BYTES, number_type
from ._layout import DType, Layout, Shape, as_axis
from ._transfer import warn_of_lost_imaginary_part

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from cudrive.reduction._built_in import Plan

    from ._array import Allocator

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | None

_PLANS = "reduction plans"
_PLANS_KEPT = 4096


@dataclass(frozen=True, eq=False)
class Reduction:
    """A built-in reduction. Its C expressions see elements after conversion to the result type.

    Every kernel takes two arrays. A reduction of one is given it twice, and never reads `y`.
    """

    name: str
    result_dtype: Callable[[DType], DType]  # From the arrays' common dtype.
    neutral: str
    combine: str  # Two totals, `a` and `b`.
    term: str = "{x}"  # One element of each array, `{x}` and `{y}`.
    needs_elements: bool = False


def _sum_dtype(dtype: DType) -> DType:
    result: DType = np.empty((0, 0), dtype).sum(axis=0).dtype
    return result


def _truth_dtype(_: DType) -> DType:
    return np.dtype(bool)


_SUM = Reduction("sum", _sum_dtype, "0", "a + b")
_DOT = Reduction("dot", np.dtype, "0", "a + b", term="{x} * {y}")
_ANY = Reduction("any", _truth_dtype, "false", "a || b")
_ALL = Reduction("all", _truth_dtype, "true", "a && b")
_MIN = Reduction(
    "min", np.dtype, "cudrive::highest<out_type>()", "cudrive::minimum(a, b)", needs_elements=True
)
_MAX = Reduction(
    "max", np.dtype, "cudrive::lowest<out_type>()", "cudrive::maximum(a, b)", needs_elements=True
)


def sum(
    a: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> GPUArray:
    """Add the elements, or those along `axis`. Small integers are widened, as in NumPy."""
    return _reduce(_SUM, a, a, dtype, axis, keepdims, stream, allocator)


def dot(
    a: GPUArray,
    b: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> GPUArray:
    """Add the products of two arrays' elements, paired in C order, with neither conjugated.

    This is never a matrix product. The arrays must have one size, and with `axis`, one shape.
    """
    return _reduce(_DOT, a, b, dtype, axis, keepdims, stream, allocator)


def min(a: GPUArray, stream: Any = None, *, axis: Axis = None, keepdims: bool = False) -> GPUArray:
    """Find the least element, or the least along `axis`. Any NaN makes the result NaN."""
    return _reduce(_MIN, a, a, None, axis, keepdims, stream, None)


def max(a: GPUArray, stream: Any = None, *, axis: Axis = None, keepdims: bool = False) -> GPUArray:
    """Find the greatest element, or the greatest along `axis`. Any NaN makes the result NaN."""
    return _reduce(_MAX, a, a, None, axis, keepdims, stream, None)


def any(
    a: GPUArray,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> GPUArray:
    """Tell whether any element, or any along `axis`, is not zero."""
    return _reduce(_ANY, a, a, None, axis, keepdims, stream, allocator)


def all(
    a: GPUArray,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> GPUArray:
    """Tell whether no element, or none along `axis`, is zero."""
    return _reduce(_ALL, a, a, None, axis, keepdims, stream, allocator)


def subset_sum(
    subset: GPUArray,
    a: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """`sum(take(a, subset))`, without the array in between."""
    return _reduce_subset(_SUM, subset, a, a, dtype, stream, allocator)


def subset_dot(
    subset: GPUArray,
    a: GPUArray,
    b: GPUArray,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """`dot(take(a, subset), take(b, subset))`, without the arrays in between."""
    return _reduce_subset(_DOT, subset, a, b, dtype, stream, allocator)


def subset_min(subset: GPUArray, a: GPUArray, stream: Any = None) -> GPUArray:
    """`min(take(a, subset))`, without the array in between."""
    return _reduce_subset(_MIN, subset, a, a, None, stream, None)


def subset_max(subset: GPUArray, a: GPUArray, stream: Any = None) -> GPUArray:
    """`max(take(a, subset))`, without the array in between."""
    return _reduce_subset(_MAX, subset, a, a, None, stream, None)


def _reduce(
    row: Reduction,
    a: GPUArray,
    b: GPUArray,
    dtype: Any,
    axis: Axis,
    keepdims: bool,
    stream: Any,
    allocator: Allocator | None,
) -> GPUArray:
    # On a small array this function is most of the cost, so it makes as few calls as it can.
    if not (isinstance(a, GPUArray) and isinstance(b, GPUArray)):
        _layouts_of(row, a, b)  # Raises.
    x, y = a.gpudata, b.gpudata
    aligned = type(x) is type(y) is DeviceAllocation or (int(x) | int(y)) % ACCESS_BYTES == 0
    axes = None if axis is None else _as_axes(axis, a.ndim)
    key = (row, a._layout, b._layout, aligned, dtype, axes, keepdims)
    plans: dict[object, Plan] = context_cache().setdefault(_PLANS, {})
    plan = plans.get(key)
    if plan is None:
        if len(plans) >= _PLANS_KEPT:
            plans.clear()
        plan = plans[key] = _plan(row, _layouts_of(row, a, b), aligned, dtype, axes, keepdims)

    launch, x_walk, y_walk, schedule, result = plan
    out = new_array(result, allocator or a.allocator)
    if schedule.only_launch:
        grid, block, job = schedule.only_launch
        launch(grid, block, stream, x, y, x_walk, y_walk, out.gpudata, 0, job)
    else:
        schedule.run(launch, (x, y, x_walk, y_walk), out.gpudata, stream)
    return out


def _plan(
    row: Reduction,
    layouts: Sequence[Layout],
    aligned: bool,
    dtype: DTypeLike | None,
    axes: Shape | None,
    keepdims: bool,
) -> Plan:
    from cudrive.reduction._built_in import plan_along_axes  # That package imports this one.

    first, last = layouts
    if first.size != last.size or (axes is not None and first.shape != last.shape):
        raise ValueError(f"{row.name} cannot pair arrays of shapes {first.shape} and {last.shape}")
    axes = tuple(range(len(first.shape))) if axes is None else axes
    result = _result_dtype(row, layouts, dtype)
    return plan_along_axes(row, layouts, aligned, result, axes, keepdims)


def _reduce_subset(
    row: Reduction,
    subset: GPUArray,
    a: GPUArray,
    b: GPUArray,
    dtype: DTypeLike | None,
    stream: Any,
    allocator: Allocator | None,
) -> GPUArray:
    from cudrive.reduction._built_in import plan_on_subset

    subset = index_array(subset, stream)
    layouts = _layouts_of(row, a, b)
    size = layouts[0].size
    if layouts[-1].size != size:
        raise ValueError(f"{row.name} cannot pair arrays of sizes {size} and {layouts[-1].size}")
    plan = plan_on_subset(row, subset._layout, layouts, _result_dtype(row, layouts, dtype))
    out = new_array(plan.result, allocator or a.allocator)

    def launch(first_bad: Any) -> None:
        arguments = [a.gpudata, b.gpudata, plan.x_walk, plan.y_walk]
        arguments += [subset.gpudata, size, first_bad]
        plan.schedule.run(plan.launch, arguments, out.gpudata, stream)

    if stream is not None:
        launch(0)
    elif (place := first_bad_place(launch)) is not None:
        check_index(subset, place, 0, size)
    return out


def _layouts_of(row: Reduction, *arrays: GPUArray) -> list[Layout]:
    for array in arrays:
        if not isinstance(array, GPUArray):
            raise TypeError(f"{row.name} needs a GPUArray, not {type(array).__name__}")
    return [array._layout for array in arrays]


def _as_axes(axis: SupportsIndex | tuple[SupportsIndex, ...], ndim: int) -> Shape:
    axes = tuple(as_axis(each, ndim) for each in (axis if isinstance(axis, tuple) else (axis,)))
    if len(set(axes)) != len(axes):
        raise ValueError(f"duplicate value in 'axis': {axis}")
    return axes


def _result_dtype(row: Reduction, layouts: Sequence[Layout], asked: DTypeLike | None) -> DType:
    dtypes = [layout.dtype for layout in layouts]
    for dtype in dtypes:
        number_type(dtype)  # Refuses what a GPU cannot compute with, before NumPy is asked.
    common = np.result_type(*dtypes)
    if asked is None:
        return row.result_dtype(common)
    warn_of_lost_imaginary_part(common, np.dtype(asked))
    return np.dtype(asked)
