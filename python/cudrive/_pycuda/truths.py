"""PyCUDA's comparisons give 0 and 1, which in an index must not pass for positions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cudrive._arrays.algorithms.operands import is_marked
from cudrive._arrays.model.streams import can_wait
from cudrive.gpuarray import GPUArray, asarray

Binary = Callable[[Any, Any], Any]


def comparison(name: str) -> Binary:
    """cudrive's method of that name, which now marks its result as holding truth values."""
    return _marking(getattr(GPUArray, name))


def _marking(method: Binary) -> Binary:
    def marking(self: Any, other: Any) -> Any:
        result = method(self, other)
        if result is not NotImplemented:
            result._holds_truths = True
        return result

    return marking


def connective(name: str, on_floats: Binary) -> Binary:
    """`&` or `|`, which on the results of two comparisons takes floats too, and keeps the mark."""
    bitwise = getattr(GPUArray, name)

    def method(self: Any, other: Any) -> Any:
        if not all(is_marked(each, "_holds_truths") for each in (self, other)):
            return bitwise(self, other)
        are_integers = self.dtype.kind in "biu" and other.dtype.kind in "biu"
        return _marking(bitwise if are_integers else on_floats)(self, other)

    return method


def mask_or_positions(self: Any, fits_as_mask: bool) -> GPUArray:
    """What an index means. Where that cannot be told, it is refused."""
    holds_truths = is_marked(self, "_holds_truths")
    # A comparison of the wrong shape is still a mask, and must fail as one.
    if not (fits_as_mask or holds_truths):
        return self  # type: ignore[no-any-return]
    numbers = asarray(self)  # With NumPy's rules.
    if numbers.dtype.kind == "b":
        return numbers
    if not (numbers.size and numbers.ndim):
        is_mask, is_doubtful = holds_truths, False
    elif not can_wait(None):
        is_mask, is_doubtful = holds_truths, True
    elif numbers.dtype.kind in "iu":
        extremes = {numbers.min().item(), numbers.max().item()}
        is_mask = holds_truths and extremes <= {0, 1}
        inverted = set((~np.array([0, 1], numbers.dtype)).tolist())
        is_doubtful = extremes <= {0, 1} or extremes <= inverted
    else:  # These are never positions.
        is_mask = is_doubtful = bool(((numbers == 0) | (numbers == 1)).all())
    if is_mask:
        return numbers != 0
    if is_doubtful:
        raise IndexError(
            "this index could be a mask or a list of positions, because under PyCUDA's rules a "
            "comparison gives the numbers 0 and 1. For a mask, write index != 0, and in place of "
            "~mask, mask == 0. For positions, write cudrive.gpuarray.asarray(index)."
        )
    return self  # type: ignore[no-any-return]
