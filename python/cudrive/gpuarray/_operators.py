"""Python's operators, made from the rows of _operations.py."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from cudrive._core import context_cache

from . import _array, _map
from ._map_plan import PLANS
from ._operations import EQUAL, LESS, POWER, Operation
from ._promotion import HOST_OPERANDS, common_dtype, integer_range, scalar_kind

if TYPE_CHECKING:
    from ._array import GPUArray

Binary: TypeAlias = Callable[["GPUArray", Any], "GPUArray"]

_new_object = object.__new__


def unary(operation: Operation) -> Callable[[GPUArray], GPUArray]:
    """The method for `-self` and its like."""
    return lambda self: _map.apply(operation, self)


def forward(operation: Operation) -> Binary:
    """The method for `self + other` and its like."""

    def method(self: GPUArray, other: Any) -> GPUArray:
        # A small array's speed is decided here, so this repeats, with no calls of its own, what
        # `apply` does for two contiguous arrays whose plan it has already made.
        cls = type(self)
        if cls is type(other) is _array.GPUArray:
            try:
                plan = context_cache()[PLANS][operation, None, self._layout, other._layout]
            except KeyError:
                plan = None
            if plan is not None and plan.short is not None:
                launch, grid, block, layout, nbytes, size = plan.short
                out: GPUArray = _new_object(cls)
                out._layout = layout
                out.allocator = allocator = self.allocator
                out.gpudata = data = allocator(nbytes)
                launch(grid, block, None, data, self.gpudata, other.gpudata, size)
                return out
        return _binary(operation, self, other)

    return method


def reflected(operation: Operation) -> Binary:
    """The method for `other + self` and its like."""
    return lambda self, other: _binary(operation, other, self)


def in_place(operation: Operation) -> Binary:
    """The method for `self += other` and its like."""
    return lambda self, other: _binary(operation, self, other, out=self)


def arithmetic(operation: Operation) -> tuple[Binary, Binary, Binary]:
    """The forward, reflected and in-place methods of one operator."""
    first = _power if operation is POWER else forward(operation)
    return first, reflected(operation), in_place(operation)


def comparison(operation: Operation) -> Binary:
    """The method for `self < other` and its like."""
    compare = forward(operation)

    def method(self: GPUArray, other: Any) -> GPUArray:
        # An integer that the dtype cannot hold is above, or below, all its values.
        if (
            type(other) is int
            and self.dtype.kind in "iu"
            and other not in integer_range(self.dtype)
        ):
            other = math.inf if other > 0 else -math.inf
        return compare(self, other)

    return method


def contains(self: GPUArray, value: Any) -> bool:
    """The method for `value in self`."""
    matches = comparison(EQUAL)(self, value)
    return matches is not NotImplemented and bool(matches.any())


def _power(self: GPUArray, other: Any) -> GPUArray:
    """Powers take no short cut, because their exponents need checking."""
    return _binary(POWER, self, other)


def _binary(operation: Operation, left: Any, right: Any, out: GPUArray | None = None) -> GPUArray:
    for operand in (left, right):
        if not isinstance(operand, _array.GPUArray) and not isinstance(operand, HOST_OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
    if operation is POWER:
        _refuse_negative_integer_power(left, right)
    return _map.apply(operation, left, right, out=out)


def _refuse_negative_integer_power(base: Any, exponent: Any) -> None:
    kinds = [
        each.dtype if isinstance(each, _array.GPUArray) else scalar_kind(each)
        for each in (base, exponent)
    ]
    if common_dtype(kinds).kind != "i":
        return
    if isinstance(exponent, _array.GPUArray):
        is_negative = exponent.dtype.kind == "i" and bool(_map.apply(LESS, exponent, 0).any())
    else:
        is_negative = exponent < 0
    if is_negative:
        raise ValueError("integers to negative integer powers are not allowed")
