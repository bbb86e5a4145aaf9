"""The methods of `GPUArray` behind `copy` and `pickle`."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from cudrive._arrays.storage import Array
from cudrive._arrays.transfer import copied, uploaded

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The attributes that tie an array to its memory. Any others are a subclass's or the user's.
_MEMORY = frozenset({"_layout", "_read_only", "allocator", "base", "gpudata"})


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


def get_state(self: Array) -> tuple[NDArray[Any], dict[str, Any]]:
    """A pickle holds the elements, since an address means nothing to another process."""
    return self.get(), _other_attributes(self)


def set_state(self: Array, state: tuple[NDArray[Any], dict[str, Any]]) -> None:
    """Put a pickle's elements in the current context."""
    host, attributes = state
    vars(self).update(attributes, **vars(uploaded(host)))


def _other_attributes(array: Array) -> dict[str, Any]:
    return {name: value for name, value in vars(array).items() if name not in _MEMORY}
