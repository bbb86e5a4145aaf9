"""The array class."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from cudrive import driver
from cudrive.driver._removed import refuse_texture_references

from . import _conversions, _export, _methods, _transfer, _views
from . import _operations as ops
from ._kernels import splay
from ._layout import (
    DType,
    Flags,
    Layout,
    Shape,
    ShapeLike,
    as_shape,
    dense_layout,
    layout_like,
    layout_of,
    require_aligned,
    same_order,
)
from ._operators import arithmetic, comparison, contains, unary

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

#: Takes a number of bytes and returns their owner, whose `int()` is the device address.
Allocator: TypeAlias = Callable[[int], Any]


class _Count:
    """A number read from the layout, which subclasses may overwrite on an instance."""

    def __init__(self, name: str, doc: str) -> None:
        self.name = name
        self.__doc__ = doc

    def __get__(self, array: GPUArray | None, owner: type | None = None) -> int:
        return self if array is None else getattr(array._layout, self.name)  # type: ignore[return-value]


class GPUArray:
    """An array in device memory that behaves as NumPy's does.

    With no `gpudata`, uninitialised memory comes from `allocator`. Otherwise the array is a view
    of the address `gpudata`, and keeps `base` alive. `strides` are in bytes.
    """

    _layout: Layout
    #: The allocation, or for a view other than a transposition, the first element's address.
    gpudata: Any
    #: Where arrays computed from this one get their memory.
    allocator: Allocator
    #: The owner of the memory, if this array is a view.
    base: Any = None
    _read_only = False

    # A NumPy scalar on the left of an operator defers to this class.
    __array_ufunc__ = None
    __array_priority__ = 100

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike,
        allocator: Allocator | None = None,
        base: Any = None,
        gpudata: Any = None,
        strides: ShapeLike | None = None,
        order: str = "C",
    ) -> None:
        element = np.dtype(dtype)
        layout = dense_layout(as_shape(shape) + element.shape, element.base, order)
        if strides is not None:
            layout = layout_of(layout.shape, as_shape(strides), layout.dtype)
        self.allocator = allocator or driver.cached_alloc
        if not callable(self.allocator):
            raise TypeError(f"allocator must be a function of a byte count, not {allocator!r}")
        is_ours = gpudata is None and allocator is None and strides is None
        if gpudata is None:
            if layout.start < 0:
                raise ValueError(f"a new array cannot have negative strides: {layout.strides}")
            gpudata = (self.allocator if layout.end else driver.cached_alloc)(layout.end)
        if not is_ours:
            _require_fit(layout, gpudata)
        self._layout = layout
        self.gpudata = gpudata
        self.base = base

    size = _Count("size", "The number of elements.")
    mem_size = _Count("size", "The number of elements; the same as `size`.")
    nbytes = _Count("nbytes", "The number of bytes that the elements take.")

    @property
    def shape(self) -> Shape:
        """The length of each axis. Assigning to it reshapes the array in place."""
        return self._layout.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        order = "F" if self._layout.f_contiguous and not self._layout.c_contiguous else "C"
        layout = _views.reshaped(self._layout, _views.completed_shape(shape, self.size), order)
        if layout is None:
            raise AttributeError("this view cannot take that shape in place; use reshape")
        self._layout = layout

    @property
    def strides(self) -> Shape:
        """The step in bytes along each axis."""
        return self._layout.strides

    @strides.setter
    def strides(self, strides: ShapeLike) -> None:
        layout = layout_of(self.shape, as_shape(strides), self.dtype)
        _require_fit(layout, self.gpudata)
        self._layout = layout

    @property
    def dtype(self) -> DType:
        """The type of the elements. Assigning to it reinterprets the bytes, as `view` does."""
        return self._layout.dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self._layout = self.view(dtype)._layout

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._layout.shape)

    @property
    def itemsize(self) -> int:
        """The size of one element in bytes."""
        return self._layout.dtype.itemsize

    @property
    def flags(self) -> Flags:
        """`c_contiguous`, `f_contiguous`, `forc` (either of them) and `writeable`."""
        c, f = self._layout.c_contiguous, self._layout.f_contiguous
        return Flags(c, f, c or f, not self._read_only)

    @property
    def ptr(self) -> int:
        """The device address of the first element."""
        return int(self.gpudata)

    @property
    def _grid(self) -> tuple[int, int]:
        return splay(self.size)[0]

    @property
    def _block(self) -> tuple[int, int, int]:
        return splay(self.size)[1]

    def _new_like_me(self, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
        """The array for a result. A subclass with its own constructor overrides this."""
        layout = layout_like(self._layout, self.dtype if dtype is None else np.dtype(dtype), order)
        if type(self) is GPUArray:
            return new_array(layout, self.allocator)
        strides = layout.strides
        return type(self)(layout.shape, layout.dtype, allocator=self.allocator, strides=strides)

    def _view(self, layout: Layout, offset: int = 0) -> GPUArray:
        view = object.__new__(GPUArray)
        view._layout = layout
        view.allocator = self.allocator
        view.gpudata = int(self.gpudata) + offset
        # Skipping views in between keeps `a = a[1:]` in a loop from building a chain.
        base = self.base
        is_view = isinstance(base, GPUArray) and (
            type(self.gpudata) is int or self.gpudata is base.gpudata
        )
        view.base = base if is_view else self
        if self._read_only:
            view._read_only = True
        return view

    # Transfers

    def set(self, ary: Any, async_: bool = False, stream: Any = None) -> None:
        """Copy in a host or device array of the same size and dtype."""
        if isinstance(ary, GPUArray):
            _transfer.copy_matching(self, ary, stream)
        else:
            _transfer.upload(self, np.asarray(ary), stream, wait=not async_)

    def set_async(self, ary: Any, stream: Any = None) -> None:
        """Start `set` on `stream`. Only a copy from page-locked memory overlaps other work."""
        self.set(ary, async_=True, stream=stream)

    def get(
        self,
        ary: NDArray[Any] | None = None,
        pagelocked: bool = False,
        async_: bool = False,
        stream: Any = None,
    ) -> NDArray[Any]:
        """Copy to the host: into `ary`, of the same size and dtype, or into a new array.

        The result has this array's shape, if a view of `ary` can.
        """
        if ary is None:
            ary = _transfer.empty_host_array(layout_like(self._layout, self.dtype), pagelocked)
        elif not isinstance(ary, np.ndarray):
            raise TypeError(f"get copies into a NumPy array, not {type(ary).__name__}")
        _transfer.download(self, ary, stream, wait=not async_)
        return ary if ary.shape == self._layout.shape else _transfer.shaped_like(ary, self)

    def get_async(self, stream: Any = None, ary: NDArray[Any] | None = None) -> NDArray[Any]:
        """Start `get` on `stream`. The result is complete once the stream has finished."""
        return self.get(ary, async_=True, stream=stream)

    def copy(self, order: str = "A", stream: Any = None) -> GPUArray:
        """Return a contiguous copy: by default in C order, unless this is a Fortran array."""
        result = new_array(layout_like(self._layout, self.dtype, order), self.allocator)
        _transfer.assign(result, self, stream)
        return result

    def astype(self, dtype: DTypeLike, stream: Any = None) -> GPUArray:
        """Return a copy with the elements converted to `dtype`."""
        result = self._new_like_me(np.dtype(dtype))
        _transfer.assign(result, self, stream)
        return result

    def fill(self, value: Any, stream: Any = None) -> GPUArray:
        """Set every element to `value`, and return this array."""
        _transfer.assign(self, value, stream)
        return self

    # Views

    def __getitem__(self, index: Any) -> GPUArray:
        view = self._view(*_views.indexed(self._layout, index))
        if isinstance(index, str):
            require_aligned(view._layout, view.ptr)
        return view

    def __setitem__(self, index: Any, value: Any) -> None:
        _transfer.assign(GPUArray.__getitem__(self, index), value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[GPUArray]:
        return map(self.__getitem__, range(len(self)))

    def reshape(self, *shape: Any, order: str = "C") -> GPUArray:
        """Return the elements under a new shape: as a view if possible, or else as a copy."""
        requested = shape[0] if len(shape) == 1 else shape
        return self._reshaped(_views.completed_shape(requested, self.size), order, None)

    def _reshaped(self, shape: Shape, order: str, stream: Any) -> GPUArray:
        if order in ("A", "a"):
            order = "F" if self._layout.f_contiguous and not self._layout.c_contiguous else "C"
        layout = _views.reshaped(self._layout, shape, order)
        if layout is None:
            return self.copy(order, stream)._view(dense_layout(shape, self.dtype, order))
        return self._view(layout)

    def ravel(self, order: str = "C") -> GPUArray:
        """Return the elements as one contiguous axis, copying only if they are not so already."""
        is_packed = same_order(self._layout, layout_like(self._layout, self.dtype, order))
        packed = self if is_packed else self.copy(order)
        return packed._view(dense_layout((self.size,), self.dtype))

    def view(self, dtype: DTypeLike | None = None) -> GPUArray:
        """Return a view of the same bytes as elements of `dtype`."""
        layout = _views.reinterpreted(
            self._layout, self.dtype if dtype is None else np.dtype(dtype)
        )
        require_aligned(layout, self.ptr)
        return self._view(layout)

    def squeeze(self, axis: ShapeLike | None = None) -> GPUArray:
        """Return a view without axes of length 1."""
        return self._view(_views.squeezed(self._layout, axis))

    def transpose(self, axes: ShapeLike | None = None, *more_axes: SupportsIndex) -> GPUArray:
        """Return a view with the axes in the given order, or reversed."""
        order: Any = (axes, *more_axes) if more_axes else axes
        view = self._view(_views.transposed(self._layout, order))
        view.gpudata = self.gpudata
        return view

    @property
    def T(self) -> GPUArray:
        """A view with the axes reversed."""
        return self.transpose()

    # Arithmetic

    __add__, __radd__, __iadd__ = arithmetic(ops.ADD)
    __sub__, __rsub__, __isub__ = arithmetic(ops.SUBTRACT)
    __mul__, __rmul__, __imul__ = arithmetic(ops.MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = arithmetic(ops.DIVIDE)
    __div__, __rdiv__, __idiv__ = arithmetic(ops.DIVIDE)
    __floordiv__, __rfloordiv__, __ifloordiv__ = arithmetic(ops.FLOOR_DIVIDE)
    __mod__, __rmod__, __imod__ = arithmetic(ops.REMAINDER)
    __pow__, __rpow__, __ipow__ = arithmetic(ops.POWER)
    __and__, __rand__, __iand__ = arithmetic(ops.AND)
    __or__, __ror__, __ior__ = arithmetic(ops.OR)
    __xor__, __rxor__, __ixor__ = arithmetic(ops.XOR)
    __lshift__, __rlshift__, __ilshift__ = arithmetic(ops.LEFT_SHIFT)
    __rshift__, __rrshift__, __irshift__ = arithmetic(ops.RIGHT_SHIFT)
    __neg__ = unary(ops.NEGATIVE)
    __pos__ = unary(ops.POSITIVE)
    __abs__ = unary(ops.ABSOLUTE)
    __invert__ = unary(ops.INVERT)
    __eq__ = comparison(ops.EQUAL)  # type: ignore[assignment]
    __ne__ = comparison(ops.NOT_EQUAL)  # type: ignore[assignment]
    __lt__ = comparison(ops.LESS)
    __le__ = comparison(ops.LESS_EQUAL)
    __gt__ = comparison(ops.GREATER)
    __ge__ = comparison(ops.GREATER_EQUAL)
    __contains__ = contains

    mul_add = _methods.mul_add
    reverse = _methods.reverse
    real = property(_methods.real, _methods.set_real)
    imag = property(_methods.imag, _methods.set_imag)
    conj = conjugate = _methods.conj

    # Reductions

    all = _methods.reduction("all")
    any = _methods.reduction("any")
    max = _methods.reduction("max")
    min = _methods.reduction("min")
    sum = _methods.reduction("sum")

    # Conversions

    item = _conversions.item
    __bool__ = _conversions.truth
    __int__ = _conversions.to_number(int)
    __float__ = _conversions.to_number(float)
    __complex__ = _conversions.to_number(complex)
    __array__ = _conversions.to_numpy
    __copy__ = _conversions.shallow_copy
    __deepcopy__ = _conversions.deep_copy
    __getstate__ = _conversions.get_state
    __setstate__ = _conversions.set_state

    def __format__(self, specification: str) -> str:
        return format(self.get(), specification)

    def __str__(self) -> str:
        return str(self.get())

    def __repr__(self) -> str:
        return repr(self.get())

    # Other libraries

    __cuda_array_interface__ = property(_export.array_interface)
    __dlpack__ = _export.export_dlpack
    __dlpack_device__ = _export.dlpack_device

    def bind_to_texref(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: CUDA 12 removed texture references. Use `driver.TextureObject`."""
        refuse_texture_references()

    bind_to_texref_ext = bind_to_texref


def _require_fit(layout: Layout, gpudata: Any) -> None:
    """Refuse memory that is known not to hold `layout`, before a kernel can fault on it."""
    if isinstance(gpudata, GPUArray | np.ndarray):
        raise TypeError(
            "gpudata is an address, not an array: pass the array's address, and base=array"
        )
    if hasattr(gpudata, "__int__"):
        require_aligned(layout, int(gpudata))
    is_sized = isinstance(gpudata, driver.DeviceAllocation)
    if is_sized and (layout.start < 0 or layout.end > gpudata.size):
        raise ValueError(
            f"an array of shape {layout.shape}, strides {layout.strides} and dtype {layout.dtype} "
            f"does not fit in an allocation of {gpudata.size} bytes"
        )


def new_array(layout: Layout, allocator: Allocator | None = None) -> GPUArray:
    """The fast constructor, for a layout that has no gaps."""
    array = object.__new__(GPUArray)
    array._layout = layout
    array.allocator = allocator = allocator or driver.cached_alloc
    array.gpudata = (allocator if layout.nbytes else driver.cached_alloc)(layout.nbytes)
    return array
