"""CUDA arrays: device memory laid out for textures and surfaces."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive import _core
from cudrive._checks import ArrayView, refuse_mask, view_of
from cudrive.driver._constants import array3d_flags, array_format
from cudrive.driver._memory.box_copies import Memcpy3D
from cudrive.driver._texels import Texel, dtype_to_array_format, texel_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cudrive.driver._types import Order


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

    #: The dtype of the array that it was made from, if any.
    _source_dtype: np.dtype[Any] | None = None
    #: For an array of OpenGL's, the mapping that it ends with.
    _mapping: Any = None

    def __init__(self, descriptor: ArrayDescriptor) -> None:
        fields = ("width", "height", "depth", "format", "num_channels", "flags")
        self._fields = {field: getattr(descriptor, field, 0) for field in fields}
        super().__init__(*self._fields.values())
        self._fields["format"] = array_format(descriptor.format)

    @property
    def _texel(self) -> Texel:
        return Texel(self._fields["format"], self._fields["num_channels"])

    def get_descriptor(self) -> ArrayDescriptor:
        """Its size and format."""
        return self.get_descriptor_3d()

    def get_descriptor_3d(self) -> ArrayDescriptor3D:
        """Its size, format and flags."""
        descriptor = ArrayDescriptor3D()
        vars(descriptor).update(self._fields)
        return descriptor


def _fastest_first(shape: tuple[int, ...], order: Order) -> tuple[int, ...]:
    if order not in ("C", "F"):
        raise _core.LogicError(f'order must be "C" or "F", not {order!r}.')
    return shape if order == "F" else shape[::-1]


def _view_of(source: Any) -> ArrayView:
    if view := view_of(source, "The array"):
        return view
    raise TypeError(f"A CUDA array is made from an array, not {type(source).__name__}.")


def _filled_array(
    source: Any, order: Order, sizes: tuple[int, ...], texel: Texel, flags: int = 0
) -> Array:
    """An array of `sizes` (x first) with the elements of a host or GPU array, in `order`."""
    if is_on_host := isinstance(source, np.ndarray):
        refuse_mask(source, "The array")
        source = np.asarray(source, order=order)
    view = _view_of(source)
    if not 1 <= len(sizes) <= 3 or 0 in sizes:
        raise ValueError(f"A CUDA array has one to three sizes above zero, not {view.shape}.")
    if not view.is_contiguous(order):
        raise ValueError(
            f"The GPU array is not contiguous in order {order!r}. Pass a copy in that order."
        )
    descriptor = ArrayDescriptor3D()
    descriptor.width, descriptor.height, descriptor.depth = (*sizes, 0, 0)[:3]
    descriptor.format, descriptor.num_channels = texel
    descriptor.flags = flags
    array = Array(descriptor)
    array._source_dtype = view.dtype

    copy = Memcpy3D()
    (copy.set_src_host if is_on_host else copy.set_src_device)(source)
    copy.set_dst_array(array)
    copy.height = copy.src_height = descriptor.height or 1
    copy.depth = descriptor.depth or 1
    copy.width_in_bytes = copy.src_pitch = view.nbytes // (copy.height * copy.depth)
    copy()
    return array


def np_to_array(nparray: NDArray[Any], order: Order, allowSurfaceBind: bool = False) -> Array:
    """Copy a NumPy array. x runs along its last axis for order "C", and its first for "F".

    float64 and complex items are stored as their bits, in ``int2`` or ``int4``.
    """
    sizes = _fastest_first(nparray.shape, order)
    flags = array3d_flags.SURFACE_LDST if allowSurfaceBind else 0
    return _filled_array(nparray, order, sizes, texel_of(nparray.dtype), flags)


def gpuarray_to_array(gpuarray: Any, order: Order, allowSurfaceBind: bool = False) -> Array:
    """`np_to_array`, from a GPU array that is contiguous in `order`."""
    view = _view_of(gpuarray)
    sizes = _fastest_first(view.shape, order)
    flags = array3d_flags.SURFACE_LDST if allowSurfaceBind else 0
    return _filled_array(gpuarray, order, sizes, texel_of(view.dtype), flags)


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
    texel = Texel(dtype_to_array_format(ndarray.dtype), channels)
    return _filled_array(ndarray, order, tuple(sizes), texel)
