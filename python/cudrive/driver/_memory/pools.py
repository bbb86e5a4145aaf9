"""Pools that hold freed memory for the next allocation of about that size."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, SupportsIndex

from cudrive import _core
from cudrive.driver._memory.host import array_in

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from cudrive.driver._types import Order, Shape


def bitlog2(value: SupportsIndex, /) -> int:
    """The position of the highest bit that is set."""
    return max(operator.index(value).bit_length() - 1, 0)


class _Pool:
    _pool: _core.Pool

    @property
    def active_blocks(self) -> int:
        """How many blocks are in use."""
        return self._pool.statistics()[0]

    @property
    def active_bytes(self) -> int:
        """How many bytes were asked for in the blocks in use."""
        return self._pool.statistics()[1]

    @property
    def held_blocks(self) -> int:
        """How many blocks are idle."""
        return self._pool.statistics()[2]

    @property
    def managed_bytes(self) -> int:
        """The size of all blocks, in use or idle."""
        return self._pool.statistics()[3]

    def free_held(self) -> None:
        """Give the idle blocks back to the driver."""
        self._pool.free_held()

    def stop_holding(self) -> None:
        """`free_held`, and hold nothing from now on."""
        self._pool.stop_holding()

    def bin_number(self, size: SupportsIndex, /) -> int:
        """The bin that serves `size` bytes."""
        return _core.Pool.bin_number(size)

    def alloc_size(self, bin_number: SupportsIndex, /) -> int:
        """The size of the blocks in a bin."""
        return _core.Pool.alloc_size(bin_number)


class DeviceMemoryPool(_Pool):
    """A pool of device memory.

    A freed block is reused at once, whatever is still running on it. With several streams, free a
    block only when its work is done, or use `cached_alloc`.
    """

    def __init__(self) -> None:
        self._pool = _core.Pool(False, 0)

    def allocate(self, size: SupportsIndex) -> _core.PooledDeviceAllocation:
        """Allocate `size` bytes in the current context."""
        return self._pool.allocate_device(size)

    __call__ = allocate


class PageLockedAllocator:
    """The `host_alloc_flags` for a `PageLockedMemoryPool`."""

    def __init__(self, flags: int = 0) -> None:
        self.flags = flags


class PageLockedMemoryPool(_Pool):
    """A pool of page-locked host memory."""

    def __init__(self, allocator: PageLockedAllocator | None = None) -> None:
        self._pool = _core.Pool(True, 0 if allocator is None else allocator.flags)

    def allocate(self, shape: Shape, dtype: DTypeLike, order: Order = "C") -> NDArray[Any]:
        """An array, as from `pagelocked_empty`, whose memory returns to the pool."""
        return array_in(self._pool.allocate_host, shape, dtype, order)
