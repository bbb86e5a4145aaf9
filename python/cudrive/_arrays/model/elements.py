"""The single elements that indexing has handed out, and that a program still holds.

NumPy's `a[i]` is a scalar, which keeps its value when `a` is overwritten. Ours is a view, so that a
kernel can be given it and taking it costs no copy. It therefore gets its copy late: just before an
array operation writes to its memory. That is what makes `a[0], a[1] = a[1], a[0]` a swap.
"""

from __future__ import annotations

import threading
from bisect import bisect_left, insort
from functools import cache
from typing import Any
from weakref import getweakrefs, ref

from cudrive import driver
from cudrive._core import copy_array, is_capturing, peek_address

from .layout import Layout
from .storage import Array, new_result
from .streams import can_wait
from .types import DType

_WIDEST_NUMBER = 16


class _Held(ref[Array]):
    __slots__ = ("is_from_capture", "place")
    place: tuple[int, int]
    is_from_capture: bool


#: The address and the identity of each element's reference, in order.
held: list[tuple[int, int]] = []
_references: dict[int, _Held] = {}
# The garbage collector may run inside the lock, so it only notes here what is to be forgotten.
_dropped: list[_Held] = []
_lock = threading.RLock()


def hold(element: Array) -> None:
    """Remember a 0-d view that an index of integers gave."""
    element._is_element = True
    reference = _Held(element, _dropped.append)
    reference.place = (peek_address(element.gpudata), id(reference))
    reference.is_from_capture = is_capturing()
    with _lock:
        _forget_dropped()
        _references[id(reference)] = reference
        insort(held, reference.place)


def held_within(array: Array) -> list[Array]:
    """The elements that may share memory with `array`, other than that array itself."""
    layout, address = array._layout, peek_address(array.gpudata)
    start, end = address + layout.start, address + layout.end
    with _lock:
        _forget_dropped()
        near = held[bisect_left(held, (start - _WIDEST_NUMBER,)) : bisect_left(held, (end,))]
        found = [(first, _references[identity]()) for first, identity in near]
    return [
        element
        for first, element in found
        if element is not None and element is not array and start < first + element._layout.nbytes
    ]


def save_before_write(array: Array, stream: Any) -> None:
    """Give the elements within `array` memory of their own. A write to one would then be lost."""
    for element in held_within(array):
        if element._rules.elements_keep_values:
            references = [each for each in getweakrefs(element) if type(each) is _Held]
            # A graph must not copy again, at each launch, an element that is older than it is.
            is_in_step = can_wait(stream) or any(each.is_from_capture for each in references)
            copying = stream if is_in_step else driver.Stream(driver.stream_flags.NON_BLOCKING)
            saved = new_result(element._layout, None, copying)
            copy_array(saved.gpudata, element.gpudata, saved._layout.nbytes, copying)
            element.gpudata, element.base, element._read_only = saved.gpudata, None, True
            element._layout = _layout_once_saved(element._layout.dtype)
            _dropped.extend(references)


@cache
def _layout_once_saved(dtype: DType) -> Layout:
    """Not the shared layout, which a launch may have approved: it must look again, and refuse."""
    return Layout((), (), dtype)


def _forget_dropped() -> None:
    while _dropped:
        reference = _dropped.pop()
        if _references.pop(id(reference), None) is not None:
            del held[bisect_left(held, reference.place)]
