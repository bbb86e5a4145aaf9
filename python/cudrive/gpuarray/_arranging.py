"""Reshaping and joining arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cudrive._arrays.model.layout import ShapeLike, as_axis, dense_layout
from cudrive._arrays.model.storage import Allocator, class_of, new_array
from cudrive._arrays.model.types import common_dtype

from ._array import GPUArray


def reshape(a: GPUArray, *shape: Any, order: str = "C") -> GPUArray:
    """Return `a.reshape(*shape, order=order)`."""
    return a.reshape(*shape, order=order)


def transpose(a: GPUArray, axes: ShapeLike | None = None) -> GPUArray:
    """Return `a.transpose(axes)`."""
    return a.transpose(axes)


def concatenate(
    arrays: Iterable[GPUArray], axis: int | None = 0, allocator: Allocator | None = None
) -> GPUArray:
    """Join arrays along an existing axis, or if `axis` is None, after flattening them."""
    parts = _listed(arrays, "concatenate")
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    first = parts[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = as_axis(axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if part.ndim != first.ndim or part.shape != (*before, part.shape[axis], *after):
            raise ValueError(
                f"cannot concatenate shapes {first.shape} and {part.shape} along axis {axis}"
            )

    shape = (*before, sum(part.shape[axis] for part in parts), *after)
    dtype = common_dtype([part.dtype for part in parts])
    result = new_array(dense_layout(shape, dtype), allocator or first.allocator, class_of(*parts))
    start = 0
    for part in parts:
        stop = start + part.shape[axis]
        result[(slice(None),) * axis + (slice(start, stop),)] = part
        start = stop
    return result


def stack(
    arrays: Iterable[GPUArray], axis: int = 0, allocator: Allocator | None = None
) -> GPUArray:
    """Join arrays of one shape along a new axis."""
    parts = _listed(arrays, "stack")
    shapes = sorted({part.shape for part in parts})
    if len(shapes) > 1:
        raise ValueError(f"all arrays to stack must have the same shape, not {shapes}")
    axis = as_axis(axis, parts[0].ndim + 1)
    joined = concatenate([part[(slice(None),) * axis + (None,)] for part in parts], axis, allocator)
    is_fortran = joined._rules.follows_memory and axis and all(p.flags.f_contiguous for p in parts)
    return joined.copy("F") if is_fortran else joined


def _listed(arrays: Iterable[GPUArray], verb: str) -> list[GPUArray]:
    parts = list(arrays)
    if not parts:
        raise ValueError(f"need at least one array to {verb}")
    for part in parts:
        if not isinstance(part, GPUArray):
            raise TypeError(f"can only {verb} GPUArrays, not {type(part).__name__}")
    return parts
