"""Where the elements of any library's array lie, and whether an access keeps to them."""

from __future__ import annotations

import array as array_module
import ctypes
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cudrive import _core
from cudrive._patterns import lazy_regex

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_TYPED_BUFFERS = (memoryview, array_module.array, ctypes.Array)
_NUMBER_FORMAT = lazy_regex(r"[@=<>!]?Z?[?bBhHiIlLqQefd]")


class OverrunError(_core.LogicError, ValueError):
    """An access would pass an array's end. Passing an allocation's is a `LogicError` too."""


class ArrayView(NamedTuple):
    """A shape, strides in bytes, and the elements' type."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def bounds(self) -> tuple[int, int]:
        """The bytes that the elements span, counted from the first element."""
        reaches = [stride * (extent - 1) for stride, extent in self.axes]
        start = sum(reach for reach in reaches if reach < 0)
        return start, sum(reaches) - start + (self.dtype.itemsize if self.nbytes else 0)

    @property
    def axes(self) -> list[tuple[int, int]]:
        """The stride and the extent of each axis along which there is a step to take."""
        steps = zip(self.strides, self.shape, strict=True)
        return [] if 0 in self.shape else [axis for axis in steps if axis[1] > 1]

    @property
    def order(self) -> str | None:
        """Whether the axes lie as in "C" or as in "Fortran", even with gaps. None if in both."""
        strides = [stride for stride, _ in self.axes]
        if len(strides) < 2:
            return None
        return "C" if strides[0] > strides[-1] else "Fortran"

    def is_contiguous(self, order: str) -> bool:
        """Whether the elements fill their memory in the order "C" or "F"."""
        return not _beyond_run(self.axes[::-1] if order == "C" else self.axes, self.dtype)[1]


class Span(NamedTuple):
    """The bytes that a copy, a fill or a texture touches: `depth` slices of `height` rows."""

    width: int
    height: int = 1
    pitch: int = 0
    depth: int = 1
    slice_pitch: int = 0
    start: int = 0


def view_of(array: Any, name: str, interface: Mapping[str, Any] | None = None) -> ArrayView | None:
    """Describe a host or device array, and refuse one with a mask. None for memory of no type.

    `interface` is its ``__cuda_array_interface__``, if that has been read already.
    """
    refuse_mask(array, name)
    if isinstance(array, _TYPED_BUFFERS):
        buffer = memoryview(array)
        if not (isinstance(buffer.obj, np.ndarray) or _NUMBER_FORMAT.fullmatch(buffer.format)):
            return None  # NumPy cannot describe pointers or bit-fields.
        array = np.asarray(buffer)
    # A GPUArray is asked directly, since reading its interface counts as lending it.
    if interface is None and not isinstance(array, np.ndarray) and not hasattr(array, "_layout"):
        interface = _core.array_interface_of(array)
    if interface is not None and interface.get("mask") is not None:
        raise TypeError(f"{name} has a mask, {_MASK_IS_LOST} Pass a copy in which they are filled.")
    shape, strides, dtype = (getattr(array, field, None) for field in ArrayView._fields)
    if interface is None or "typestr" not in interface or "shape" not in interface:
        if isinstance(shape, tuple) and isinstance(strides, tuple) and isinstance(dtype, np.dtype):
            return ArrayView(shape, strides, dtype)
        return None
    # An interface may leave out the fields of a record, and cannot name a bfloat16.
    if not isinstance(dtype, np.dtype) or "V" not in interface["typestr"]:
        dtype = _dtype_in(interface)
    if dtype is None:
        return None
    shape = tuple(interface["shape"])
    dense = (math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))
    return ArrayView(shape, tuple(interface.get("strides") or dense), dtype)


def _dtype_in(interface: Mapping[str, Any]) -> np.dtype[Any] | None:
    try:
        if any(field[0] for field in interface.get("descr") or ()):
            return np.lib.format.descr_to_dtype(interface["descr"])  # type: ignore[no-untyped-call, no-any-return, unused-ignore]
        return np.dtype(interface["typestr"])  # type: ignore[no-any-return, unused-ignore]
    except (TypeError, ValueError):  # A type of that library's own.
        return None


_MASK_IS_LOST = "which the device would not see, so that masked cells would count as data."


def refuse_mask(array: Any, name: str) -> None:
    """Raise if `array` is one of ``numpy.ma`` in which a cell is masked."""
    masked = sys.modules.get("numpy.ma")  # Importing it would take longer than importing cudrive.
    if masked is None or not isinstance(array, getattr(masked, "MaskedArray", ())):
        return
    # The mask of an array of records has a field for each of theirs, so its bytes are searched.
    if b"\1" in masked.getmask(array).tobytes():
        raise TypeError(
            f"{name} has a mask, {_MASK_IS_LOST} Pass its filled(value), or its data and its mask "
            "as two arrays."
        )


def host_array(value: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """``numpy.asarray``, but for an array whose mask that would drop."""
    if type(value) is not np.ndarray:
        refuse_mask(value, "The host array")
    return np.asarray(value, dtype)


def require_contiguous(view: ArrayView, name: str, remedy: str) -> None:
    """Raise unless the elements fill their memory, in C or Fortran order."""
    if view.is_contiguous("C") or view.is_contiguous("F"):
        return
    if any(stride < 0 for stride, _ in view.axes):
        fault = "a view that runs backwards"
    elif _beyond_run(sorted(view.axes), view.dtype)[1]:
        fault = "a view with gaps" if min(view.axes)[0] else "a view that repeats its elements"
    else:
        fault = "a view whose axes are in neither C nor Fortran order"
    raise ValueError(
        f"{name} is not contiguous, but {fault}: its shape is {view.shape}, and its strides are "
        f"{view.strides}. {remedy}"
    )


def require_within(view: ArrayView, span: Span, name: str) -> None:
    """Raise unless each byte of `span` belongs to an element.

    A view may have gaps between its rows, if the pitch of `span` steps over them.
    """
    if min(span.width, span.height, span.depth) <= 0:
        return
    strides = [stride for stride, _ in view.axes]
    is_ordered = strides in (sorted(strides), sorted(strides, reverse=True))
    if not is_ordered or min(strides, default=1) <= 0 or span.height == span.depth == 1:
        require_contiguous(view, name, _USE_A_COPY)
    run, outer = _beyond_run(sorted(view.axes), view.dtype)
    size = view.bounds[1]
    end = span.start + (span.depth - 1) * span.slice_pitch + (span.height - 1) * span.pitch
    if (end := end + span.width) > size:
        raise OverrunError(
            f"{name} spans {size} bytes, so {end} bytes would overrun it. Check the sizes and the "
            "dtypes. To reach beyond a view, pass its address."
        )
    if not outer:
        return
    rows = np.arange(span.height, dtype=np.int64) * span.pitch + span.start
    offsets = np.arange(span.depth, dtype=np.int64)[:, None] * span.slice_pitch + rows
    is_within = True
    for stride, extent in reversed(outer):
        index, offsets = np.divmod(offsets, stride)
        is_within &= bool(index.max() < extent)
    if not is_within or offsets.max() + span.width > run:
        raise ValueError(
            f"{name} is a view with gaps, and rows of {span.width} bytes with a pitch of "
            f"{span.pitch} would touch them: its shape is {view.shape}, and its strides are "
            f"{view.strides}. Take the pitch from its strides, or pass a copy() of it."
        )


_USE_A_COPY = (
    "Use a copy() of it, or the get() and set() of a GPUArray, which follow the strides. "
    "For the memory from its first element on, pass its address."
)


def _beyond_run(
    fastest_first: list[tuple[int, int]], dtype: np.dtype[Any]
) -> tuple[int, list[tuple[int, int]]]:
    """The bytes that the fastest axes fill with no gaps, and the axes that are left."""
    run = dtype.itemsize
    for count, (stride, extent) in enumerate(fastest_first):
        if stride != run:
            return run, fastest_first[count:]
        run *= extent
    return run, []
