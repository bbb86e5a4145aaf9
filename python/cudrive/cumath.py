"""Mathematical functions of each element of a `GPUArray`, with NumPy's result types."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from cudrive._arrays.algorithms.map import apply
from cudrive._arrays.algorithms.operands import is_on_device
from cudrive._arrays.model import operations as ops
from cudrive.gpuarray import GPUArray

__all__ = [
    "acos",
    "asin",
    "atan",
    "ceil",
    "cos",
    "cosh",
    "exp",
    "fabs",
    "floor",
    "fmod",
    "frexp",
    "ldexp",
    "log",
    "log10",
    "modf",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


class _Unary(Protocol):
    def __call__(
        self,
        array: GPUArray,
        stream_or_out: Any = None,
        *,
        out: GPUArray | None = None,
        stream: Any = None,
    ) -> GPUArray: ...


def _unary(name: str, operation: ops.Operation, meaning: str) -> _Unary:
    def function(
        array: GPUArray,
        stream_or_out: Any = None,
        *,
        out: GPUArray | None = None,
        stream: Any = None,
    ) -> GPUArray:
        if stream_or_out is not None:
            is_output = is_on_device(stream_or_out)
            if (out if is_output else stream) is not None:
                raise TypeError(f"{name}() got {'out' if is_output else 'stream'} twice")
            out, stream = (stream_or_out, stream) if is_output else (out, stream_or_out)
        return apply(operation, array, out=out, stream=stream)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Return the {meaning} of each element, in `out` if it is given."
    return function


def _library_function(name: str, ufunc: np.ufunc, meaning: str) -> _Unary:
    return _unary(name, ops.numpy_operation(ufunc, f"{name}(a)"), meaning)


acos = _library_function("acos", np.arccos, "inverse cosine")
asin = _library_function("asin", np.arcsin, "inverse sine")
atan = _library_function("atan", np.arctan, "inverse tangent")
cos = _library_function("cos", np.cos, "cosine")
cosh = _library_function("cosh", np.cosh, "hyperbolic cosine")
exp = _library_function("exp", np.exp, "exponential")
fabs = _library_function("fabs", np.fabs, "absolute value")
log = _library_function("log", np.log, "natural logarithm")
log10 = _library_function("log10", np.log10, "base-10 logarithm")
sin = _library_function("sin", np.sin, "sine")
sinh = _library_function("sinh", np.sinh, "hyperbolic sine")
sqrt = _library_function("sqrt", np.sqrt, "square root")
tan = _library_function("tan", np.tan, "tangent")
tanh = _library_function("tanh", np.tanh, "hyperbolic tangent")
ceil = _unary("ceil", ops.CEIL, "ceiling")
floor = _unary("floor", ops.FLOOR, "floor")


def fmod(arg: Any, mod: Any, stream: Any = None) -> GPUArray:
    """Return the remainder of `arg / mod`, with the sign of `arg`."""
    return apply(ops.FMOD, arg, mod, stream=stream)


def frexp(arg: GPUArray, stream: Any = None) -> tuple[GPUArray, GPUArray]:
    """Return `(significand, exponent)` such that `arg == significand * 2**exponent`."""
    return apply(ops.SIGNIFICAND, arg, stream=stream), apply(ops.EXPONENT, arg, stream=stream)


def ldexp(significand: Any, exponent: Any, stream: Any = None) -> GPUArray:
    """Return `significand * 2**exponent`. A floating-point exponent is truncated."""
    return apply(ops.LDEXP, significand, exponent, stream=stream)


def modf(arg: GPUArray, stream: Any = None) -> tuple[GPUArray, GPUArray]:
    """Return the fractional and the whole parts, both with the sign of `arg`."""
    return apply(ops.FRACTION, arg, stream=stream), apply(ops.WHOLE_PART, arg, stream=stream)
