"""What NumPy's functions do with a `GPUArray`: they work on the device, or they raise.

Left to itself, NumPy would compute on a host copy, and writes to the result would be lost.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive._arrays.model.layout import as_axes
from cudrive._arrays.model.storage import Array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

#: NumPy's own code for these only reads attributes, calls methods and indexes.
_THROUGH_METHODS = (
    *("all", "amax", "amin", "any", "argmax", "argmin", "clip", "cumprod", "cumsum", "max"),
    *("mean", "min", "nonzero", "prod", "std", "sum", "var"),
    *("array_split", "dsplit", "flip", "hsplit", "imag", "moveaxis", "real", "reshape"),
    *("rollaxis", "split", "squeeze", "swapaxes", "transpose", "vsplit"),
    *("common_type", "iscomplexobj", "isrealobj", "ndim", "result_type", "shape", "size"),
)
#: Calling one of these asks for a copy on the host.
_SAVING = ("save", "savetxt", "savez", "savez_compressed")


def _as_numpy_would(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return np.empty(0).__array_function__(function, (), args, kwargs)


def _on_host_copies(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    def fetched(value: Any) -> Any:
        return value.get() if isinstance(value, Array) else value

    return function(*map(fetched, args), **{name: fetched(each) for name, each in kwargs.items()})


def _expand_dims(a: Array, axis: Any) -> Array:
    added = tuple(axis) if isinstance(axis, tuple | list) else (axis,)
    ndim = a.ndim + len(added)
    places = as_axes(added, ndim)
    return a[tuple(None if place in places else slice(None) for place in range(ndim))]


#: For each of NumPy's functions that takes a `GPUArray`, what runs. It has NumPy's parameters.
_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{getattr(np, name): partial(_as_numpy_would, getattr(np, name)) for name in _THROUGH_METHODS},
    **{getattr(np, name): partial(_on_host_copies, getattr(np, name)) for name in _SAVING},
    np.expand_dims: _expand_dims,
    np.ravel: lambda a, order="C": a.ravel(order),
}


def dispatch(self: Array, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
    """The method `__array_function__`."""
    if (implementation := _FUNCTIONS.get(function)) is not None:
        return implementation(*args, **kwargs)
    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return NotImplemented  # Another library's array may know what to do.
    name = function.__name__
    is_ours = function.__module__ == "numpy" and name in sys.modules["cudrive.gpuarray"].__all__
    ours = f"Use gpuarray.{name}, or copy" if is_ours else "Copy"
    raise TypeError(
        f"{function.__module__}.{name} does not take a GPUArray. {ours} the array to the host with "
        "get(), and any changes back with set()."
    )


def to_numpy(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    """A copy on the host, for `numpy.asarray`. It is read-only unless a copy was asked for."""
    if copy is False:
        raise ValueError("device memory cannot become a NumPy array without a copy")
    # Some of NumPy's functions, such as as_strided, convert an array without asking `dispatch`.
    caller = sys._getframe().f_back
    module = caller.f_globals.get("__name__", "") if caller else ""
    if module.startswith("numpy.") and not module.startswith("numpy.testing"):
        raise TypeError(
            "this NumPy function, with these arguments, would work on a copy of the GPUArray on "
            "the host. If that is what you want, pass it the result of get()."
        )
    host = np.asarray(self.get(), dtype)
    # A caller that has asked for no copy, such as nditer, may expect its writes to reach the array.
    host.flags.writeable = bool(copy) or host.dtype != self.dtype
    return host


def get_data(self: Array) -> Any:
    """Left to subclasses. NumPy's `data` is a buffer, which device memory cannot be."""
    try:
        return vars(self)["data"]
    except KeyError:
        raise AttributeError("a GPUArray has no buffer `data`; its memory is `gpudata`") from None


def set_data(self: Array, value: Any) -> None:
    """Refuse what looks like a write to the elements, and would only set an attribute."""
    if type(self) is Array._plain:
        raise AttributeError("assigning to `data` would not change the array; use set or fill")
    vars(self)["data"] = value
