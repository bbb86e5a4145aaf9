"""NumPy 2's rules for result types and scalars, whichever NumPy is installed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from ._layout import DType

#: An operand's dtype, or for a Python scalar, which yields to arrays, `int`, `float` or `complex`.
Kind: TypeAlias = "np.dtype[Any] | type"
#: From the kinds of the operands to the dtypes they are computed in, followed by the result's.
TypeRule: TypeAlias = Callable[[Sequence[Kind]], Sequence[DType]]

BOOL = np.dtype(np.bool_)
#: What NumPy takes as an operand. Operators refuse the arrays and sequences themselves, because
#: Python would answer `array == [1, 2]` with False.
HOST_OPERANDS = (int, float, complex, np.generic, np.ndarray, list, tuple)

_DEFAULTS: dict[type, DType] = {
    int: np.dtype(np.int64),
    float: np.dtype(np.float64),
    complex: np.dtype(np.complex128),
}
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def scalar_kind(value: Any) -> Kind:
    """The kind of a host scalar. Anything else raises TypeError."""
    if type(value) in _DEFAULTS:
        return type(value)
    if isinstance(value, np.generic):
        return value.dtype
    if isinstance(value, HOST_OPERANDS):
        if not isinstance(value, list | tuple) and (host := np.asarray(value)).ndim == 0:
            return host.dtype
        raise TypeError("a host array cannot be an operand on the GPU; send it there with to_gpu")
    raise TypeError(f"an operand must be a GPUArray or a scalar, not {type(value).__name__}")


def common_dtype(kinds: Sequence[Kind]) -> DType:
    """NumPy 2's `result_type`."""
    strong = [kind for kind in kinds if isinstance(kind, np.dtype)]
    # result_type would drop a lone dtype's padding and byte order, which copies must keep.
    common = np.result_type(*strong) if len(set(strong)) > 1 else next(iter(strong), BOOL)
    for weak in (_DEFAULTS[kind] for kind in kinds if isinstance(kind, type)):
        if common.kind not in _RANKS:
            raise TypeError(f"a number has no common dtype with {common}")
        if (common.kind, weak.kind) == ("f", "c"):
            common = np.result_type(common, np.complex64)
        elif _RANKS[weak.kind] > _RANKS[common.kind]:
            common = weak
    return common


def like(ufunc: np.ufunc, output: int = 0) -> TypeRule:
    """The types of one of NumPy's own functions."""

    def rule(kinds: Sequence[Kind]) -> Sequence[DType]:
        for kind in kinds:
            if isinstance(kind, np.dtype) and kind.names:
                raise TypeError(f"{ufunc.__name__} cannot take the struct {kind}; take its fields")
        inputs = [common_dtype(kinds) if isinstance(kind, type) else kind for kind in kinds]
        resolved = ufunc.resolve_dtypes((*inputs, *[None] * ufunc.nout))
        return (*resolved[: ufunc.nin], resolved[ufunc.nin + output])

    return rule


def all_common(kinds: Sequence[Kind]) -> Sequence[DType]:
    """Operands and result share one type."""
    return [common_dtype(kinds)] * (len(kinds) + 1)


def all_bool(kinds: Sequence[Kind]) -> Sequence[DType]:
    """Operands count only as true or false."""
    return [BOOL] * (len(kinds) + 1)


def selection(kinds: Sequence[Kind]) -> Sequence[DType]:
    """The first operand chooses between the others, and has no say in the result's type."""
    return [common_dtype(kinds[:1]), *all_common(kinds[1:])]


def component(kinds: Sequence[Kind]) -> Sequence[DType]:
    """A complex number gives one of its parts."""
    dtype = common_dtype(kinds)
    return [dtype, np.finfo(dtype).dtype]


def rounding(kinds: Sequence[Kind]) -> Sequence[DType]:
    """Any real type is kept. Before 2.1, NumPy turned integers into floats."""
    if common_dtype(kinds).kind == "c":
        raise TypeError("complex numbers have no floor or ceiling")
    return all_common(kinds)


def scaling(kinds: Sequence[Kind]) -> Sequence[DType]:
    """The types of ldexp. Unlike NumPy, PyCUDA lets the exponent be a float."""
    significand, _, result = like(np.ldexp)([common_dtype(kinds[:1]), np.dtype(np.intc)])
    if common_dtype(kinds[1:]).kind == "c":
        raise TypeError("ldexp needs a real exponent")
    return [significand, _DEFAULTS[int], result]


@cache
def integer_range(dtype: DType) -> range:
    """The values of an integer dtype."""
    return range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def argument_maker(dtype: DType) -> Callable[[Any], Any]:
    """A function that gives a value as a kernel's argument, with the bytes it has in an array."""
    if dtype.kind in _RANKS and dtype.isnative:
        return scalar_maker(dtype)
    # NumPy's scalars are always in native order, and its strings lose their padding.
    return lambda value: np.asarray(value, dtype).tobytes()


@cache
def scalar_maker(dtype: DType) -> Callable[[Any], Any]:
    """A function that gives a value as a NumPy scalar of `dtype`, or for a struct a 0-d array."""
    if dtype.kind not in _RANKS or not dtype.isnative:
        return partial(np.asarray, dtype=dtype)
    make: Callable[[Any], Any] = dtype.type
    if dtype.kind not in "iu":
        return make
    fitting = integer_range(dtype)

    def make_integer(value: Any) -> Any:
        # NumPy 1.26 would wrap.
        if type(value) is int and value not in fitting:
            raise OverflowError(f"Python integer {value} out of bounds for {dtype}")
        return make(value)

    return make_integer
