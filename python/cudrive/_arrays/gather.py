"""Moving elements by arrays of indices.

Indices count through the flattened array in C order, and negative ones from its end. One that is
out of bounds raises IndexError before anything is written. With `stream=`, which must not wait,
it fails an assertion in the kernel instead.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from cudrive import driver

from .kernels import device_code, kernel
from .layout import ShapeLike, as_shape, dense_layout
from .operands import as_output, overlaps
from .storage import Array, new_array
from .transfer import assign, contiguous, copied
from .types import DType, number_type, opaque_type

_THREADS = 256
_ALL_IN_BOUNDS = 2**64 - 1

_KERNEL = """\
#line 1 "gpuarray_move.cu"
extern "C" __global__ void gpuarray_move(
    {element}* target, const {target_index}* target_indices, long long target_size,
    const {element}* source, const {source_index}* source_indices, long long source_size,
    long long source_offset, long long count, unsigned long long* first_bad) {{
  cudrive::move_elements<{element}, {target_index}, {source_index}>(
      target, {{target_indices, 0, target_size}},
      source, {{source_indices, source_offset, source_size}}, count, first_bad);
}}
"""


def take(a: Array, indices: Array, out: Array | None = None, stream: Any = None) -> Array:
    """Return the elements of the flattened `a` at `indices`, in the shape of `indices`."""
    return multi_take([a], indices, None if out is None else [out], stream)[0]


def multi_take(
    arrays: Sequence[Array],
    indices: Array,
    out: Sequence[Array] | None = None,
    stream: Any = None,
) -> list[Array]:
    """Return `take(array, indices)` for each of `arrays`."""
    indices = index_array(indices, stream)
    targets = _targets(arrays, indices.shape, out)
    for target in targets:
        if target.shape != indices.shape:
            raise ValueError(f"out has shape {target.shape}, but the indices {indices.shape}")
    _move(targets, None, arrays, indices, [0] * len(arrays), stream)
    return targets


def multi_put(
    arrays: Sequence[Array],
    dest_indices: Array,
    dest_shape: ShapeLike | None = None,
    out: Sequence[Array] | None = None,
    stream: Any = None,
) -> list[Array]:
    """Set `out[k][dest_indices[i]] = arrays[k][i]`, and return `out`.

    Without `out`, it is made with `dest_shape`, and elements that no index names are not
    initialised. Where indices repeat, any one of their values is kept.
    """
    dest_indices = index_array(dest_indices, stream)
    targets = _targets(arrays, dest_shape, out)
    for source in arrays:
        if source.size < dest_indices.size:
            raise ValueError(f"{dest_indices.size} indices need as many values, not {source.size}")
    _move(targets, dest_indices, arrays, None, [0] * len(arrays), stream)
    return targets


def multi_take_put(
    arrays: Sequence[Array],
    dest_indices: Array,
    src_indices: Array,
    dest_shape: ShapeLike | None = None,
    out: Sequence[Array] | None = None,
    stream: Any = None,
    src_offsets: Sequence[int] | None = None,
) -> list[Array]:
    """As `multi_put`, with the values `arrays[k][src_indices[i] + src_offsets[k]]`."""
    dest_indices = index_array(dest_indices, stream)
    src_indices = index_array(src_indices, stream)
    if dest_indices.shape != src_indices.shape:
        raise ValueError(f"the indices differ in shape: {dest_indices.shape}, {src_indices.shape}")
    offsets = [0] * len(arrays) if src_offsets is None else list(map(operator.index, src_offsets))
    if len(offsets) != len(arrays):
        raise ValueError(f"{len(arrays)} arrays need as many src_offsets, not {len(offsets)}")
    targets = _targets(arrays, dest_shape, out)
    _move(targets, dest_indices, arrays, src_indices, offsets, stream)
    return targets


def index_array(indices: Array, stream: Any) -> Array:
    """`indices` as contiguous integers."""
    if not isinstance(indices, Array):
        raise TypeError(f"indices must be a GPUArray, not {type(indices).__name__}")
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    return contiguous(indices, stream)


def _targets(
    arrays: Sequence[Array], shape: ShapeLike | None, out: Sequence[Array] | None
) -> list[Array]:
    for source in arrays:
        if not isinstance(source, Array):
            raise TypeError(f"values must be in a GPUArray, not {type(source).__name__}")
    if out is None:
        if shape is None:
            raise ValueError("either out or dest_shape is needed")
        return [new_array(dense_layout(as_shape(shape), a.dtype), a.allocator) for a in arrays]
    if len(out) != len(arrays):
        raise ValueError(f"{len(arrays)} arrays need as many outputs, not {len(out)}")
    for target, source in zip(out, arrays, strict=True):
        as_output(target)
        if target.dtype != source.dtype:
            raise TypeError(f"out has dtype {target.dtype}, but the values {source.dtype}")
    return list(out)


def _move(
    targets: Sequence[Array],
    target_indices: Array | None,
    sources: Sequence[Array],
    source_indices: Array | None,
    offsets: Sequence[int],
    stream: Any,
) -> None:
    """Check every index, then read everything that a target overlaps, and only then write."""
    both = (target_indices, source_indices)
    given = [indices for indices in both if indices is not None]
    count = given[0].size
    if count == 0:
        return
    index_dtypes = [None if indices is None else indices.dtype for indices in both]
    to, start = (0 if indices is None else indices.gpudata for indices in both)
    sources = [contiguous(source, stream) for source in sources]

    def launch(target: Array, source: Array, offset: int, first_bad: Any) -> None:
        function = kernel(_source(source.dtype, *index_dtypes), "gpuarray_move")
        function.prepare("PPqPPqqqP").prepared_async_call(
            (-(-count // _THREADS),),
            (_THREADS,),
            stream,
            *(target.gpudata, to, target.size),
            *(source.gpudata, start, source.size),
            *(offset, count, first_bad),
        )

    if stream is None:
        for target, source, offset in zip(targets, sources, offsets, strict=True):
            place = first_bad_place(partial(launch, target, source, offset))
            if place is not None:
                check_index(target_indices, place, 0, target.size)
                check_index(source_indices, place, offset, source.size)

    landings = [
        copied(target, "C", stream)
        if any(overlaps(target, read) for read in (*sources, *given))
        else contiguous(target, stream)
        for target in targets
    ]
    for landing, source, offset in zip(landings, sources, offsets, strict=True):
        launch(landing, source, offset, 0)
    for target, landing in zip(targets, landings, strict=True):
        if landing is not target:
            assign(target, landing, stream)


def first_bad_place(launch: Callable[[Any], None]) -> int | None:
    """Run a kernel that takes gather.cuh's `first_bad`, and wait for what it puts there."""
    first_bad = new_array(dense_layout((), np.dtype(np.uint64)))
    driver.memset_d8_async(first_bad.gpudata, 0xFF, first_bad.nbytes)
    launch(first_bad.gpudata)
    place: int = first_bad.item()
    return None if place == _ALL_IN_BOUNDS else place


def check_index(indices: Array | None, place: int, offset: int, size: int) -> None:
    """Raise IndexError if the index at `place` is out of bounds."""
    if indices is not None:
        index = indices.ravel()[place].item() + offset
        if not -size <= index < size:
            raise IndexError(f"index {index} is out of bounds for an array of size {size}")


@cache
def _source(element: DType, target_index: DType | None, source_index: DType | None) -> str:
    def index_type(dtype: DType | None) -> str:
        return "cudrive::InOrder" if dtype is None else number_type(dtype)

    return device_code("numbers", "gather") + _KERNEL.format(
        element=opaque_type(element),
        target_index=index_type(target_index),
        source_index=index_type(source_index),
    )
