"""The methods of `GPUArray` behind `copy` and `pickle`."""

from __future__ import annotations

import copy
import threading
from typing import TYPE_CHECKING, Any

from cudrive import _core
from cudrive._arrays.algorithms.transfer import copied, host_layout, uploaded
from cudrive._arrays.interop.home import at_home
from cudrive._arrays.model.layout import layout_like
from cudrive._arrays.model.storage import Array

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The attributes that tie an array to its memory. Any others are a subclass's or the user's.
_MEMORY = frozenset(
    {
        "_is_copied_part",
        "_is_element",
        "_last_row",
        "_layout",
        "_named_streams",
        "_read_only",
        "allocator",
        "base",
        "gpudata",
    }
)


def shallow_copy(self: Array) -> Array:
    """An array of the same class with its own elements, as `copy.copy` gives in NumPy."""
    twin = object.__new__(type(self))
    vars(twin).update(_other_attributes(self), **vars(copied(self, "K", None)))
    return twin


def deep_copy(self: Array, memo: dict[int, Any]) -> Array:
    """`shallow_copy`, with copies of any added attributes too."""
    twin = memo[id(self)] = shallow_copy(self)
    vars(twin).update(copy.deepcopy(_other_attributes(self), memo))
    return twin


class _Arrival:
    """The `gpudata` of an array that was unpickled in a thread with no context.

    `multiprocessing` does that. The elements go to the context that is current at their first use.
    """

    def __init__(self, host: NDArray[Any]) -> None:
        self._host: NDArray[Any] | None = host
        self._layout = layout_like(host_layout(host), host.dtype)
        self._lock = threading.Lock()

    def _arrive(self) -> Any:
        with self._lock:
            if self._host is not None:
                array = uploaded(self._host)
                self._allocation, self._host = array.gpudata, None
        return self._allocation

    def __int__(self) -> int:
        return int(self._arrive())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._arrive(), name)


def get_state(self: Array) -> tuple[NDArray[Any], dict[str, Any]]:
    """A pickle holds the elements, since an address means nothing to another process."""
    host = self.gpudata._host if isinstance(self.gpudata, _Arrival) else None
    if host is not None and self._layout is self.gpudata._layout:
        return host, _other_attributes(self)
    with at_home(self) as stream:
        # `multiprocessing` pickles in a thread of its own, which cannot know the sender's stream.
        if stream is not None and not _core.is_capturing():
            _core.synchronize()
        return self.get(stream=stream), _other_attributes(self)


def set_state(self: Array, state: tuple[NDArray[Any], dict[str, Any]]) -> None:
    """Put a pickle's elements in the current context, or in the one that first uses them."""
    host, attributes = state
    if _core.driver_is_loaded() and _core.current_context() is not None:
        vars(self).update(attributes, **vars(uploaded(host)))
        return
    # A copy, in case an out-of-band buffer of the pickle is used again.
    memory = _Arrival(host if host.flags.owndata else host.copy("K"))
    vars(self).update(
        attributes, _layout=memory._layout, allocator=_core.cached_alloc, gpudata=memory
    )


def _other_attributes(array: Array) -> dict[str, Any]:
    return {name: value for name, value in vars(array).items() if name not in _MEMORY}
