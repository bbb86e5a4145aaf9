"""Where an array's elements are not zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from cudrive import driver
from cudrive._arrays.codegen.kernels import THREADS, WARP, CParameter, generated_kernel, remembered
from cudrive._arrays.model import views
from cudrive._arrays.model.layout import dense_layout, pack_geometry
from cudrive._arrays.model.operations import conversion
from cudrive._arrays.model.reductions import CUMSUM
from cudrive._arrays.model.storage import Array, new_result
from cudrive._arrays.model.streams import can_wait
from cudrive._arrays.model.types import BOOL, INT64

from .map import apply
from .operands import as_array
from .scan import accumulate
from .transfer import contiguous, download

_LIBRARY = ("numbers", "shuffle", "strided", "nonzero")
_STRETCH = WARP * WARP
_MASK = (CParameter("const unsigned char* mask", "P"), CParameter("long long size", "q"))


def nonzero(a: Any, *, stream: Any = None) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the elements that are not zero, in C order.

    The result's size depends on the values, so this waits for the stream.
    """
    array = as_array(a, stream, "nonzero")
    if array.ndim == 0:
        raise ValueError("nonzero needs an array with at least one axis; reshape this one to (1,)")
    if not can_wait(stream):
        raise driver.LogicError(
            "nonzero and indexing by a mask cannot be captured in a graph, because the size of "
            "their result depends on the values. gpuarray.where can be captured."
        )
    mask = array if array.dtype == BOOL else apply(conversion(BOOL), array, stream=stream)
    mask = contiguous(mask, stream)
    stretches = -(-mask.size // _STRETCH)
    start = ((-(-stretches * WARP // THREADS),), (THREADS,), stream, mask.gpudata, mask.size)
    total = np.zeros((), INT64)
    if stretches:
        counts = new_result(dense_layout((stretches,), INT64), None, stream)
        remembered(_counter, _counter).prepared_async_call(*start, counts.gpudata)
        sums = accumulate(CUMSUM, counts, stream=stream)
        download(sums._view(*views.indexed(sums._layout, -1)), total, stream, wait=True)

    found = new_result(
        dense_layout((mask.ndim, int(total)), INT64), array.allocator, stream, array._plain
    )
    if total:
        rank, shape = pack_geometry(mask.shape, [mask.strides])
        lister = remembered((_lister, mask.ndim), lambda: _lister(mask.ndim, rank, len(shape)))
        lister.prepared_async_call(*start, sums.gpudata, found.gpudata, int(total), shape)
    return tuple(found._view(*views.indexed(found._layout, axis)) for axis in range(mask.ndim))


def _counter() -> driver.Function:
    parameters = [*_MASK, CParameter("long long* counts", "P")]
    body = ["count_truths(mask, size, counts);"]
    return generated_kernel("gpuarray_count_truths", _LIBRARY, parameters, body)


def _lister(axes: int, rank: int, geometry_bytes: int) -> driver.Function:
    parameters = [
        *_MASK,
        CParameter("const long long* sums", "P"),
        CParameter("long long* found", "P"),
        CParameter("long long total", "q"),
        CParameter(f"Geometry<{rank}, 1> shape", f"{geometry_bytes}s"),
    ]
    body = [f"list_truths<{axes}>(mask, size, sums, found, total, shape);"]
    return generated_kernel("gpuarray_list_truths", _LIBRARY, parameters, body)
