"""The methods of `GPUArray` that compute, other than operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive import driver

from . import _map, _transfer, _views
from . import _operations as ops
from ._layout import layout_of

if TYPE_CHECKING:
    from ._array import GPUArray


def mul_add(
    self: GPUArray,
    selffac: Any,
    other: GPUArray,
    otherfac: Any,
    add_timer: Callable[[int, Callable[[], float]], object] | None = None,
    stream: Any = None,
    out: GPUArray | None = None,
) -> GPUArray:
    """Return `selffac * self + otherfac * other`, computed in one pass.

    Both factors take the arrays' precision, even if they are NumPy scalars.
    `add_timer` is called with the number of operations and a function that waits for the
    kernel and returns its duration in seconds.
    """
    first, second = (f.item() if isinstance(f, np.generic) else f for f in (selffac, otherfac))
    operands = (self, first, other, second)
    if add_timer is None:
        return _map.apply(ops.MULTIPLY_ADD, *operands, out=out, stream=stream)
    start, end = driver.Event(), driver.Event()
    start.record(stream)
    result = _map.apply(ops.MULTIPLY_ADD, *operands, out=out, stream=stream)
    end.record(stream)

    def seconds() -> float:
        end.synchronize()
        return end.time_since(start) / 1000

    add_timer(3 * result.size, seconds)
    return result


def reverse(self: GPUArray, stream: Any = None) -> GPUArray:
    """Return a copy with the elements in the opposite order, along every axis."""
    result = self._new_like_me()
    backwards = _views.indexed(self._layout, (slice(None, None, -1),) * self.ndim)
    _transfer.assign(result, self._view(*backwards), stream)
    return result


def real(self: GPUArray) -> GPUArray:
    """The real parts as a new array, or this array if it is not complex. It can be assigned to."""
    return _map.apply(ops.REAL, self) if self.dtype.kind == "c" else self


def imag(self: GPUArray) -> GPUArray:
    """The imaginary parts as a new array. It can be assigned to."""
    return _map.apply(ops.IMAG, self) if self.dtype.kind == "c" else self._new_like_me().fill(0)


def set_real(self: GPUArray, value: Any) -> None:
    """Overwrite the real parts."""
    _transfer.assign(_part(self, 0) if self.dtype.kind == "c" else self, value)


def set_imag(self: GPUArray, value: Any) -> None:
    """Overwrite the imaginary parts."""
    if self.dtype.kind != "c":
        raise TypeError(f"an array of {self.dtype} has no imaginary part to set")
    _transfer.assign(_part(self, 1), value)


def _part(array: GPUArray, place: int) -> GPUArray:
    dtype = np.dtype(f"{array.dtype.byteorder}f{array.itemsize // 2}")
    return array._view(layout_of(array.shape, array.strides, dtype), place * dtype.itemsize)


def conj(self: GPUArray, out: GPUArray | None = None) -> GPUArray:
    """Return the complex conjugate, which for a real array is the array itself."""
    if self.dtype.kind == "c":
        return _map.apply(ops.CONJUGATE, self, out=out)
    return self if out is None else out.fill(self)


def reduction(name: str) -> Callable[..., GPUArray]:
    """The method for `gpuarray.sum` and its like, whose module needs the finished class."""

    def method(self: GPUArray, *args: Any, out: None = None, **kwargs: Any) -> GPUArray:
        from . import _reductions

        # `numpy.sum(array)` calls this with out=None.
        if out is not None:
            raise TypeError(f"{name} of a GPUArray takes no `out`; assign its result")
        # NumPy's methods begin with the axis, which is neither a dtype nor a stream.
        if args and isinstance(args[0], int | np.integer | tuple) and "axis" not in kwargs:
            kwargs["axis"], *rest = args
            args = tuple(rest)
        result: GPUArray = getattr(_reductions, name)(self, *args, **kwargs)
        return result

    method.__name__ = name
    method.__doc__ = (
        f"The same as `gpuarray.{name}` of this array, which may also begin with an axis."
    )
    return method
