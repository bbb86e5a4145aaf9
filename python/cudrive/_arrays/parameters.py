"""The parameters of kernels that users write, and the values passed for them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from cudrive._core import peek_address
from cudrive._vector_types import VECTOR_DTYPES
from cudrive.tools import ScalarArg, VectorArg, dtype_to_ctype, get_or_register_dtype, parse_c_arg
from cudrive.warnings import ArgumentWarning, warn

from .layout import dense_layout, require_aligned
from .storage import Array
from .types import DType, alignment_of, kind_of, ml_dtype, real_dtype, scalar_maker

Declared: TypeAlias = VectorArg | ScalarArg

# A comma inside a template's brackets does not end a declaration.
_SEPARATOR = r",(?![^<]*>)"
_HEADERS = {
    "cuda_fp16.h": r"\b__half|\bhalf2?\b",
    "cuda_bf16.h": r"\b(__)?nv_bfloat16",
    "pycuda-complex.hpp": r"\bpycuda\b",
}


class DtypeWarning(ArgumentWarning, TypeError):
    """An array's dtype contradicts its declaration. Made an error, this is a TypeError."""


class LengthWarning(ArgumentWarning, ValueError):
    """Arrays differ in length where they should not. Made an error, this is a ValueError."""


class RangeWarning(ArgumentWarning, OverflowError):
    """A finite number arrives as infinity. Made an error, this is an OverflowError."""


def doubt(message: str, category: type[ArgumentWarning]) -> None:
    """Warn of an argument that PyCUDA takes and that is almost surely a mistake."""
    if os.environ.get("CUDRIVE_CHECK_ARGS") != "0":
        warn(f"{message} CUDRIVE_CHECK_ARGS=0 turns this check off.", category)


def parse_arguments(arguments: str | Iterable[Declared]) -> list[Declared]:
    """Read a C parameter list, such as `"float a, const float *x"`."""
    if isinstance(arguments, str):
        if re.search(_HEADERS["cuda_bf16.h"], arguments):
            get_or_register_dtype(["__nv_bfloat16", "nv_bfloat16"], ml_dtype("bfloat16"))
        return [parse_c_arg(declaration) for declaration in re.split(_SEPARATOR, arguments)]
    return list(arguments)


def headers_for(arguments: Sequence[Declared], *texts: str) -> str:
    """The `#include` lines for the short floats and complex types that are named."""
    source = " ".join([*(dtype_to_ctype(argument.dtype) for argument in arguments), *texts])
    return "".join(
        f"#include <{header}>\n" for header, use in _HEADERS.items() if re.search(use, source)
    )


def as_expression(neutral: str | complex) -> str:
    """C++ for a neutral element, given as C++ or as a number."""
    if isinstance(neutral, bool | np.bool_):
        return str(int(neutral))
    if isinstance(neutral, complex | np.complexfloating):
        return f"{{{as_expression(neutral.real)}, {as_expression(neutral.imag)}}}"
    if isinstance(neutral, float | np.floating) and not math.isfinite(neutral):
        return str(neutral).replace("inf", "INFINITY").replace("nan", "NAN")
    return str(neutral)


def scalar_converter(argument: Declared) -> Callable[[Any], Any]:
    """A function that turns a value into the parameter's type, or says why it cannot."""
    dtype, kind = argument.dtype, kind_of(argument.dtype)
    kinds = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}.get(kind)
    python_types = {"f": (int, float), "c": (int, float, complex)}.get(kind, (int,))
    convert = scalar_maker(dtype)
    if kind in "fc" and real_dtype(dtype).itemsize < 8:
        convert = _noticing_overflow(argument, convert)

    def converted(value: Any) -> Any:
        if kinds and type(value) is dtype.type:
            return value
        if kinds and type(value) in python_types:
            return convert(value)
        host = np.asarray(value, dtype if isinstance(value, tuple) and not kinds else None)
        if host.size != 1 or not (kind_of(host.dtype) in kinds if kinds else host.dtype == dtype):
            raise TypeError(f"the parameter `{argument.declarator()}` cannot take {value!r}")
        return convert(host.item() if kinds else host.reshape(()))

    if kind != dtype.kind:  # bfloat16 has no buffer that a launch could read.
        return lambda value: np.asarray(converted(value)).tobytes()
    return converted


def _noticing_overflow(argument: Declared, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    surely_fits = 6e4 if argument.dtype == np.float16 else 3e38

    def checked(value: Any) -> Any:
        if abs(value) < surely_fits:
            return convert(value)
        with np.errstate(over="ignore"):
            narrow = convert(value)
        if np.isfinite(complex(value)) and not np.isfinite(narrow):
            message = f"{value} does not fit `{argument.declarator()}`, and becomes infinite."
            doubt(message, RangeWarning)
        return narrow

    return checked


def check_readable_as(dtype: DType, array: Array, reader: str) -> None:
    """Check that a kernel can take `array` as elements of `dtype`, as `reader` is about to."""
    layout = array._layout
    if not _may_reinterpret(layout.dtype, dtype):
        doubt(
            f"{reader} cannot take an array of {layout.dtype}, and reads its bytes as {dtype}; "
            "convert it with astype, or reinterpret it with view.",
            DtypeWarning,
        )
    require_aligned_for(dtype, array)


def require_aligned_for(dtype: DType, array: Array) -> None:
    """Raise unless `array` is aligned for the C type of `dtype`."""
    layout = array._layout
    if layout.dtype.itemsize != dtype.itemsize:
        layout = dense_layout((layout.nbytes // dtype.itemsize,), dtype)
    needed = vector_alignment(dtype) or alignment_of(dtype)
    require_aligned(layout, peek_address(array.gpudata), needed)


def vector_alignment(dtype: DType) -> int | None:
    """The alignment of a C type such as float4, which is more than NumPy's for its dtype."""
    is_vector = len(dtype.names or ()) in (2, 4) and dtype_to_ctype(dtype) in VECTOR_DTYPES
    return min(dtype.itemsize, 16) if is_vector else None


def _may_reinterpret(given: DType, declared: DType) -> bool:
    """Programs pass unsigned for signed, complex64 for float2, and float4 for its floats."""
    if given.kind in "biu" and declared.kind in "biu":
        return given.itemsize == declared.itemsize
    return "V" in (kind_of(given), kind_of(declared)) or declared in (given, real_dtype(given))
