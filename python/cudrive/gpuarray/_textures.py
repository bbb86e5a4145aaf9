"""Binding an array to a texture reference, which only modules built before CUDA 12 contain."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive import driver

if TYPE_CHECKING:
    from ._array import GPUArray


def bind_to_texref(array: GPUArray, texref: Any, allow_offset: bool = False) -> int:
    """Point `texref` at this array, and return the offset in elements that fetches must add."""
    if not array.flags.forc:
        raise ValueError("a texture needs a contiguous array; make one with copy")
    offset: int = texref.set_address(array.gpudata, array.nbytes, allow_offset=allow_offset)
    return offset // array.itemsize


def bind_to_texref_ext(
    array: GPUArray,
    texref: Any,
    channels: int = 1,
    allow_double_hack: bool = False,
    allow_complex_hack: bool = False,
    allow_offset: bool = False,
) -> int:
    """`bind_to_texref`, also setting the texture's format from the dtype.

    With the two hacks, doubles and complex numbers are fetched as several 32-bit integers.
    """
    dtype = array.dtype
    if (allow_double_hack and dtype == np.float64) or (allow_complex_hack and dtype.kind == "c"):
        if channels != 1:
            raise ValueError(f"a texture of {dtype} can have only one channel, not {channels}")
        dtype, channels = np.dtype(np.int32), dtype.itemsize // 4
    offset = bind_to_texref(array, texref, allow_offset)
    texref.set_format(driver.dtype_to_array_format(dtype), channels)
    if dtype.kind in "iu":
        texref.set_flags(texref.get_flags() | driver.TRSF_READ_AS_INTEGER)
    return offset
