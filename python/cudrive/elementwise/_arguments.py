"""The parameters of kernels that users write, and the values passed for them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from cudrive.gpuarray._array import GPUArray
from cudrive.gpuarray._borrow import asarray
from cudrive.gpuarray._layout import (
    DType,
    alignment_of,
    dense_layout,
    require_aligned,
)
from cudrive.gpuarray._promotion import scalar_maker
from cudrive.tools import ScalarArg, VectorArg, dtype_to_ctype, parse_c_arg
from cudrive.tools._vector_types import VECTOR_DTYPES

Parameter: TypeAlias = VectorArg | ScalarArg

# A comma inside a template's brackets does not end a declaration.
_SEPARATOR = r",(?![^<]*>)"
_HEADERS = {
    "cuda_fp16.h": r"\b__half|\bhalf2?\b",
    "pycuda-complex.hpp": r"\bpycuda\b",
}


def parse_arguments(arguments: str | Iterable[Parameter]) -> list[Parameter]:
    """Read a C parameter list, such as `"float a, const float *x"`."""
    if isinstance(arguments, str):
        return [parse_c_arg(declaration) for declaration in re.split(_SEPARATOR, arguments)]
    return list(arguments)


def headers_for(arguments: Sequence[Parameter], *texts: str) -> str:
    """The `#include` lines for the half and complex types that `arguments` and `texts` name."""
    source = " ".join([*(dtype_to_ctype(argument.dtype) for argument in arguments), *texts])
    return "".join(
        f"#include <{header}>\n" for header, use in _HEADERS.items() if re.search(use, source)
    )


def scalar_converter(argument: Parameter) -> Callable[[Any], Any]:
    """A function that turns a value into the parameter's type, or says why it cannot."""
    dtype = argument.dtype
    kinds = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}.get(dtype.kind)
    convert = scalar_maker(dtype)
    python_types = {"f": (int, float), "c": (int, float, complex)}.get(dtype.kind, (int,))

    def converted(value: Any) -> Any:
        if kinds and type(value) is dtype.type:
            return value
        if kinds and type(value) in python_types:
            return convert(value)
        host = np.asarray(value, dtype if isinstance(value, tuple) and not kinds else None)
        if host.size != 1 or not (host.dtype.kind in kinds if kinds else host.dtype == dtype):
            raise TypeError(f"the parameter `{argument.declarator()}` cannot take {value!r}")
        return convert(host.item() if kinds else host.reshape(()))

    return converted


def as_array(argument: Parameter, value: Any, stream: Any) -> GPUArray:
    """The array passed for a pointer parameter, which may be another library's."""
    if isinstance(value, GPUArray):
        array = value
    elif hasattr(value, "__cuda_array_interface__"):
        array = asarray(value, stream)
    else:
        raise TypeError(
            f"the parameter `{argument.declarator()}` needs a GPUArray, not {type(value).__name__}"
        )
    if array.dtype != argument.dtype and not _may_reinterpret(array.dtype, argument.dtype):
        raise TypeError(
            f"the parameter `{argument.declarator()}` cannot take an array of {array.dtype}; "
            "convert it with astype, or reinterpret it with view"
        )
    require_readable_as(argument.dtype, array)
    return array


def require_readable_as(dtype: DType, array: GPUArray) -> None:
    """Raise unless `array` is aligned for the C type of `dtype`."""
    layout = array._layout
    if layout.dtype.itemsize != dtype.itemsize:
        layout = dense_layout((layout.nbytes // dtype.itemsize,), dtype)
    require_aligned(layout, array.ptr, vector_alignment(dtype) or alignment_of(dtype))


def vector_alignment(dtype: DType) -> int | None:
    """The alignment of a C type such as float4, which is more than NumPy's for its dtype."""
    is_vector = len(dtype.names or ()) in (2, 4) and dtype_to_ctype(dtype) in VECTOR_DTYPES
    return min(dtype.itemsize, 16) if is_vector else None


def checks_are_on() -> bool:
    """Whether to refuse arguments that PyCUDA takes and that are almost surely mistakes."""
    return os.environ.get("CUDRIVE_CHECK_ARGS") != "0"


def _may_reinterpret(given: DType, declared: DType) -> bool:
    """Programs pass unsigned for signed, complex64 for float2, and float4 for its floats."""
    if not checks_are_on():
        return True
    if given.kind in "biu" and declared.kind in "biu":
        return given.itemsize == declared.itemsize
    if "V" in (given.kind, declared.kind):
        return True
    return given.kind == "c" and declared == np.finfo(given).dtype
