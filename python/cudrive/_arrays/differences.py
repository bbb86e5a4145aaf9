"""The places where the two tables of rules part: the order of memory, and the warnings.

A program that imported `pycuda` and chose no table gets NumPy's results, and one warning for each
line on which PyCUDA's values would have been others.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cudrive.warnings import ArrayRulesWarning

from . import operations as ops
from . import reductions, rules
from .layout import Layout, Shape, dense_layout
from .operations import Operation
from .reductions import Reduction
from .rules import PYCUDA, SWITCH, Kinds
from .storage import Array
from .types import BOOL, DType, integer_range, kind_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Looks at an operation's operands and its result, once it has been launched.
Watch = Callable[[Sequence[Any], Array], None]

_ARITHMETIC = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.DIVIDE, ops.POWER, ops.MULTIPLY_ADD)
_warned: set[tuple[str, int]] = set()


class _Place(NamedTuple):
    """A line of the user's program."""

    file: str
    line: int
    module: str

    @classmethod
    def current(cls) -> _Place:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("cudrive."):
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__", ""))

    def warn(self, difference: str) -> None:
        if (self.file, self.line) not in _warned:
            message = (
                f"{difference}. cudrive gave NumPy's result. Set {SWITCH}=pycuda for PyCUDA's, "
                f"or {SWITCH}=numpy to keep this one without a warning."
            )
            warnings.warn_explicit(message, ArrayRulesWarning, self.file, self.line, self.module)
            _warned.add((self.file, self.line))


def _warn_here(difference: str, *ignored: Any) -> None:
    _Place.current().warn(difference)


# The order of memory


def crosses(layout: Layout, orders: str) -> bool:
    """Whether `layout` is contiguous, but in none of `orders`: "C", "F" or both."""
    own = orders_of(layout)
    return bool(own and orders) and not set(own) & set(orders)


def orders_of(array: Any) -> str:
    """The orders in which a layout, or an array with these `flags`, is contiguous."""
    return "C" * bool(array.c_contiguous) + "F" * bool(array.f_contiguous)


def follows_memory(verb: str) -> bool:
    """Whether the step `verb`, on which C and Fortran order disagree, is to follow memory."""
    if rules.active.warns:
        _warn_here(_by_memory(verb))
    return rules.active.follows_memory


def _by_memory(verb: str) -> str:
    return (
        f"In {verb}, PyCUDA takes the elements of C- and Fortran-ordered arrays as they lie in "
        "memory, and not by their indices"
    )


def as_counted(array: Array, shape: Shape, orders: str, verb: str) -> Array:
    """`array`, for a step that counts its elements in one of `orders` over `shape`.

    Where arrays follow memory, that is a view of the memory with this shape and order.
    """
    table = rules.active
    if not (table.follows_memory or table.warns) or not crosses(array._layout, orders):
        return array
    layout = dense_layout(shape, array.dtype, orders[0])
    return array._view(layout) if layout.size == array.size and follows_memory(verb) else array


def layouts_by_memory(
    operation: Operation, arrays: Sequence[Layout], out: Layout | None
) -> dict[Layout, Layout]:
    """For the operands that PyCUDA reads in another order than their own: that order's layout."""
    every = list(arrays) if out is None else [out, *arrays]
    shaped = [layout for layout in every if layout.shape]
    if operation is ops.COPY or len({layout.shape for layout in shaped}) != 1:
        return {}
    if not all(map(orders_of, shaped)):
        return {}
    is_relabelled = operation in PYCUDA.c_ordered and (
        operation is not ops.IMAG or shaped[0].dtype.kind == "c"
    )
    order = "C" if out is None and is_relabelled else shaped[0].order
    return {
        layout: dense_layout(layout.shape, layout.dtype, order)
        for layout in arrays
        if crosses(layout, order)
    }


# Warnings about operations


def watch_for(operation: Operation, kinds: Kinds, result: DType, is_crossed: bool) -> Watch | None:
    """What must be looked at to warn of this operation, if anything."""
    if is_crossed:
        return partial(_warn_here, _by_memory(operation.name))
    if operation in ops.COMPARISONS:
        return _mark_comparison
    if operation in _ARITHMETIC and all(kind == BOOL for kind in kinds.arrays):
        # A product of masks has the same values, and is still a mask.
        is_product = operation is ops.MULTIPLY and result == BOOL
        return _pass_on_mark if is_product else _watch_masks
    theirs = PYCUDA.operation(operation, kinds).types(kinds.all)[-1]
    if theirs.kind in "iu" and kind_of(result) == "f":
        return partial(_warn_here, f"In PyCUDA this {operation.name} cuts its result to {theirs}")
    if operation in (ops.MAXIMUM, ops.MINIMUM) and kind_of(result) == "f":
        return lambda _, out: _doubt_nan(out, operation.name)
    return None


def _mark_comparison(operands: Sequence[Any], result: Array) -> None:
    arrays = [each for each in operands if isinstance(each, Array)]
    result._is_comparison = any(each.dtype != BOOL or _is_comparison(each) for each in arrays)


def _is_comparison(operand: Any) -> bool:
    return any(
        getattr(each, "_is_comparison", False) for each in (operand, getattr(operand, "base", None))
    )


def _pass_on_mark(operands: Sequence[Any], result: Array) -> None:
    result._is_comparison = any(map(_is_comparison, operands))


def _watch_masks(operands: Sequence[Any], result: Array) -> None:
    if any(map(_is_comparison, operands)):
        _warn_here(
            "In PyCUDA a comparison gives 0 and 1 in its operands' dtype and not bool, so this "
            f"arithmetic on one would not have given {result.dtype}"
        )


# Warnings that depend on values. Looking at those would make the call wait for the device, so the
# result carries a check, which runs if it is copied to the host.


def _doubt(result: Array, differs: Callable[[NDArray[Any]], Any], difference: str) -> None:
    place = _Place.current()

    def check(host: NDArray[Any]) -> None:
        if rules.active.warns and differs(host):
            place.warn(difference)

    result._check_on_host = check


def _doubt_nan(result: Array, name: str) -> None:
    _doubt(result, lambda host: np.isnan(host).any(), f"PyCUDA's {name} skips NaN")


def watch_reduction(row: Reduction, array: Array, result: Array) -> None:
    """Arrange the warning for a reduction that was asked for no dtype."""
    dtype = array.dtype
    if row in (reductions.MIN, reductions.MAX) and kind_of(dtype) == "f":
        _doubt_nan(result, row.name)
    elif row is reductions.SUM and result.dtype != dtype and not _is_comparison(array):
        values = range(2) if dtype == BOOL else integer_range(dtype)
        _doubt(
            result,
            lambda host: ((host < values[0]) | (host > values[-1])).any(),
            f"PyCUDA's sum stays in {dtype}, which cannot hold this one",
        )
