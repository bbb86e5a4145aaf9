"""Lending an array to other libraries: the CUDA array interface and DLPack.

An array does not remember streams. Both protocols therefore promise that the data is ready once
the default stream's work is done, and whoever passed `stream=` must first wait for that stream.
"""

from __future__ import annotations

from typing import Any

from cudrive import _core, driver

from .borrow import (
    DEFAULT_STREAM,
    DLPACK_BFLOAT,
    DLPACK_CUDA,
    DLPACK_TYPE_CODES,
    DLPACK_VERSION,
    current_ordinal,
)
from .storage import Array
from .transfer import copied
from .types import is_bfloat16

_NO_WAIT = -1


def array_interface(array: Array) -> dict[str, Any]:
    """Version 3 of the CUDA array interface."""
    return {
        "version": 3,
        "shape": array.shape,
        "strides": None if array._layout.c_contiguous else array.strides,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "data": (array.ptr if array.size else 0, array._read_only),
        "stream": DEFAULT_STREAM,
    }


def dlpack_device(array: Array) -> tuple[int, int]:
    """DLPack's code for CUDA memory, and the ordinal of the device that holds the array."""
    if array._layout.nbytes:
        return DLPACK_CUDA, driver.pointer_info(array.ptr)[1]
    return DLPACK_CUDA, current_ordinal()


def export_dlpack(
    array: Array,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Return a DLPack capsule for this array, which is ready for use on the consumer's `stream`."""
    device = dlpack_device(array)
    if dl_device is not None and tuple(dl_device) != device:
        raise BufferError(f"the array is on DLPack device {device}, not {dl_device}; use get")
    dtype = array.dtype
    code = DLPACK_BFLOAT if is_bfloat16(dtype) else DLPACK_TYPE_CODES.get(dtype.kind)
    if code is None or not dtype.isnative or dtype.char in "gG":
        raise BufferError(f"DLPack has no type for dtype {dtype}")
    if stream is not None and not (isinstance(stream, int) and stream >= _NO_WAIT):
        raise TypeError(f"DLPack's stream is None, -1 or a stream's handle, not {stream!r}")
    if copy:
        array = copied(array, "K", None)
    steps = list(zip(array.strides, array.shape, strict=True))
    if any(stride % dtype.itemsize for stride, extent in steps if extent > 1):
        raise BufferError(f"DLPack needs strides of whole elements, not {array.strides} bytes")
    if array._layout.start < 0:
        # DLPack allows them, but PyTorch ends the process when it is given one.
        raise BufferError("a view with negative strides is not exported by DLPack; copy it first")
    versioned = max_version is not None and max_version[0] >= DLPACK_VERSION[0]
    if array._read_only and not versioned:
        raise BufferError("a read-only array needs a consumer that takes DLPack 1.0")

    if stream is not None and stream > DEFAULT_STREAM:
        driver.wait_for_stream(DEFAULT_STREAM, driver.Stream.from_handle(stream))
    return _core.to_dlpack(
        owner=array,
        address=array.ptr if array.size else 0,
        device=device,
        dtype=(code, 8 * dtype.itemsize),
        shape=array.shape,
        strides=[abs(stride) // dtype.itemsize for stride in array.strides],
        versioned=versioned,
        read_only=array._read_only,
        copied=bool(copy),
    )
