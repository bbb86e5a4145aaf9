"""Viewing other libraries' device arrays, with no copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from cudrive import _core, driver
from cudrive._arrays.model.storage import Array
from cudrive._arrays.model.streams import can_wait, chosen_stream, wait_for_users
from cudrive._arrays.model.types import DType

from .dlpack_types import dlpack_dtype
from .home import DEFAULT_STREAM, at_home, device_of, stream_number

DLPACK_VERSION = (1, 0)
DLPACK_CUDA = 2

_DLPACK_PINNED = 3
_DLPACK_MANAGED = 13


def is_borrowable(source: Any) -> bool:
    """Whether `source` is an array on a device, by either protocol."""
    return _has_cuda_dlpack(source) or hasattr(source, "__cuda_array_interface__")


def borrowed(source: Any, stream: Any = None) -> Array | None:
    """A view of another library's device array, or None if `source` is no such thing."""
    if _has_cuda_dlpack(source):
        return _dlpack_view(source, stream)
    if hasattr(source, "__cuda_array_interface__"):
        return from_cuda_array_interface(source, stream)
    return None


def _has_cuda_dlpack(source: Any) -> bool:
    return hasattr(source, "__dlpack__") and source.__dlpack_device__()[0] == DLPACK_CUDA


def from_cuda_array_interface(source: Any, stream: Any = None) -> Array:
    """View an object that has `__cuda_array_interface__`, and keep it alive.

    If the interface names a stream, `stream` waits for it. All later work on the view is kept in
    order with the stream that it names then.
    """
    interface = getattr(source, "__cuda_array_interface__", None)
    if interface is None:
        raise TypeError(f"{type(source).__name__} has no __cuda_array_interface__")
    if interface.get("mask") is not None:
        raise TypeError("masked arrays are not supported")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and interface.get("descr", dtype.descr) != dtype.descr:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])  # type: ignore[no-untyped-call, unused-ignore]
    address, read_only = interface["data"]
    if address and _core.current_context() is not None:
        _require_device(device_of(address))
    array = _view(source, address, interface["shape"], interface.get("strides"), dtype, read_only)
    if interface.get("stream") is not None:
        _keep_in_order(array, source)
        if can_wait(stream):
            _wait_for_producer(array, interface["stream"], stream)
    return array


def _keep_in_order(view: Array, exporter: Any) -> None:
    # The memory of one of our own arrays remembers its streams already.
    if not isinstance(exporter, Array):
        view.gpudata = _core.view_address(view.gpudata, 0, view._layout, view.base, exporter)


def _names_a_stream(source: Any) -> bool:
    try:
        return source.__cuda_array_interface__.get("stream") is not None
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError):
        # Libraries refuse the interface for some arrays that DLPack takes, such as of bfloat16.
        return False


def _wait_for_producer(array: Array, producer: int, stream: Any) -> None:
    driver.wait_for_stream(producer, stream)
    if producer != DEFAULT_STREAM:
        return
    # The stream's number may mean the default stream of the array's own context.
    with at_home(array) as home_stream:
        if home_stream is None:
            return
        ready = driver.Event(driver.event_flags.DISABLE_TIMING).record(home_stream)
    (chosen_stream(stream) or driver.Stream.from_handle(0)).wait_for_event(ready)


def from_dlpack(source: Any, stream: Any = None) -> Array:
    """View an object that has `__dlpack__`, or a DLPack capsule, and keep its memory alive.

    Work on `stream`, and work on the view on any stream, waits for whatever the owner has queued.
    """
    array = _dlpack_view(source, stream)
    wait_for_users(array, stream)
    return array


def _dlpack_view(source: Any, stream: Any) -> Array:
    capsule = source
    if hasattr(source, "__dlpack__"):
        device = source.__dlpack_device__()
        _require_reachable(device)
        waiting = None if device[0] == _DLPACK_PINNED else stream_number(chosen_stream(stream))
        try:
            capsule = source.__dlpack__(stream=waiting, max_version=DLPACK_VERSION)
        except TypeError:
            # Producers older than DLPack 1.0 do not know max_version.
            capsule = source.__dlpack__(stream=waiting)

    owner, address, device, element, shape, steps, read_only = _core.from_dlpack(capsule)
    _require_reachable(device)
    dtype = dlpack_dtype(*element)
    strides = None if steps is None else [step * dtype.itemsize for step in steps]
    array = _view(owner, address, shape, strides, dtype, read_only)
    # DLPack itself has no way to make the owner wait for the work that follows.
    if not isinstance(source, Array) and _names_a_stream(source):
        _keep_in_order(array, source)
    return array


def _require_reachable(device: tuple[int, int]) -> None:
    kind, ordinal = device
    if kind not in (DLPACK_CUDA, _DLPACK_PINNED, _DLPACK_MANAGED):
        raise BufferError(
            f"the array is not in CUDA memory (DLPack device type {int(kind)}); copy it with to_gpu"
        )
    if kind == DLPACK_CUDA:
        _require_device(ordinal)


def _require_device(ordinal: int | None) -> None:
    current = _core.current_device()
    if ordinal not in (None, current) and not _core.reaches_peers():
        raise BufferError(
            f"the array is on device {ordinal}, but the current context is on {current}; "
            "use it in a context of its own device, or enable peer access"
        )


def _view(
    owner: object, address: int, shape: Any, strides: Any, dtype: DType, read_only: bool
) -> Array:
    array = Array._plain(shape, dtype, base=owner, gpudata=int(address), strides=strides)
    array._read_only = bool(read_only)
    return array
