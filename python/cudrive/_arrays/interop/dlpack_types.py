"""DLPack's codes for the types of elements."""

from __future__ import annotations

import numpy as np

from cudrive._arrays.model.types import DType, ml_dtype

_KIND_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
#: NumPy's own types, by DLPack's code and number of bits.
_NUMPY_TYPES: dict[tuple[int, int], DType] = {
    (_KIND_CODES[dtype.kind], 8 * dtype.itemsize): dtype
    for dtype in map(np.dtype, "?bhiqBHIQefdFD")
}
#: Those of the package ml_dtypes. Its narrower types take a byte each, where DLPack's are packed.
_NAMED_TYPES = {
    (4, 16): "bfloat16",
    (7, 8): "float8_e3m4",
    (8, 8): "float8_e4m3",
    (9, 8): "float8_e4m3b11fnuz",
    (10, 8): "float8_e4m3fn",
    (11, 8): "float8_e4m3fnuz",
    (12, 8): "float8_e5m2",
    (13, 8): "float8_e5m2fnuz",
    (14, 8): "float8_e8m0fnu",
}
_NAMED_CODES = {name: code for (code, _), name in _NAMED_TYPES.items()}


def dlpack_code(dtype: DType) -> int:
    """The code of `dtype`, whose elements have `8 * dtype.itemsize` bits."""
    code = _NAMED_CODES.get(dtype.name)
    # The kind alone would mislead: ml_dtypes calls some of its types "f", and others "V".
    if code is None and dtype.char in "?bhilqBHILQefdFD" and dtype.type.__module__ == "numpy":
        code = _KIND_CODES[dtype.kind]
    if code is None or not dtype.isnative:
        raise BufferError(f"DLPack has no type for dtype {dtype}")
    return code


def dlpack_dtype(code: int, bits: int, lanes: int) -> DType:
    """The dtype of a DLPack tensor's elements."""
    if lanes == 1 and (code, bits) in _NUMPY_TYPES:
        return _NUMPY_TYPES[code, bits]
    if lanes == 1 and (code, bits) in _NAMED_TYPES:
        return ml_dtype(_NAMED_TYPES[code, bits])
    raise BufferError(f"NumPy has no dtype for DLPack's (code, bits, lanes) = {code, bits, lanes}")
