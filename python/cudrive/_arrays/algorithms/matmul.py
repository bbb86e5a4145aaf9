"""The matrix product, `a @ b`."""

from __future__ import annotations

import math
import struct
from functools import partial
from typing import Any

import numpy as np

from cudrive import driver
from cudrive._arrays.codegen.kernels import THREADS, CParameter, generated_kernel, remembered
from cudrive._arrays.interop import cublas
from cudrive._arrays.model import views
from cudrive._arrays.model.layout import (
    Shape,
    broadcast_shape,
    broadcast_strides,
    collapse,
    dense_layout,
    layout_of,
)
from cudrive._arrays.model.operations import conversion
from cudrive._arrays.model.reductions import DOT
from cudrive._arrays.model.storage import Array, class_of, new_result
from cudrive._arrays.model.streams import array_work
from cudrive._arrays.model.types import (
    DType,
    can_store,
    common_dtype,
    input_type,
    kind_of,
    number_type,
    widened,
)
from cudrive._core import peek_address
from cudrive.warnings import CudriveWarning, warn

from .map import apply
from .operands import as_array, as_output, scalar_kind
from .reduce import reduce
from .transfer import assign, copied

_SIDE = 16
_CUBLAS_LIMIT = 2**31


def matmul(a: Any, b: Any, out: Any = None, *, stream: Any = None) -> Array:
    """Return `a @ b`, by NumPy's rules for vectors, matrices and stacks of matrices.

    Floating-point products use cuBLAS if it is installed. Others use a plain tiled kernel.
    """
    if scalar_kind(a) is not None or scalar_kind(b) is not None:
        raise ValueError("matmul cannot take a scalar; multiply by one with *")
    left, right = as_array(a, stream, "matmul"), as_array(b, stream, "matmul")
    stack, shape = _shapes(left.shape, right.shape)
    for operand in (left, right):
        number_type(operand.dtype)
    dtype = common_dtype([left.dtype, right.dtype])
    target = None if out is None else as_output(out, stream, "out")
    if target is not None and target.shape != shape:
        raise ValueError(f"out has shape {target.shape}, but the product {shape}")
    if target is not None and not can_store(dtype, target.dtype):
        raise TypeError(f"cannot store a product of {dtype} in an array of {target.dtype}")

    if left.ndim == right.ndim == 1 and kind_of(dtype) != "b":
        result = reduce(DOT, [left, right], dtype=dtype, stream=stream)
    else:
        result = new_result(
            dense_layout(shape, dtype), left.allocator, stream, class_of(left, right)
        )
        if result.size:
            first = _as_stack(left, (None, ...), stack, dtype, stream)
            second = _as_stack(right, (..., None), stack, dtype, stream)
            _multiply(first, second, result, stream)
    if target is None:
        return result
    assign(target, result, stream)
    return target


def _shapes(left: Shape, right: Shape) -> tuple[Shape, Shape]:
    """The shape of the stack of products, and of the result."""
    if not left or not right:
        raise ValueError("matmul cannot take an array with no axes; multiply by one with *")
    inner = right[-2:][0]
    if left[-1] != inner:
        raise ValueError(
            f"matmul cannot multiply shapes {left} and {right}: {left[-1]} is not {inner}"
        )
    stack = broadcast_shape([left[:-2], right[:-2]])
    return stack, stack + left[-2:-1] + (right[-1:] if len(right) > 1 else ())


def _as_stack(array: Array, as_matrix: Any, stack: Shape, dtype: DType, stream: Any) -> Array:
    """`array` with three axes, of which the first runs through `stack`."""
    if array.dtype != dtype:
        array = apply(conversion(dtype), array, stream=stream)
    layout = views.indexed(array._layout, as_matrix)[0] if array.ndim == 1 else array._layout
    shape = stack + layout.shape[-2:]
    strides = broadcast_strides(layout, shape)
    flat = (math.prod(stack), *shape[-2:])
    _, (steps,) = collapse(stack, [strides[:-2]])
    if len(steps) <= 1:
        return array._view(layout_of(flat, (*(steps or (0,)), *strides[-2:]), dtype))
    stretched = array._view(layout_of(shape, strides, dtype))
    return copied(stretched, "C", stream)._view(dense_layout(flat, dtype))


def _multiply(a: Array, b: Array, out: Array, stream: Any) -> None:
    count, rows, inner, columns = sizes = (a.shape[0], a.shape[1], a.shape[2], b.shape[2])
    fits_cublas = inner > 0 and max(sizes) < _CUBLAS_LIMIT
    if fits_cublas and (handle := cublas.handle_for(out.dtype, stream)):
        a, b = (each if _described(each) else copied(each, "C", stream) for each in (a, b))
        first, second = _described(a), _described(b)
        assert first is not None
        assert second is not None
        address = peek_address(out.gpudata)
        call = partial(cublas.multiply, handle, out.dtype, first, second, address, sizes, stream)
        try:
            array_work(call, stream, reads=[a, b], writes=[out])
        except cublas.Refusal as refusal:
            warn(f"{refusal}, so this product uses a slower kernel.", CudriveWarning)
        else:
            return
    tiles = count * -(-rows // _SIDE) * -(-columns // _SIDE)
    triples = (struct.pack("3q", *each) for each in (a.strides, b.strides, sizes[1:]))
    remembered((_tiled, out.dtype), lambda: _tiled(out.dtype)).prepared_async_call(
        (tiles,), (THREADS,), stream, a.gpudata, b.gpudata, out.gpudata, *triples
    )


def _described(stack: Array) -> cublas.Matrices | None:
    """None if cuBLAS cannot walk through `stack`."""
    address, size, (_, rows, columns) = peek_address(stack.gpudata), stack.itemsize, stack.shape
    if math.gcd(address, *stack.strides) % size or min(stack.strides) < 0:
        return None
    matrix, down, across = (stride // size for stride in stack.strides)
    for is_transposed, lines, length, line_step, step in (
        (False, rows, columns, down, across),
        (True, columns, rows, across, down),
    ):
        line_step = line_step if lines > 1 else length
        if (step == 1 or length == 1) and length <= line_step < _CUBLAS_LIMIT:
            return cublas.Matrices(address, is_transposed, line_step, matrix)
    return None


def _tiled(dtype: DType) -> driver.Function:
    is_whole = kind_of(dtype) in "biu"
    total = np.dtype(f"u{max(dtype.itemsize, 4)}") if is_whole else widened(dtype)
    element, result = input_type(dtype), number_type(dtype)
    parameters = [
        CParameter(f"const {element}* a", "P"),
        CParameter(f"const {element}* b", "P"),
        CParameter(f"{result}* out", "P"),
        CParameter("Steps a_steps", "24s"),
        CParameter("Steps b_steps", "24s"),
        CParameter("Sizes sizes", "24s"),
    ]
    body = [
        f"multiply_matrices<{element}, {number_type(total)}>(a, b, out, a_steps, b_steps, sizes);"
    ]
    library = ("numbers", "shuffle", "strided", "matmul")
    return generated_kernel("gpuarray_matmul", library, parameters, body)
