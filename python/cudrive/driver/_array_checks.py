"""Whether an array looks like what a kernel's pointer points to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cudrive.driver._array_views import view_of
from cudrive.driver._parameters import Element, Number

_VECTOR = re.compile(r"(u?(char|short|int|long|longlong)|float|double)[1-4](_\d+a)?")
_SILENCE = "If that is meant, pass its address."


def find_fault(targets: Sequence[Element | None], position: int, array: Any) -> str | None:
    """Say how `array` contradicts the parameter at `position`. A launch asks once for each kind."""
    view = view_of(array)
    if view is None:
        return None
    target, dtype = targets[position] if targets else None, view.dtype
    if target and not _suits(dtype, target):
        if dtype.names and target.size != dtype.itemsize:
            return (
                f"got an array whose records have {dtype.itemsize} bytes, where each "
                f"{target.type.name} has {target.size}. Check the fields of {dtype}, and whether "
                f"it needs align=True. {_SILENCE}"
            )
        wanted = _dtype_for(target)
        remedy = f"Convert it with astype({wanted!r}). " if wanted and not dtype.names else ""
        return f"got an array of {dtype}, whose bytes it would misread. {remedy}{_SILENCE}"
    if view.has_gaps:
        return (
            f"got a view with gaps: its shape is {view.shape}, and its strides are {view.strides}. "
            "The kernel sees only the first element's address. Pass a copy() of the view, or, if "
            "the kernel is told the strides, pass the address."
        )
    return None


def _suits(dtype: np.dtype[Any], target: Element) -> bool:
    is_char = target.size == 1 and "char" in target.type.name
    if not target.size or is_char or (dtype.itemsize == 1 and dtype.kind in "iu"):
        return True
    if not dtype.isnative:
        return False
    if dtype.names:
        return _records_suit(dtype, target)
    given = _number_of(dtype)
    if given is None:  # Bytes of no type, such as PyTorch's bfloat16.
        return target.size % dtype.itemsize == 0 or dtype.itemsize % target.size == 0
    if target.number is None:
        # No member is wider than its struct's alignment, but an integer may hold all of them.
        return given.size <= target.alignment or given == Number("I", target.size)
    is_packed = dtype.kind == "u" and dtype.itemsize == target.size > target.number.size
    return is_packed or _agree(given, _plain(target.number))


def _records_suit(dtype: np.dtype[Any], target: Element) -> bool:
    given = _numbers_in(dtype)
    if target.number is None:
        return dtype.itemsize == target.size
    wanted = _plain(target.number)
    if not any(number is None or _agree(number, wanted) for number in given):
        return False
    if target.size == wanted.size:
        return dtype.itemsize % target.size == 0
    smaller, larger = sorted([dtype.itemsize, target.size])
    is_vector = target.number.kind == "c" or _VECTOR.fullmatch(target.type.name)
    return smaller == larger or bool(is_vector and len(given) == 1 and larger % smaller == 0)


def _plain(number: Number) -> Number:
    """With no sign, and a complex number as a pair of reals."""
    if number.kind == "c":
        return Number("f", number.size // 2)
    return Number("I", number.size) if number.kind in "biumM" else number


def _number_of(dtype: np.dtype[Any]) -> Number | None:
    if dtype.name == "bfloat16":
        return Number("B", 2)
    return _plain(Number(dtype.kind, dtype.itemsize)) if dtype.kind in "biufcmM" else None


def _numbers_in(dtype: np.dtype[Any]) -> set[Number | None]:
    if not dtype.base.names:
        return {_number_of(dtype.base)}
    return {number for name in dtype.base.names for number in _numbers_in(dtype.base[name])}


def _agree(given: Number, wanted: Number) -> bool:
    # Floats of 16 bits or fewer often travel as integers, for want of a type on one side.
    is_bits = given.size == wanted.size <= 2 and "I" in (given.kind, wanted.kind)
    return given == wanted or is_bits


def _dtype_for(target: Element) -> str | None:
    if target.number is None:
        return None
    kind, size = target.number
    return "bfloat16" if kind == "B" else np.dtype(f"{kind.lower()}{size}").name
