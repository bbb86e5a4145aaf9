"""`numpy.dot` of anything but two vectors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cudrive._arrays.algorithms.map import apply
from cudrive._arrays.algorithms.matmul import matmul
from cudrive._arrays.algorithms.operands import scalar_kind
from cudrive._arrays.algorithms.transfer import reshaped
from cudrive._arrays.model import operations as ops
from cudrive._arrays.model import views
from cudrive._arrays.model.layout import dense_layout
from cudrive._arrays.model.storage import Allocator, Array, class_of, new_result
from cudrive._arrays.model.types import common_dtype


def tensor_product(a: Any, b: Any, dtype: Any, stream: Any, allocator: Allocator | None) -> Array:
    """Sum over the last axis of `a` and the last but one of `b`, as one matrix product."""
    # Here NumPy gives a Python number its full width.
    a, b = (np.asarray(each) if scalar_kind(each) is not None else each for each in (a, b))
    if dtype is not None:
        conversion = ops.conversion(np.dtype(dtype))
        a, b = (apply(conversion, each, stream=stream) for each in (a, b))
    if not (getattr(a, "ndim", 0) and getattr(b, "ndim", 0)):
        return apply(ops.MULTIPLY, a, b, stream=stream, allocator=allocator)

    summed = max(b.ndim - 2, 0)
    inner, kept = b.shape[summed], b.shape[:summed] + b.shape[summed + 1 :]
    if a.shape[-1] != inner:
        raise ValueError(
            f"dot cannot multiply shapes {a.shape} and {b.shape}: {a.shape[-1]} is not {inner}. "
            "For the sum of the products of all elements, write (a * b).sum()."
        )
    order = (summed, *(axis for axis in range(b.ndim) if axis != summed))
    rows, columns = math.prod(a.shape[:-1]), math.prod(kept)
    left = reshaped(a, (rows, inner), "C", stream)
    right = reshaped(b._view(views.transposed(b._layout, order)), (inner, columns), "C", stream)
    out = None
    if allocator is not None:
        layout = dense_layout((rows, columns), common_dtype([a.dtype, b.dtype]))
        out = new_result(layout, allocator, stream, class_of(a, b))
    return reshaped(matmul(left, right, out, stream=stream), a.shape[:-1] + kept, "C", stream)
