"""The registry that maps NumPy dtypes to C type names and back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive._vector_types import VECTOR_DTYPES

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# NumPy's one-letter codes follow the platform's C types, as CUDA does: `long` has four bytes on
# Windows. The first name given for a dtype is the one that generated source uses.
_BUILT_IN = {
    "bool": "?",
    "signed char": "b",
    "char": "b",
    "unsigned char": "B",
    "short": "h",
    "unsigned short": "H",
    "int": "i",
    "unsigned": "I",
    "long": "l",
    "unsigned long": "L",
    "long long": "q",
    "unsigned long long": "Q",
    "__half": "e",
    "half": "e",
    "float": "f",
    "double": "d",
    "pycuda::complex<float>": "F",
    "pycuda::complex<double>": "D",
    "ushort": "H",
    "uint": "I",
    "ulong": "L",
    "size_t": "uintp",
    "uintptr_t": "uintp",
    "ptrdiff_t": "intp",
    "intptr_t": "intp",
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}

_TEXTURE_NAMES = {
    "f": "fp_tex_float",
    "d": "fp_tex_double",
    "F": "fp_tex_cfloat",
    "D": "fp_tex_cdouble",
}

INTEGER_WORDS = ("unsigned", "signed", "char", "short", "long", "int")

_dtype_of_name: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(code) for name, code in _BUILT_IN.items()},
    **VECTOR_DTYPES,
}
_name_of_dtype = {dtype: name for name, dtype in reversed(_dtype_of_name.items())}


def _usual_spelling(name: str) -> str:
    """Give the many spellings of one C type, such as `long unsigned int`, a single form."""
    words = name.split()
    if words and all(word in INTEGER_WORDS for word in words):
        implied = ("int",) if "char" in words else ("int", "signed")
        kept = sorted((word for word in words if word not in implied), key=INTEGER_WORDS.index)
        return " ".join(kept) or "int"
    return re.sub(r" ?([^\w ]) ?", r"\1", " ".join(words))


def _as_list(names: str | Sequence[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    if not listed:
        raise ValueError("at least one C type name is needed")
    return listed


def _look_up(name: str) -> np.dtype[Any]:
    dtype = _dtype_of_name.get(_usual_spelling(name))
    if dtype is None:
        raise ValueError(
            f"unknown C type {name!r}; declare it with get_or_register_dtype({name!r}, dtype)"
        )
    return dtype


def get_or_register_dtype(
    names: str | Sequence[str], dtype: DTypeLike | None = None
) -> np.dtype[Any]:
    """Return the dtype that the C type `names` stands for, first registering `dtype` if given.

    A name cannot be given a second, different dtype. A dtype can have several names, and
    `dtype_to_ctype` answers with the first.
    """
    listed = _as_list(names)
    if dtype is None:
        first, *others = map(_look_up, listed)
        if any(other != first for other in others):
            raise ValueError(f"the C types {listed} stand for different dtypes")
        return first

    wanted = np.dtype(dtype)
    for name in listed:
        known = _dtype_of_name.get(_usual_spelling(name), wanted)
        if known != wanted:
            raise RuntimeError(f"the C type {name!r} already stands for {known}, not {wanted}")
    for name in listed:
        _dtype_of_name.setdefault(_usual_spelling(name), wanted)
    _name_of_dtype.setdefault(wanted, listed[0])
    return _look_up(listed[0])


def register_dtype(dtype: DTypeLike, c_names: Sequence[str] | str, alias_ok: bool = False) -> None:
    """Give `dtype` its C names. A dtype that has one already needs `alias_ok=True`."""
    wanted = np.dtype(dtype)
    if not alias_ok and wanted in _name_of_dtype:
        raise RuntimeError(
            f"the dtype {wanted} is already registered as {_name_of_dtype[wanted]!r}; "
            "pass alias_ok=True to give it another name"
        )
    get_or_register_dtype(c_names, wanted)


def dtype_to_ctype(dtype: DTypeLike, with_fp_tex_hack: bool = False) -> str:
    """Return the name of `dtype` in CUDA source, such as `"float"` for `numpy.float32`.

    With `with_fp_tex_hack`, floating types get their names from `pycuda-helpers.hpp`.
    """
    if dtype is None:
        raise ValueError("dtype is None, which has no C type")
    wanted = np.dtype(dtype)
    name = _name_of_dtype.get(wanted)
    if name is None:
        remedy = "register it with get_or_register_dtype(name, dtype)"
        if not wanted.isnative:
            remedy = "convert it to native byte order"
        raise ValueError(f"the dtype {wanted} has no C type; {remedy}")
    return _TEXTURE_NAMES.get(wanted.char, name) if with_fp_tex_hack else name
