"""Lending an array to other libraries: the CUDA array interface and DLPack.

Both protocols tell the consumer to wait for the current stream. That stream first waits for every
other that uses the array.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from cudrive import _core, driver
from cudrive._arrays.model.storage import Array
from cudrive._arrays.model.streams import can_wait, chosen_stream, wait_for_users

from .borrow import DLPACK_CUDA, DLPACK_VERSION
from .dlpack_types import dlpack_code
from .home import DEFAULT_STREAM, at_home, stream_number

_NO_WAIT = -1
_STREAMS_KEPT = 16
_DLPACK_HOST = (1, 0)


def _lent_address(array: Array) -> int:
    """The address for a library that may use it on any stream, even after the array is dropped."""
    return int(array.gpudata) if array._layout.nbytes else 0


def _stream_to_name(array: Array) -> int:
    """The number of a stream whose work so far includes all that uses `array`."""
    if not array._layout.nbytes:
        return stream_number(driver.current_stream())
    with at_home(array) as home_stream:
        wait_for_users(array, home_stream)
        stream = home_stream or driver.current_stream()
    if stream is not None and stream is not home_stream:
        # The consumer may go on using the number after the program has dropped the stream.
        named = vars(array).setdefault("_named_streams", deque(maxlen=_STREAMS_KEPT))
        if stream not in named:
            named.append(stream)
    return stream_number(stream)


def array_interface(array: Array) -> dict[str, Any]:
    """Version 3 of the CUDA array interface."""
    return {
        "version": 3,
        "shape": array.shape,
        "strides": None if array._layout.c_contiguous else array.strides,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "data": (_lent_address(array), array._read_only),
        "stream": _stream_to_name(array),
    }


def dlpack_device(array: Array) -> tuple[int, int]:
    """DLPack's code for CUDA memory, and the ordinal of the device that holds the array."""
    if array._layout.nbytes:
        return DLPACK_CUDA, driver.pointer_info(array.gpudata)[1]
    return DLPACK_CUDA, _core.current_device()


def make_wait_for(array: Array, stream: Any) -> None:
    """Make later work on `stream` wait for the work that has been queued for `array`."""
    # A graph cannot wait for work outside it, so each launch of it does.
    if can_wait(stream):
        _make_wait(array, stream_number(chosen_stream(stream)))


def _make_wait(array: Array, consumer: int) -> None:
    with at_home(array) as stream:
        wait_for_users(array, stream)
        if stream is None and consumer == stream_number(driver.current_stream()):
            return
        ready = driver.Event(driver.event_flags.DISABLE_TIMING).record(stream)
        driver.Stream.from_handle(consumer).wait_for_event(ready)
    # The number of a default stream may mean the array's context's or the caller's, so both wait.
    if stream is not None and _core.current_context() is not None:
        driver.Stream.from_handle(consumer).wait_for_event(ready)


def export_dlpack(
    array: Array,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Return a DLPack capsule for this array, which is ready for use on the consumer's `stream`.

    With `dl_device=(1, 0)` it holds a copy on the host.
    """
    dtype = array.dtype
    code = dlpack_code(dtype)
    if stream is not None and not (isinstance(stream, int) and stream >= _NO_WAIT):
        raise TypeError(f"DLPack's stream is None, -1 or a stream's handle, not {stream!r}")
    versioned = max_version is not None and max_version[0] >= DLPACK_VERSION[0]
    device = dlpack_device(array)

    lent: Any
    if dl_device is not None and tuple(dl_device) == _DLPACK_HOST:
        if copy is False:
            raise BufferError("device memory cannot reach the host without a copy")
        with at_home(array) as own_stream:
            lent = array.get(stream=own_stream)
        device, address, read_only, copy = _DLPACK_HOST, lent.ctypes.data, False, True
    elif dl_device is not None and tuple(dl_device) != device:
        raise BufferError(
            f"the array is on DLPack device {device}, and can be copied to the host, "
            f"{_DLPACK_HOST}, but not to {dl_device}"
        )
    else:
        lent = array
        if copy:
            with at_home(array) as own_stream:
                lent = array._plain.copy(array, "K", own_stream)
        _require_dlpack_layout(lent, versioned)
        address, read_only = _lent_address(lent), lent._read_only
        if address and stream != _NO_WAIT:
            _make_wait(lent, stream or DEFAULT_STREAM)

    return _core.to_dlpack(
        owner=lent,
        address=address,
        device=device,
        dtype=(code, 8 * dtype.itemsize),
        shape=lent.shape,
        strides=[abs(stride) // dtype.itemsize for stride in lent.strides],
        versioned=versioned,
        read_only=read_only,
        copied=bool(copy),
    )


def _require_dlpack_layout(array: Array, versioned: bool) -> None:
    steps = zip(array.strides, array.shape, strict=True)
    if any(stride % array.itemsize for stride, extent in steps if extent > 1):
        raise BufferError(f"DLPack needs strides of whole elements, not {array.strides} bytes")
    if array._layout.start < 0:
        # DLPack allows them, but PyTorch ends the process when it is given one.
        raise BufferError("a view with negative strides is not exported by DLPack; copy it first")
    if array._read_only and not versioned:
        raise BufferError("a read-only array needs a consumer that takes DLPack 1.0")
