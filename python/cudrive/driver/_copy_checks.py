"""Whether a copy keeps to the elements of the arrays that it is given, and to their meaning."""

from __future__ import annotations

from typing import Any

import numpy as np

from cudrive import _core
from cudrive._checks import (
    ArrayView,
    Span,
    element_of,
    require_elements,
    require_within,
    suits,
    view_of,
)

#: Memory that has no elements to check.
BARE_ADDRESS = (int, _core.DeviceAllocation, np.integer)


def check_copy(dest: Any, src: Any, size: int) -> None:
    """For a copy of `size` bytes in a row, or with no `src` a fill. The extension calls this."""
    target, source = checked_view(dest, Span(size), "dest"), checked_view(src, Span(size), "src")
    require_same_elements(dest, target, src, source)


def checked_view(memory: Any, span: Span | None, name: str) -> ArrayView | None:
    """If `memory` is an array, describe it, and raise unless `span` keeps to its elements."""
    if memory is None or isinstance(memory, (*BARE_ADDRESS, _core.Array)):
        return None
    view = view_of(memory, name)
    if view and span:
        require_within(view, span, name)
    return view


def require_same_elements(
    dest: Any, target: ArrayView | None, src: Any, source: ArrayView | None
) -> None:
    """Raise if both sides of a copy have a type, and the two contradict one another."""
    if target and source and target.shape == source.shape and target.order != source.order:
        raise ValueError(
            f"dest is in {target.order} order and src in {source.order} order, so a copy of their "
            "bytes would move elements to other indices. Give both one order, or use the get() "
            "and set() of a GPUArray."
        )
    # A CUDA array has a `_texel`, and no view.
    for array, view, other in ((dest, source, src), (src, target, dest)):
        if texel := getattr(array, "_texel", None):
            other_texel = getattr(other, "_texel", None)
            if view:
                texel.require_same(view.dtype, len(view.shape), "The CUDA array")
            elif other_texel:
                texel.require_same(other_texel.dtype, 2, "The CUDA array")
            return
    if not target or not source or target.dtype == source.dtype:
        return
    if not suits(target.dtype, len(target.shape), element_of(source.dtype)):
        subject = f"dest, an array of {target.dtype},"
        require_elements(source.dtype, len(source.shape), element_of(target.dtype), subject)
