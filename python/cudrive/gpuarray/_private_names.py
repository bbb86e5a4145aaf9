"""Private names of PyCUDA's `gpuarray` that published packages use."""

from __future__ import annotations

from typing import Any

from cudrive._arrays.operands import kind_of_operand
from cudrive._arrays.transfer import download
from cudrive._arrays.types import DType, common_dtype

from ._array import GPUArray


def _memcpy_discontig(dst: Any, src: Any, async_: bool = False, stream: Any = None) -> None:
    """Copy between any two arrays. Reikna calls this."""
    if isinstance(dst, GPUArray):
        GPUArray.set(dst, src, async_, stream)
    elif isinstance(src, GPUArray):
        download(src, dst, stream, wait=not async_)
    else:
        dst[...] = src


def _get_common_dtype(obj1: Any, obj2: Any) -> DType:
    """The dtype of `obj1 + obj2`, where either may be any kind of array. PyCBC calls this."""
    kinds = [
        each.dtype if hasattr(each, "dtype") else kind_of_operand(each) for each in (obj1, obj2)
    ]
    return common_dtype(kinds)
