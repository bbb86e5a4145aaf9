"""Sorting along an axis. Both functions are stable, and put NaN last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from cudrive import driver
from cudrive._arrays.codegen.kernels import (
    THREADS,
    CParameter,
    generated_kernel,
    power_of_two,
    remembered,
)
from cudrive._arrays.model import views
from cudrive._arrays.model.layout import as_axis, dense_layout, layout_like
from cudrive._arrays.model.reductions import CUMSUM
from cudrive._arrays.model.storage import Array, new_result
from cudrive._arrays.model.types import INT64, DType, input_type, number_type

from .operands import as_array, as_output
from .scan import accumulate
from .transfer import assign, contiguous, reshaped

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")
#: Longer rows are sorted by radix. This many of the widest elements fit in shared memory.
_SHORT_ROW = 2048
_DIGITS = 256
_BYTES_PER_THREAD = 64
_MOST_ITEMS_PER_THREAD = 16
_UINT32, _UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)


def sort(
    a: Any, axis: SupportsIndex | None = -1, kind: str | None = None, *, stream: Any = None
) -> Array:
    """Return a copy of `a` that is sorted along `axis`, or flattened and sorted if that is None.

    Every `kind` of NumPy's gives the stable order.
    """
    return _along(as_array(a, stream, "sort"), axis, kind, stream, wants_order=False)


def argsort(
    a: Any, axis: SupportsIndex | None = -1, kind: str | None = None, *, stream: Any = None
) -> Array:
    """Return the indices that sort `a` along `axis`. Equal elements keep their order."""
    array = as_array(a, stream, "argsort")
    if array.ndim == 0:
        array = array._view(dense_layout((1,), array.dtype))
    return _along(array, axis, kind, stream, wants_order=True)


def sort_in_place(
    a: Array, axis: SupportsIndex = -1, kind: str | None = None, *, stream: Any = None
) -> None:
    """Sort the array in place along `axis`, as NumPy's method does."""
    assign(as_output(a, stream), sort(a, as_axis(axis, a.ndim), kind, stream=stream), stream)


def _along(
    array: Array, axis: SupportsIndex | None, kind: str | None, stream: Any, wants_order: bool
) -> Array:
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}")
    number_type(array.dtype)
    if axis is None:
        array, axis = reshaped(array, (array.size,), "C", stream), 0
    axes = list(range(array.ndim))
    axis = as_axis(axis, array.ndim)
    axes[axis], axes[-1] = axes[-1], axes[axis]
    rows = contiguous(array._view(views.transposed(array._layout, axes)), stream)
    layout = layout_like(rows._layout, INT64 if wants_order else array.dtype, "C")
    result = new_result(layout, array.allocator, stream, array._plain)
    if layout.size:
        by_length = _sort_short_rows if rows.shape[-1] <= _SHORT_ROW else _sort_long_rows
        by_length(rows, result, stream, wants_order)
    if axis == array.ndim - 1:
        return result
    return contiguous(result._view(views.transposed(layout, axes)), stream)


def _kernel(name: str, template: str, parameters: Sequence[tuple[str, str]]) -> driver.Function:
    """The kernel that calls the function `name` of sort.cuh."""

    def generated() -> driver.Function:
        arguments = ", ".join(declaration.split()[-1] for declaration, _ in parameters)
        return generated_kernel(
            f"gpuarray_{name}",
            ("numbers", "shuffle", "sort"),
            [CParameter(*parameter) for parameter in parameters],
            [f"{name}<{template}>({arguments});"],
        )

    return remembered((name, template), generated)


def _sort_short_rows(rows: Array, result: Array, stream: Any, wants_order: bool) -> None:
    element, length = input_type(rows.dtype), rows.shape[-1]
    count, width = rows.size // length, power_of_two(length)
    parameters = [
        (f"const {element}* source", "P"),
        (f"{element}* sorted", "P"),
        ("long long* order", "P"),
        ("long long rows", "q"),
        ("unsigned length", "I"),
        ("unsigned width", "I"),
    ]
    outputs = (0, result.gpudata) if wants_order else (result.gpudata, 0)
    _kernel("sort_short_rows", f"{element}, {_SHORT_ROW}", parameters).prepared_async_call(
        (-(-count * width // _SHORT_ROW),),
        (THREADS,),
        stream,
        *(rows.gpudata, *outputs, count, length, width),
    )


def _pass_kernels(
    dtype: DType, sum_dtype: DType, items: int, keeps_order: bool
) -> tuple[driver.Function, driver.Function]:
    element, total = input_type(dtype), number_type(sum_dtype)
    source = (f"const {element}* source", "P")
    shape = [("long long length", "q"), ("unsigned tiles_in_row", "I"), ("int pass", "i")]
    moved = [
        (f"{element}* target", "P"),
        ("const long long* source_order", "P"),
        ("long long* target_order", "P"),
        (f"const {total}* sums", "P"),
    ]
    template = f"{element}, {total}, {items}, {int(keeps_order)}"
    return (
        _kernel("count_digits", f"{element}, {items}", [source, ("unsigned* counts", "P"), *shape]),
        _kernel("move_by_digit", template, [source, *moved, *shape]),
    )


def _sort_long_rows(rows: Array, result: Array, stream: Any, wants_order: bool) -> None:
    dtype, length = rows.dtype, rows.shape[-1]
    items = min(_BYTES_PER_THREAD // dtype.itemsize, _MOST_ITEMS_PER_THREAD)
    tiles_in_row = -(-length // (items * THREADS))
    tiles = tiles_in_row * (rows.size // length)
    sum_dtype = _UINT32 if rows.size < 2**32 else _UINT64
    count, move = _pass_kernels(dtype, sum_dtype, items, wants_order)
    counts = new_result(dense_layout((tiles * _DIGITS,), _UINT32), None, stream)
    sums = new_result(dense_layout(counts.shape, sum_dtype), None, stream)

    def like(model: Array) -> Array:
        return new_result(model._layout, None, stream)

    # The passes write to each array of a pair in turn, and the last pass to the first array.
    values = (like(rows) if wants_order else result, like(rows))
    orders = (result, like(result)) if wants_order else None
    # A complex number takes one more pass, for which of its parts are NaN.
    passes = dtype.itemsize + (dtype.kind == "c")
    source, source_order = rows.gpudata, 0
    for number in range(passes):
        turn = (passes - 1 - number) % 2
        target, target_order = values[turn].gpudata, orders[turn].gpudata if orders else 0
        start, shape = ((tiles,), (THREADS,), stream, source), (length, tiles_in_row, number)
        count.prepared_async_call(*start, counts.gpudata, *shape)
        accumulate(CUMSUM, counts, out=sums, stream=stream)
        move.prepared_async_call(*start, target, source_order, target_order, sums.gpudata, *shape)
        source, source_order = target, target_order
