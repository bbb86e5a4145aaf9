"""The parameters of kernels that users write, and the values passed for them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from cudrive._arrays.model.layout import dense_layout, require_aligned
from cudrive._arrays.model.storage import Array
from cudrive._arrays.model.types import DType, alignment_of, kind_of, ml_dtype
from cudrive._checks import number_packer
from cudrive._core import peek_address
from cudrive._vector_types import VECTOR_DTYPES
from cudrive.tools import ScalarArg, VectorArg, dtype_to_ctype, get_or_register_dtype, parse_c_arg

Declared: TypeAlias = VectorArg | ScalarArg

_HEADERS = {
    "cuda_fp16.h": r"__half\w*|half2?",
    "cuda_bf16.h": r"(__)?nv_bfloat16\w*",
    "pycuda-complex.hpp": "pycuda",
}


def parse_arguments(arguments: str | Iterable[Declared]) -> list[Declared]:
    """Read a C parameter list, such as `"float a, const float *x"`."""
    if not isinstance(arguments, str):
        return list(arguments)
    from cudrive._reader.lexer import tokens_of

    declarations: list[list[str]] = [[]]
    depth = 0  # A comma inside a template's brackets does not end a declaration.
    for word in tokens_of(arguments):
        if re.fullmatch(_HEADERS["cuda_bf16.h"], word):
            get_or_register_dtype(["__nv_bfloat16", "nv_bfloat16"], ml_dtype("bfloat16"))
        depth += word.count("<") - word.count(">")
        if word == "," and depth <= 0:
            declarations.append([])
        else:
            declarations[-1].append(word)
    return [parse_c_arg(" ".join(words)) for words in declarations]


def headers_for(arguments: Sequence[Declared], *texts: str) -> str:
    """The `#include` lines for the short floats and complex types that are named."""
    from cudrive._reader.lexer import tokens_of

    words = tokens_of("\n".join([*(dtype_to_ctype(each.dtype) for each in arguments), *texts]))
    named = (
        header for header, use in _HEADERS.items() if any(map(re.compile(use).fullmatch, words))
    )
    return "".join(f"#include <{header}>\n" for header in named)


def as_expression(neutral: str | complex) -> str:
    """C++ for a neutral element, given as C++ or as a number."""
    if isinstance(neutral, bool | np.bool_):
        return str(int(neutral))
    if isinstance(neutral, complex | np.complexfloating):
        return f"{{{as_expression(neutral.real)}, {as_expression(neutral.imag)}}}"
    if isinstance(neutral, float | np.floating) and not math.isfinite(neutral):
        return str(neutral).replace("inf", "INFINITY").replace("nan", "NAN")
    return str(neutral)


def scalar_converter(argument: Declared) -> Callable[[Any], bytes]:
    """A function that gives a value's bytes in the parameter's type, or says why it cannot."""
    dtype, parameter = argument.dtype, f"the parameter `{argument.declarator()}`"
    if kind_of(dtype) in "biufc":
        pack = number_packer(dtype, parameter)
        return lambda value: pack(_only_element(value) if type(value) is np.ndarray else value)

    def pack_struct(value: Any) -> bytes:
        host = np.asarray(value, dtype if isinstance(value, tuple) else None)
        if host.size != 1 or host.dtype != dtype:
            raise TypeError(f"{parameter} cannot take {value!r}")
        return host.tobytes()

    return pack_struct


def _only_element(host: Any) -> Any:
    return host.flat[0] if host.size == 1 else host.tolist()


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
