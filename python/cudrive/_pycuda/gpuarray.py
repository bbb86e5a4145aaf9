"""`pycuda.gpuarray`: cudrive's functions, except that new arrays follow PyCUDA's rules."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cudrive import driver as drv  # noqa: F401 (packages use PyCUDA's own import)
from cudrive import gpuarray as _numpy_ruled
from cudrive._arrays.algorithms.operands import Deferred, kind_of_operand
from cudrive._arrays.algorithms.reduce import Axis, reduce
from cudrive._arrays.algorithms.transfer import download
from cudrive._arrays.model import reductions
from cudrive._arrays.model.layout import dense_layout
from cudrive._arrays.model.memory_order import as_counted, orders_of
from cudrive._arrays.model.storage import Allocator, Array, under
from cudrive._arrays.model.types import DType, common_dtype
from cudrive.gpuarray import *

from .array import GPUArray, for_pycuda

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = list(_numpy_ruled.__all__)

_MAKERS = (
    *("arange", "from_cuda_array_interface", "from_dlpack", "to_gpu", "to_gpu_async"),
    *("empty", "full", "ones", "zeros", "empty_like", "full_like", "ones_like", "zeros_like"),
)
for _name in _MAKERS:
    globals()[_name] = for_pycuda(getattr(_numpy_ruled, _name), "pycuda.gpuarray")


def _also_of_numbers(logical: Callable[..., Array]) -> Callable[..., Array]:
    """A logical function makes an array even from numbers alone, which have no class to give."""

    @functools.wraps(logical)
    def function(*args: Any, **kwargs: Any) -> Array:
        has_array = [each for each in (*args, *kwargs.values()) if isinstance(each, Array)]
        result = logical(*args, **kwargs)
        return result if has_array else under(GPUArray, result)

    function.__module__ = "pycuda.gpuarray"
    return function


for _name in ("logical_and", "logical_not", "logical_or"):
    globals()[_name] = _also_of_numbers(getattr(_numpy_ruled, _name))


def asarray(source: Any, stream: Any = None) -> Array:  # type: ignore[no-redef]
    """As cudrive's `asarray`, but the result follows PyCUDA's rules."""
    array = _numpy_ruled.asarray(source, stream)
    if isinstance(source, Array) and source._plain is GPUArray:
        return source
    return under(GPUArray, array._view(array._layout) if array is source else array)


def dot(  # type: ignore[no-redef]
    a: Array,
    b: Array,
    dtype: DTypeLike | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    """Add the products of two arrays' elements, with neither conjugated.

    This is never a matrix product. If `b` is longer than `a`, the rest of it is left out.
    """
    are_stored = _is_stored(a) and _is_stored(b)
    if axis is None and are_stored and a._layout is not b._layout:
        if b.size > a.size and a.flags.forc and b.flags.forc:
            b = b._view(dense_layout(a.shape, b.dtype, a._layout.order))
        # Arrays of different shapes are paired in C order, and others in the order that they share.
        orders = orders_of(a._layout) if a.shape == b.shape else "C"
        a, b = (as_counted(each._rules, each, each.shape, orders) for each in (a, b))
    return reduce(reductions.DOT, (a, b), axis, keepdims, dtype, stream, allocator)


def _is_stored(operand: Any) -> bool:
    return isinstance(operand, Array) and not isinstance(operand, Deferred)


def _memcpy_discontig(dst: Any, src: Any, async_: bool = False, stream: Any = None) -> None:
    """Copy between any two arrays. Reikna calls this."""
    if isinstance(dst, Array):
        _numpy_ruled.GPUArray.set(dst, src, async_, stream)
    elif isinstance(src, Array):
        download(src, dst, stream, wait=not async_)
    else:
        dst[...] = src


def _get_common_dtype(obj1: Any, obj2: Any) -> DType:
    """The dtype of `obj1 + obj2`, where either may be any kind of array. PyCBC calls this."""
    kinds = [
        each.dtype if hasattr(each, "dtype") else kind_of_operand(each) for each in (obj1, obj2)
    ]
    return common_dtype(kinds)
