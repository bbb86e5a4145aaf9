"""The parameters of kernels that users write, and the values passed for them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from cudrive.gpuarray._promotion import as_scalar
from cudrive.tools import ScalarArg, VectorArg, dtype_to_ctype, parse_c_arg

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
    convert = partial(as_scalar, dtype)

    def converted(value: Any) -> Any:
        if type(value) is int and kinds:
            return convert(value)
        host = np.asarray(value, dtype if isinstance(value, tuple) and not kinds else None)
        if host.size != 1 or not (host.dtype.kind in kinds if kinds else host.dtype == dtype):
            raise TypeError(f"the parameter `{argument.declarator()}` cannot take {value!r}")
        return convert(host.item() if kinds else host.reshape(()))

    return converted
