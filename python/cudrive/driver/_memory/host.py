"""NumPy arrays in page-locked, managed, aligned and registered memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive import _core
from cudrive.driver._constants import device_attribute, mem_attach_flags

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from cudrive.driver._types import Order, Shape


def array_in(
    allocate: Callable[[int], Any], shape: Shape, dtype: DTypeLike, order: Order
) -> NDArray[Any]:
    """An array whose ``base`` is what `allocate` returns for its size in bytes."""
    sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    dtype = np.dtype(dtype)
    if min(sizes, default=0) < 0:
        raise ValueError(f"The shape {sizes} has a negative size.")
    if dtype.hasobject:
        raise TypeError(f"The dtype {dtype} holds Python objects, which a GPU cannot use.")
    return np.ndarray(sizes, dtype, buffer=allocate(math.prod(sizes) * dtype.itemsize), order=order)


def layout_of(array: NDArray[Any]) -> tuple[tuple[int, ...], np.dtype[Any], Order]:
    """The shape, dtype and order of an array like `array`."""
    is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    return array.shape, array.dtype, "F" if is_fortran else "C"


def _zeroed(array: NDArray[Any]) -> NDArray[Any]:
    array[...] = np.zeros((), array.dtype)
    return array


def pagelocked_empty(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """An array in page-locked memory, which the device copies quickly and asynchronously.

    `mem_flags` are `host_alloc_flags`. The array's ``base`` is a `PagelockedHostAllocation`.
    """
    return array_in(
        lambda size: _core.PagelockedHostAllocation(size, mem_flags), shape, dtype, order
    )


def pagelocked_zeros(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """`pagelocked_empty`, filled with zeros."""
    return _zeroed(pagelocked_empty(shape, dtype, order, mem_flags))


def pagelocked_empty_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    """`pagelocked_empty`, with the shape, dtype and order of `array`."""
    return pagelocked_empty(*layout_of(array), mem_flags)


def pagelocked_zeros_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    """`pagelocked_zeros`, with the shape, dtype and order of `array`."""
    return pagelocked_zeros(*layout_of(array), mem_flags)


def managed_empty(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """An array that kernels take as it is. Synchronise before the host reads their results.

    `mem_flags` is a `mem_attach_flags`; 0 means ``GLOBAL``. The ``base`` is a `ManagedAllocation`.
    """
    flags = mem_flags or mem_attach_flags.GLOBAL
    return array_in(lambda size: _core.ManagedAllocation(size, flags), shape, dtype, order)


def managed_zeros(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """`managed_empty`, filled with zeros."""
    array = managed_empty(shape, dtype, order, mem_flags)
    shares = _core.device_attribute(
        _core.current_device(), device_attribute.CONCURRENT_MANAGED_ACCESS
    )
    if shares or mem_flags == mem_attach_flags.HOST:
        return _zeroed(array)
    # On Windows, WSL and Jetson, the host crashes if it touches this memory while a kernel runs.
    _core.fill(array.ctypes.data, 1, 0, array.nbytes, False, None)
    _core.synchronize()
    return array


def managed_empty_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    """`managed_empty`, with the shape, dtype and order of `array`."""
    return managed_empty(*layout_of(array), mem_flags)


def managed_zeros_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    """`managed_zeros`, with the shape, dtype and order of `array`."""
    return managed_zeros(*layout_of(array), mem_flags)


def aligned_empty(
    shape: Shape, dtype: DTypeLike, order: Order = "C", alignment: int = 4096
) -> NDArray[Any]:
    """An array in ordinary memory, at an address that is a multiple of `alignment`."""
    if alignment < 1 or alignment & (alignment - 1):
        raise ValueError(f"alignment must be a power of two, not {alignment}.")

    def allocate(size: int) -> _core.AlignedHostAllocation:
        storage = np.empty(size + alignment, np.uint8)
        start = -storage.ctypes.data % alignment
        return _core.AlignedHostAllocation(storage[start : start + size])

    return array_in(allocate, shape, dtype, order)


def aligned_zeros(
    shape: Shape, dtype: DTypeLike, order: Order = "C", alignment: int = 4096
) -> NDArray[Any]:
    """`aligned_empty`, filled with zeros."""
    return _zeroed(aligned_empty(shape, dtype, order, alignment))


def aligned_empty_like(array: NDArray[Any], alignment: int = 4096) -> NDArray[Any]:
    """`aligned_empty`, with the shape, dtype and order of `array`."""
    return aligned_empty(*layout_of(array), alignment)


def aligned_zeros_like(array: NDArray[Any], alignment: int = 4096) -> NDArray[Any]:
    """`aligned_zeros`, with the shape, dtype and order of `array`."""
    return aligned_zeros(*layout_of(array), alignment)


def register_host_memory(ary: NDArray[Any], flags: int = 0) -> NDArray[Any]:
    """Page-lock a contiguous array in place, for as long as the view that is returned lives.

    `flags` are `mem_host_register_flags`. The view's ``base`` is a `RegisteredHostMemory`.
    """
    return array_in(lambda _: _core.RegisteredHostMemory(ary, flags), *layout_of(ary))
