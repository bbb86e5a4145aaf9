"""For rules under which C- and Fortran-ordered arrays are taken as they lie in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import operations as ops
from .layout import Layout, Shape, dense_layout
from .operations import Operation
from .rules import Rules
from .storage import Array, class_of


def crosses(layout: Layout, orders: str) -> bool:
    """Whether `layout` is contiguous, but in none of `orders`: "C", "F" or both."""
    own = orders_of(layout)
    return bool(own and orders) and not set(own) & set(orders)


def orders_of(array: Any) -> str:
    """The orders in which a layout, or an array with these `flags`, is contiguous."""
    return "C" * bool(array.c_contiguous) + "F" * bool(array.f_contiguous)


def as_counted(table: Rules, array: Array, shape: Shape, orders: str) -> Array:
    """`array`, for a step that counts its elements in one of `orders` over `shape`.

    Where arrays follow memory, that is a view of the memory with this shape and order.
    """
    if not table.follows_memory or not crosses(array._layout, orders):
        return array
    layout = dense_layout(shape, array.dtype, orders[0])
    return array._view(layout) if layout.size == array.size else array


def layouts_by_memory(
    table: Rules, operation: Operation, arrays: Sequence[Layout], out: Layout | None
) -> dict[Layout, Layout]:
    """For the operands that are read in another order than their own: that order's layout."""
    every = list(arrays) if out is None else [out, *arrays]
    shaped = [layout for layout in every if layout.shape]
    if operation is ops.COPY or len({layout.shape for layout in shaped}) != 1:
        return {}
    if not all(map(orders_of, shaped)):
        return {}
    is_relabelled = operation in table.c_ordered and (
        operation is not ops.IMAG or shaped[0].dtype.kind == "c"
    )
    order = "C" if out is None and is_relabelled else shaped[0].order
    return {
        layout: dense_layout(layout.shape, layout.dtype, order)
        for layout in arrays
        if crosses(layout, order)
    }


def beside(array: Array, other: Any) -> Array:
    """`array`, for a copy to or from the device or host array `other`."""
    table = class_of(array, other)._rules
    if not table.follows_memory:
        return array
    return as_counted(table, array, other.shape, orders_of(other.flags))
