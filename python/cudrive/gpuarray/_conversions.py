"""The methods of `GPUArray` behind Python's conversions, `copy` and `pickle`."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from . import _array, _transfer

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from ._array import GPUArray

Number = TypeVar("Number")

#: The attributes that tie an array to its memory. Any others are a subclass's or the user's.
_MEMORY = frozenset({"_layout", "_read_only", "allocator", "base", "gpudata"})


def item(self: GPUArray) -> Any:
    """Return the only element as a Python scalar."""
    if self.size != 1:
        raise ValueError(f"an array of {self.size} elements is not one scalar")
    return self.get().item()


def truth(self: GPUArray) -> bool:
    """Whether the only element is true."""
    if self.size != 1:
        raise ValueError(
            f"the truth value of an array of {self.size} elements is ambiguous; use any or all"
        )
    return bool(self.get())


def to_number(kind: Callable[[Any], Number]) -> Callable[[GPUArray], Number]:
    """The method for `float(self)` and its like."""

    def method(self: GPUArray) -> Number:
        if self.size != 1:
            raise TypeError(f"an array of {self.size} elements is not one scalar")
        return kind(self.item())

    return method


def to_numpy(
    self: GPUArray, dtype: DTypeLike | None = None, copy: bool | None = None
) -> NDArray[Any]:
    """A copy on the host, for `numpy.asarray`."""
    if copy is False:
        raise ValueError("device memory cannot become a NumPy array without a copy")
    return np.asarray(self.get(), dtype)


def shallow_copy(self: GPUArray) -> GPUArray:
    """An array of the same class with its own elements, as `copy.copy` gives in NumPy."""
    twin = object.__new__(type(self))
    vars(twin).update(_other_attributes(self), **vars(_array.GPUArray.copy(self, "K")))
    return twin


def deep_copy(self: GPUArray, memo: dict[int, Any]) -> GPUArray:
    """`shallow_copy`, with copies of any added attributes too."""
    twin = memo[id(self)] = shallow_copy(self)
    vars(twin).update(copy.deepcopy(_other_attributes(self), memo))
    return twin


def get_state(self: GPUArray) -> tuple[NDArray[Any], dict[str, Any]]:
    """A pickle holds the elements, since an address means nothing to another process."""
    return self.get(), _other_attributes(self)


def set_state(self: GPUArray, state: tuple[NDArray[Any], dict[str, Any]]) -> None:
    """Put a pickle's elements in the current context."""
    host, attributes = state
    vars(self).update(attributes, **vars(_transfer.uploaded(host)))


def _other_attributes(array: GPUArray) -> dict[str, Any]:
    return {name: value for name, value in vars(array).items() if name not in _MEMORY}
