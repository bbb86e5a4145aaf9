"""The built-in reductions and scans. Each returns a GPUArray, and does not wait.

Those that PyCUDA has take its parameters, and the others take NumPy's.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from cudrive._arrays.algorithms.operands import as_array, as_operand, as_output, is_on_device
from cudrive._arrays.algorithms.reduce import Axis, reduce
from cudrive._arrays.algorithms.scan import accumulate
from cudrive._arrays.algorithms.take import take
from cudrive._arrays.algorithms.transfer import assign
from cudrive._arrays.model import reductions as rows
from cudrive._arrays.model.memory_order import as_counted
from cudrive._arrays.model.storage import Allocator, Array
from cudrive._arrays.model.types import DType, common_dtype, integer_range, mean_dtype

from ._dot import tensor_product

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def sum(
    a: Array,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    """Add the elements, or those along `axis`. Small integers are widened, as in NumPy."""
    return reduce(rows.SUM, (a,), axis, keepdims, dtype, stream, allocator)


def dot(
    a: Array,
    b: Array,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    """The product that `numpy.dot` gives: of vectors, of matrices, or along their inner axes.

    With `axis`, it adds the products of two arrays of one shape along that axis instead. Neither
    array is conjugated.
    """
    if axis is None:
        a, b = as_operand(a, stream), as_operand(b, stream)
        if not getattr(a, "ndim", 0) == getattr(b, "ndim", 0) == 1:
            if keepdims:
                raise TypeError("dot takes keepdims only with an axis, or for two vectors")
            return tensor_product(a, b, dtype, stream, allocator)
    return reduce(rows.DOT, (a, b), axis, keepdims, dtype, stream, allocator)


def min(a: Array, stream: Any = None, *, axis: Axis = None, keepdims: bool = False) -> Array:
    """Find the least element, or the least along `axis`. Any NaN makes the result NaN."""
    return reduce(rows.MIN, (a,), axis, keepdims, None, stream, None)


def max(a: Array, stream: Any = None, *, axis: Axis = None, keepdims: bool = False) -> Array:
    """Find the greatest element, or the greatest along `axis`. Any NaN makes the result NaN."""
    return reduce(rows.MAX, (a,), axis, keepdims, None, stream, None)


def any(
    a: Array,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    """Tell whether any element, or any along `axis`, is not zero."""
    return reduce(rows.ANY, (a,), axis, keepdims, None, stream, allocator)


def all(
    a: Array,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    """Tell whether no element, or none along `axis`, is zero."""
    return reduce(rows.ALL, (a,), axis, keepdims, None, stream, allocator)


def subset_sum(
    subset: Array,
    a: Array,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> Array:
    """`sum(take(a, subset))`."""
    return sum(_subset_of(a, subset, stream), dtype, stream, allocator)


def subset_dot(
    subset: Array,
    a: Array,
    b: Array,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> Array:
    """`dot(take(a, subset), take(b, subset))`."""
    x, y = (_subset_of(each, subset, stream) for each in (a, b))
    total = reduce(rows.DOT, (x, y), None, False, dtype, stream, allocator)
    return total.astype(x.dtype, stream) if dtype is None and total._rules.truncates else total


def subset_min(subset: Array, a: Array, stream: Any = None) -> Array:
    """`min(take(a, subset))`."""
    return min(_subset_of(a, subset, stream), stream)


def subset_max(subset: Array, a: Array, stream: Any = None) -> Array:
    """`max(take(a, subset))`."""
    return max(_subset_of(a, subset, stream), stream)


def _subset_of(a: Any, subset: Array, stream: Any) -> Array:
    array = as_array(a, stream, "a reduction of a subset")
    return take(as_counted(array._rules, array, array.shape, "C"), subset, None, stream)


def prod(
    a: Array,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    stream: Any = None,
) -> Array:
    """Multiply the elements, or those along `axis`. Small integers are widened."""
    axes = axis if isinstance(axis, tuple) else _one_axis(a, axis)
    result = reduce(rows.PRODUCT, (a,), axes, keepdims, dtype_for(a, dtype, out, stream), stream)
    return stored_in(out, result, stream)


def mean(
    a: Array,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    stream: Any = None,
) -> Array:
    """Average the elements, or those along `axis`. Integers give float64."""
    result = reduce(rows.MEAN, (a,), axis, keepdims, _average_dtype(a, dtype, out, stream), stream)
    return stored_in(out, result, stream)


def var(
    a: Array,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    stream: Any = None,
) -> Array:
    """The sum of squared distances from the mean, divided by their number less `ddof`."""
    dtype = _average_dtype(a, _inexact(dtype), out, stream)
    result = reduce(rows.VARIANCE, (a,), axis, keepdims, dtype, stream, None, ddof)
    return stored_in(out, result, stream)


def std(
    a: Array,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    stream: Any = None,
) -> Array:
    """The square root of `var`."""
    dtype = _average_dtype(a, _inexact(dtype), out, stream)
    result = reduce(rows.DEVIATION, (a,), axis, keepdims, dtype, stream, None, ddof)
    return stored_in(out, result, stream)


def argmin(
    a: Array,
    axis: SupportsIndex | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    stream: Any = None,
) -> Array:
    """The index of the first least element or NaN, along `axis` or in the flattened array."""
    return _search(rows.ARGMIN, a, axis, out, keepdims, stream)


def argmax(
    a: Array,
    axis: SupportsIndex | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    stream: Any = None,
) -> Array:
    """The index of the first greatest element or NaN, along `axis` or in the flattened array."""
    return _search(rows.ARGMAX, a, axis, out, keepdims, stream)


def cumsum(
    a: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    *,
    stream: Any = None,
) -> Array:
    """The running sums along `axis`, or of the flattened array. Small integers are widened."""
    return accumulate(rows.CUMSUM, a, axis, dtype, out, stream)


def cumprod(
    a: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    *,
    stream: Any = None,
) -> Array:
    """The running products along `axis`, or of the flattened array. Small integers are widened."""
    return accumulate(rows.CUMPROD, a, axis, dtype, out, stream)


def _search(
    row: rows.Reduction, a: Array, axis: SupportsIndex | None, out: Any, keepdims: bool, stream: Any
) -> Array:
    result = reduce(row, (a,), _one_axis(a, axis), keepdims, None, stream)
    if is_on_device(out) and result.size:
        dtype, last = as_array(out, stream).dtype, as_array(a, stream).size // result.size - 1
        if dtype.kind not in "iu" or last not in integer_range(dtype):
            raise TypeError(f"out has dtype {dtype}, which cannot hold indices up to {last}")
    return stored_in(out, result, stream)


def dtype_for(
    a: Any,
    dtype: DTypeLike | None,
    out: Any,
    stream: Any,
    element: Callable[[DType], DType] = np.dtype,
) -> DTypeLike | None:
    """The dtype in which to compute. As in NumPy, `out` widens it but never narrows it."""
    if dtype is not None or out is None or not is_on_device(out):
        return dtype
    return common_dtype([element(as_array(a, stream).dtype), as_array(out, stream).dtype])


def _average_dtype(a: Any, dtype: DTypeLike | None, out: Any, stream: Any) -> DTypeLike | None:
    """`dtype_for` a sum that is then divided. NumPy keeps the sum in `out`, where it may wrap."""
    held = as_array(out, stream).dtype if out is not None and is_on_device(out) else None
    if held is not None and held.kind in "iu" and held.itemsize < 8:
        raise TypeError(
            f"out has dtype {held}, in which NumPy would wrap the sum before dividing it; give an "
            "out of floats or of int64, or convert the result with astype"
        )
    return dtype_for(a, dtype, out, stream, mean_dtype)


def stored_in(out: Any, result: Array, stream: Any) -> Array:
    """`result`, or the array `out` with a copy of it."""
    if out is None:
        return result
    if not is_on_device(out):
        raise TypeError("a reduction of a GPUArray takes no `out` on the host; use get")
    target = as_output(out, stream, "out")
    if target.shape != result.shape:
        raise ValueError(f"out has shape {target.shape}, but the result {result.shape}")
    assign(target, result, stream)
    return target


def _inexact(dtype: DTypeLike | None) -> DTypeLike | None:
    if dtype is not None and np.dtype(dtype).kind in "biu":
        raise TypeError(f"a variance cannot be computed in {np.dtype(dtype)}; choose a float")
    return dtype


def _one_axis(a: Any, axis: SupportsIndex | None) -> int | None:
    """NumPy lets a 0-d array count as having one axis."""
    number = None if axis is None else operator.index(axis)
    return None if number in (0, -1) and getattr(a, "shape", None) == () else number
