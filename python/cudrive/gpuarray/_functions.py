"""The element-wise functions of `gpuarray`. All of them broadcast, and take scalars."""

from __future__ import annotations

from typing import Any

from . import _operations as ops
from ._array import Allocator, GPUArray
from ._map import apply


def maximum(a: Any, b: Any, out: GPUArray | None = None, stream: Any = None) -> GPUArray:
    """Return the greater of each pair of elements, or NaN if either is."""
    return apply(ops.MAXIMUM, a, b, out=out, stream=stream)


def minimum(a: Any, b: Any, out: GPUArray | None = None, stream: Any = None) -> GPUArray:
    """Return the lesser of each pair of elements, or NaN if either is."""
    return apply(ops.MINIMUM, a, b, out=out, stream=stream)


def where(
    criterion: Any, then_: Any, else_: Any, out: GPUArray | None = None, stream: Any = None
) -> GPUArray:
    """Return `then_` where `criterion` is not zero, and `else_` elsewhere."""
    return apply(ops.WHERE, criterion, then_, else_, out=out, stream=stream)


def if_positive(
    criterion: Any, then_: Any, else_: Any, out: GPUArray | None = None, stream: Any = None
) -> GPUArray:
    """Return `then_` where `criterion` is above zero, and `else_` elsewhere."""
    return apply(ops.IF_POSITIVE, criterion, then_, else_, out=out, stream=stream)


def logical_and(
    x1: Any, x2: Any, /, out: GPUArray | None = None, *, allocator: Allocator | None = None
) -> GPUArray:
    """Return true where both operands are not zero."""
    return apply(ops.LOGICAL_AND, x1, x2, out=out, allocator=allocator)


def logical_or(
    x1: Any, x2: Any, /, out: GPUArray | None = None, *, allocator: Allocator | None = None
) -> GPUArray:
    """Return true where either operand is not zero."""
    return apply(ops.LOGICAL_OR, x1, x2, out=out, allocator=allocator)


def logical_not(
    x: Any, /, out: GPUArray | None = None, *, allocator: Allocator | None = None
) -> GPUArray:
    """Return true where the operand is zero."""
    return apply(ops.LOGICAL_NOT, x, out=out, allocator=allocator)
