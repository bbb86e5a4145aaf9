"""CUDA arrays: device memory laid out for textures and surfaces."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive import _core
from cudrive.driver._box_copies import Memcpy3D
from cudrive.driver._constants import array3d_flags, array_format

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from cudrive.driver._types import Order

_FORMATS = {
    "u1": array_format.UNSIGNED_INT8,
    "u2": array_format.UNSIGNED_INT16,
    "u4": array_format.UNSIGNED_INT32,
    "i1": array_format.SIGNED_INT8,
    "i2": array_format.SIGNED_INT16,
    "i4": array_format.SIGNED_INT32,
    "f2": array_format.HALF,
    "f4": array_format.FLOAT,
}
# Textures have no wider channel than 32 bits, so these are stored as their bits.
_WIDE_TYPES = {"f8": 2, "c8": 2, "c16": 4}


class ArrayDescriptor:
    """The size and format of a 1D or 2D `Array`. A 1D array has a height of 0."""

    width: int = 0
    height: int = 0
    format: int = 0
    num_channels: int = 0


class ArrayDescriptor3D(ArrayDescriptor):
    """An `ArrayDescriptor` with a depth and `array3d_flags`."""

    depth: int = 0
    flags: int = 0


class Array(_core.Array):
    """A CUDA array. `Memcpy2D` and `Memcpy3D` fill it, and a `TextureObject` reads it."""

    def __init__(self, descriptor: ArrayDescriptor) -> None:
        fields = ("width", "height", "depth", "format", "num_channels", "flags")
        self._fields = {field: getattr(descriptor, field, 0) for field in fields}
        super().__init__(*self._fields.values())
        self._fields["format"] = array_format(descriptor.format)

    def get_descriptor(self) -> ArrayDescriptor:
        """Its size and format."""
        return self.get_descriptor_3d()

    def get_descriptor_3d(self) -> ArrayDescriptor3D:
        """Its size, format and flags."""
        descriptor = ArrayDescriptor3D()
        vars(descriptor).update(self._fields)
        return descriptor


def _code(dtype: np.dtype[Any]) -> str:
    return dtype.str[1:] if dtype.isnative else dtype.str


def dtype_to_array_format(dtype: DTypeLike) -> array_format:
    """The `array_format` of one channel of `dtype`."""
    try:
        return array_format(_FORMATS[_code(np.dtype(dtype))])
    except KeyError:
        raise TypeError(
            f"A CUDA array cannot hold {np.dtype(dtype)}: its channels are integers of up to 32 "
            "bits, float16 or float32."
        ) from None


def texel_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The format and the number of channels that hold one item of `dtype`."""
    if channels := _WIDE_TYPES.get(_code(dtype)):
        return array_format.SIGNED_INT32, channels
    if dtype.names and len({dtype[name] for name in dtype.names}) == 1:
        return dtype_to_array_format(dtype[0]), dtype.itemsize // dtype[0].itemsize
    return dtype_to_array_format(dtype), 1


def _fastest_first(shape: tuple[int, ...], order: Order) -> tuple[int, ...]:
    if order not in ("C", "F"):
        raise _core.LogicError(f'order must be "C" or "F", not {order!r}.')
    return shape if order == "F" else shape[::-1]


def _filled_array(
    source: Any, sizes: tuple[int, ...], texel: tuple[int, int], flags: int = 0
) -> Array:
    """An array of `sizes` (x first) with the bytes of a host or GPU array."""
    if not 1 <= len(sizes) <= 3 or 0 in sizes:
        raise ValueError(f"A CUDA array has one to three sizes above zero, not {source.shape}.")
    descriptor = ArrayDescriptor3D()
    descriptor.width, descriptor.height, descriptor.depth = (*sizes, 0, 0)[:3]
    descriptor.format, descriptor.num_channels = texel
    descriptor.flags = flags
    array = Array(descriptor)

    copy = Memcpy3D()
    (copy.set_src_host if isinstance(source, np.ndarray) else copy.set_src_device)(source)
    copy.set_dst_array(array)
    copy.height = copy.src_height = descriptor.height or 1
    copy.depth = descriptor.depth or 1
    copy.width_in_bytes = copy.src_pitch = source.nbytes // (copy.height * copy.depth)
    copy()
    return array


def np_to_array(nparray: NDArray[Any], order: Order, allowSurfaceBind: bool = False) -> Array:
    """Copy a NumPy array. x runs along its last axis for order "C", and its first for "F".

    float64 and complex items are stored as their bits, in ``int2`` or ``int4``.
    """
    sizes = _fastest_first(nparray.shape, order)
    flags = array3d_flags.SURFACE_LDST if allowSurfaceBind else 0
    return _filled_array(np.asarray(nparray, order=order), sizes, texel_of(nparray.dtype), flags)


def gpuarray_to_array(gpuarray: Any, order: Order, allowSurfaceBind: bool = False) -> Array:
    """`np_to_array`, from a GPU array that is contiguous in `order`."""
    sizes = _fastest_first(gpuarray.shape, order)
    if not (gpuarray.flags.f_contiguous if order == "F" else gpuarray.flags.c_contiguous):
        raise ValueError(f"The GPU array is not contiguous in order {order!r}.")
    flags = array3d_flags.SURFACE_LDST if allowSurfaceBind else 0
    return _filled_array(gpuarray, sizes, texel_of(gpuarray.dtype), flags)


def matrix_to_array(matrix: NDArray[Any], order: Order, allow_double_hack: bool = False) -> Array:
    """`np_to_array` for two dimensions. float64 needs `allow_double_hack`."""
    if matrix.ndim != 2:
        raise ValueError(f"A matrix has two dimensions, not {matrix.ndim}.")
    if not (allow_double_hack and matrix.dtype == np.float64):
        dtype_to_array_format(matrix.dtype)
    return np_to_array(matrix, order)


def make_multichannel_2d_array(ndarray: NDArray[Any], order: Order) -> Array:
    """Copy an array of shape (height, width, channels) for "C", or the reverse for "F"."""
    if ndarray.ndim != 3:
        raise ValueError(f"An image with channels has three dimensions, not {ndarray.ndim}.")
    channels, *sizes = _fastest_first(ndarray.shape, order)
    texel = dtype_to_array_format(ndarray.dtype), channels
    return _filled_array(np.asarray(ndarray, order=order), tuple(sizes), texel)
