"""The class `pycuda.gpuarray.GPUArray`."""

from __future__ import annotations

import functools
from abc import ABCMeta
from collections.abc import Callable
from typing import Any, ParamSpec

from cudrive import gpuarray
from cudrive._arrays.export import array_interface
from cudrive._arrays.storage import under

from .arithmetic import ArithmeticIntoOutput
from .rules import PYCUDA

Parameters = ParamSpec("Parameters")


class _AnyGPUArray(ABCMeta):
    """Lets code that was written for PyCUDA recognise cudrive's arrays too.

    It derives from `ABCMeta` so that a subclass can also have an abstract base.
    """

    def __instancecheck__(cls, instance: Any) -> bool:
        return type.__instancecheck__(gpuarray.GPUArray if cls is GPUArray else cls, instance)


class GPUArray(gpuarray.GPUArray, ArithmeticIntoOutput, metaclass=_AnyGPUArray):
    """An array in device memory that gives PyCUDA's answers, as does all that is made from it."""

    __module__ = "pycuda.gpuarray"  # The name that pickles store.
    _rules = PYCUDA

    def __pos__(self) -> GPUArray:
        return self

    def ravel(self, order: str = "C") -> gpuarray.GPUArray:
        """Return the elements as one axis, in the order in which they lie in memory."""
        return self if self.ndim == 1 and self._layout.c_contiguous else super().ravel(order)

    def __repr__(self) -> str:
        return repr(self.get())

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        fields = array_interface(self)
        if self.dtype.fields is None:
            del fields["descr"]
        return fields | {"strides": self.strides}


GPUArray._plain = GPUArray


def for_pycuda(
    make: Callable[Parameters, gpuarray.GPUArray], module: str
) -> Callable[Parameters, gpuarray.GPUArray]:
    """The function of `module` that gives the array that `make` makes PyCUDA's rules."""

    @functools.wraps(make)
    def function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> gpuarray.GPUArray:
        return under(GPUArray, make(*args, **kwargs))

    function.__module__ = module
    return function
