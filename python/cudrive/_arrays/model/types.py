"""The dtypes that kernels compute with, and NumPy 2's result types, whichever NumPy is in use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = "np.dtype[Any]"
#: An operand's dtype, or for a Python scalar, which yields to arrays, `int`, `float` or `complex`.
Kind: TypeAlias = "np.dtype[Any] | type"
#: From the kinds of the operands to the dtypes they are computed in, followed by the result's.
TypeRule: TypeAlias = Callable[[Sequence[Kind]], Sequence[DType]]

BOOL, INT64 = np.dtype(np.bool_), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
PYTHON_NUMBERS: dict[type, DType] = {int: INT64, float: FLOAT64, complex: np.dtype(np.complex128)}

#: Each number's type in device/numbers.cuh, by the name of its dtype.
_C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "cudrive::Half",
    "bfloat16": "cudrive::BFloat",
    "float32": "float",
    "float64": "double",
    "complex64": "pycuda::complex<float>",
    "complex128": "pycuda::complex<double>",
}
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


# The table of dtypes


def ml_dtype(name: str) -> DType:
    """A dtype that the optional package ml_dtypes adds to NumPy."""
    try:
        import ml_dtypes
    except ImportError:
        raise ImportError(f"{name} arrays need a package: pip install ml_dtypes") from None
    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    return dtype


def is_bfloat16(kind: Kind) -> bool:
    """Whether `kind` is `ml_dtype("bfloat16")`. This imports nothing."""
    return isinstance(kind, np.dtype) and kind.type.__name__ == "bfloat16"


def kind_of(dtype: DType) -> str:
    """NumPy's letter for the kind of `dtype`, except that bfloat16 counts as a float."""
    return "f" if dtype.kind == "V" and is_bfloat16(dtype) else dtype.kind


def is_number(dtype: DType) -> bool:
    """Whether kernels can compute with `dtype`, and not only move it."""
    return dtype.name in _C_TYPES and dtype.isnative


@cache
def number_type(dtype: DType) -> str:
    """The C type in which built-in kernels store a number."""
    if dtype.name not in _C_TYPES:
        raise TypeError(f"cudrive's arrays can store but cannot compute with dtype {dtype}")
    if not dtype.isnative:
        raise TypeError(f"dtype {dtype} has swapped bytes; convert it with astype before to_gpu")
    return _C_TYPES[dtype.name]


def input_type(dtype: DType) -> str:
    """The C type in which built-in kernels read a number from an array, to `convert` it."""
    return "cudrive::Truth" if dtype.kind == "b" else number_type(dtype)


def opaque_type(dtype: DType) -> str:
    """A C type that moves any dtype's bytes. Dtypes of one size share their kernels this way."""
    word = _C_TYPES[f"uint{8 * min(alignment_of(dtype), 8)}"]
    return f"cudrive::Opaque<{word}, {dtype.itemsize}>"


def alignment_of(dtype: DType) -> int:
    """The power of two that a kernel expects to divide each element's address."""
    if dtype.fields:
        # NumPy's own alignment is 1 for any struct made without align=True, vector types included.
        widest = max(field[0].alignment for field in dtype.fields.values())
        return math.gcd(widest, dtype.itemsize)
    return dtype.alignment


def widened(dtype: DType) -> DType:
    """The dtype that does the arithmetic of `dtype`: float32 for the floats of 16 bits."""
    return FLOAT32 if kind_of(dtype) == "f" and dtype.itemsize == 2 else dtype


def real_dtype(dtype: DType) -> DType:
    """The dtype of a complex number's parts, or `dtype` itself."""
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


# Result types


def _asking_numpy(rule: TypeRule, kinds: Sequence[Kind]) -> Sequence[DType]:
    """Apply a rule that knows no bfloat16, which promotes as float16 does except beside it."""
    brain = next(filter(is_bfloat16, kinds), None)
    if not isinstance(brain, np.dtype):
        return rule(kinds)
    stand_in = FLOAT32 if FLOAT16 in kinds else FLOAT16
    resolved = rule([stand_in if is_bfloat16(kind) else kind for kind in kinds])
    return [brain if dtype == stand_in == FLOAT16 else dtype for dtype in resolved]


def common_dtype(kinds: Sequence[Kind]) -> DType:
    """NumPy 2's `result_type`."""
    strong = [kind for kind in kinds if isinstance(kind, np.dtype)]
    # result_type would drop a lone dtype's padding and byte order, which copies must keep.
    common = next(iter(strong), BOOL)
    if len(set(strong)) > 1:
        (common,) = _asking_numpy(lambda dtypes: [np.result_type(*dtypes)], strong)
    for weak in (PYTHON_NUMBERS[kind] for kind in kinds if isinstance(kind, type)):
        if kind_of(common) not in _RANKS:
            raise TypeError(f"a number has no common dtype with {common}")
        if (kind_of(common), weak.kind) == ("f", "c"):
            common = np.result_type(widened(common), np.complex64)
        elif _RANKS[weak.kind] > _RANKS[kind_of(common)]:
            common = weak
    return common


def can_store(result: DType, target: DType) -> bool:
    """NumPy's casting rule 'same_kind', which `out=` and the in-place operators follow."""
    source, destination = (FLOAT16 if is_bfloat16(each) else each for each in (result, target))
    return np.can_cast(source, destination, "same_kind")


def like(ufunc: np.ufunc, output: int = 0) -> TypeRule:
    """The types of one of NumPy's own functions."""

    def rule(kinds: Sequence[Kind]) -> Sequence[DType]:
        for kind in kinds:
            if isinstance(kind, np.dtype) and kind.names:
                raise TypeError(f"{ufunc.__name__} cannot take the struct {kind}; take its fields")
        inputs = [common_dtype(kinds) if isinstance(kind, type) else kind for kind in kinds]
        resolved = ufunc.resolve_dtypes((*inputs, *[None] * ufunc.nout))
        return (*resolved[: ufunc.nin], resolved[ufunc.nin + output])

    return partial(_asking_numpy, rule)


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
    return [dtype, real_dtype(dtype)]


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
    return [significand, INT64, result]


def sum_dtype(dtype: DType) -> DType:
    """The dtype of a sum or a product: bool and small integers widen to 64 bits."""
    # Not np.int_, which has 32 bits in NumPy 1 on Windows.
    if dtype.kind in "biu" and dtype.itemsize < INT64.itemsize:
        return np.dtype(np.uint64) if dtype.kind == "u" else INT64
    return dtype


def mean_dtype(dtype: DType) -> DType:
    """The dtype of a mean: float64 for bool and integers."""
    return FLOAT64 if dtype.kind in "biu" else dtype


# Scalars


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
