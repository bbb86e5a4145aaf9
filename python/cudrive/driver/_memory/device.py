"""Conveniences over device memory."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from cudrive import _core
from cudrive.driver._context import Context, core_of
from cudrive.driver._memory.host import layout_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from cudrive.driver._types import DevicePointer, HostBuffer, Order, Shape, StreamLike


class PointerHolderBase:
    """The base of a class that stands for device memory. Define `get_pointer` or ``gpudata``."""

    def get_pointer(self) -> SupportsIndex:
        """The device address."""
        raise NotImplementedError(f"{type(self).__name__} defines neither get_pointer nor gpudata.")

    def as_buffer(self, size: SupportsIndex, offset: SupportsIndex = 0) -> memoryview:
        """See `DeviceAllocation.as_buffer`."""
        return _core.device_buffer(self, size, offset)

    def __index__(self) -> int:
        return operator.index(self.gpudata if hasattr(self, "gpudata") else self.get_pointer())

    def __int__(self) -> int:
        return self.__index__()


def mem_alloc_like(ary: Any) -> _core.DeviceAllocation:
    """Allocate as many bytes as `ary` has."""
    return _core.mem_alloc(ary.nbytes)


def to_device(bf_obj: HostBuffer) -> _core.DeviceAllocation:
    """Copy a contiguous host buffer into a new allocation."""
    size = bf_obj.nbytes if isinstance(bf_obj, np.ndarray) else memoryview(bf_obj).nbytes
    allocation = _core.mem_alloc(size)
    _core.memcpy_htod(allocation, bf_obj)
    return allocation


def from_device(
    devptr: DevicePointer, shape: Shape, dtype: DTypeLike, order: Order = "C"
) -> NDArray[Any]:
    """Copy device memory into a new array."""
    array = np.empty(shape, dtype, order)
    _core.memcpy_dtoh(array, devptr)
    return array


def from_device_like(devptr: DevicePointer, other_ary: NDArray[Any]) -> NDArray[Any]:
    """`from_device`, with the shape, dtype and order of `other_ary`."""
    return from_device(devptr, *layout_of(other_ary))


def memcpy_peer(
    dest: DevicePointer,
    src: DevicePointer,
    size: SupportsIndex,
    dest_context: Context | None = None,
    src_context: Context | None = None,
) -> None:
    """Copy `size` bytes between contexts. None stands for the current one."""
    _core.copy_between_contexts(
        dest, core_of(dest_context), src, core_of(src_context), size, False, None
    )


def memcpy_peer_async(
    dest: DevicePointer,
    src: DevicePointer,
    size: SupportsIndex,
    dest_context: Context | None = None,
    src_context: Context | None = None,
    stream: StreamLike = None,
) -> None:
    """Queue `memcpy_peer`."""
    _core.copy_between_contexts(
        dest, core_of(dest_context), src, core_of(src_context), size, True, stream
    )
