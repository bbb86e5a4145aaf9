"""Tensor maps, which describe an array to the bulk copy engine of compute capability 9.0."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, SupportsIndex

from cudrive import _core
from cudrive._checks import ArrayView, view_of
from cudrive.driver._context import Context

if TYPE_CHECKING:
    from typing_extensions import Self

    from cudrive.driver._types import Shape

# The driver's codes. A copy moves any other type as unsigned integers of its size.
_FLOATS = {"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_SIGNED = {"int32": 3, "int64": 5}
_UNSIGNED_OF_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}
_SWIZZLES = (0, 32, 64, 128)
_PROMOTIONS = (0, 64, 128, 256)
_FILLS = ("zero", "nan")

_ALIGNMENT = 16


class TensorMap(bytes):
    """The 128 bytes of a ``const __grid_constant__ CUtensorMap`` parameter. It keeps `array` alive.

    :param array: a device or managed array of one to five axes, of which the last has no gaps.
    :param box: the shape of the tile that one copy moves, in the order of the array's axes. A
        kernel gives its coordinates in the reverse order: the first is along the last axis.
    :param element_strides: the step along each axis. A copy takes every n-th element of the box.
    :param swizzle: the bytes within which rows are shuffled in shared memory: 0, 32, 64 or 128.
    :param l2_promotion: the bytes that L2 fetches at a time: 0, 64, 128 or 256.
    :param fill: what is read beyond the array's edge: ``"zero"`` or ``"nan"``.
    :param read_only: a promise that no kernel stores through the map. It is needed if a row's
        bytes are no multiple of 16, because a store would overwrite what follows each row.
    """

    array: Any
    """The array that it describes."""
    box: tuple[int, ...]
    """The shape of a tile."""
    box_bytes: int
    """The bytes that one copy moves, which its barrier must expect."""

    def __new__(
        cls,
        array: Any,
        box: Shape,
        *,
        element_strides: Shape | None = None,
        swizzle: int = 0,
        l2_promotion: int = 0,
        fill: Literal["zero", "nan"] = "zero",
        read_only: bool = False,
    ) -> Self:
        view = view_of(array, "A tensor map's array")
        if view is None:
            raise TypeError(f"A tensor map needs an array, not {type(array).__name__}.")
        address = _core.address_of(array)
        strides = _checked_strides(view, address)
        tile = _per_axis("box", box, view, most=256)
        ones = (1,) * len(tile)
        given = ones if element_strides is None else element_strides
        steps = _per_axis("element_strides", given, view, most=8)
        options = (
            _code("swizzle", swizzle, _SWIZZLES),
            _code("l2_promotion", l2_promotion, _PROMOTIONS),
            _code("fill", fill, _FILLS),
        )
        _check_row(tile[-1] * view.dtype.itemsize, steps[-1], swizzle)
        data_type = _data_type(view, fill)
        counts = (math.ceil(extent / step) for extent, step in zip(tile, steps, strict=True))
        box_bytes = math.prod(counts) * view.dtype.itemsize
        if not read_only:
            _check_stores(view)
        _check_device(box_bytes)

        encoded = _core.encode_tensor_map(
            data_type, address, view.shape[::-1], strides[::-1], tile[::-1], steps[::-1], *options
        )
        self = super().__new__(cls, encoded)
        self.array, self.box, self.box_bytes = array, tile, box_bytes
        return self

    def __repr__(self) -> str:
        return f"<TensorMap with box {self.box}>"

    __str__ = __repr__

    def __reduce__(self) -> NoReturn:
        raise TypeError("Cannot pickle or copy a TensorMap: it holds an address of this process.")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(f"A tensor map {fault}.")


def _checked_strides(view: ArrayView, address: int) -> tuple[int, ...]:
    """The strides of all axes but the last."""
    shape, strides, dtype = view
    _require(1 <= len(shape) <= 5, f"needs an array of 1 to 5 axes, not {len(shape)}")
    _require(
        all(1 <= extent <= 2**32 for extent in shape),
        f"needs from 1 to 2**32 elements along each axis, but the shape is {shape}",
    )
    _require(
        shape[-1] == 1 or strides[-1] == dtype.itemsize,
        f"needs a last axis with no gaps, but the strides are {strides}. "
        "For an array in Fortran order, give its transpose",
    )
    _require(
        address % _ALIGNMENT == 0,
        f"needs an address that is a multiple of {_ALIGNMENT}, but it starts at {address:#x}",
    )
    # No step is ever taken along an axis of one element.
    outer = [_ALIGNMENT if n == 1 else stride for stride, n in zip(strides, shape, strict=True)]
    for axis, stride in enumerate(outer[:-1]):
        _require(
            0 <= stride < 2**40 and stride % _ALIGNMENT == 0,
            f"needs strides that are multiples of {_ALIGNMENT} bytes, from 0 to below 2**40, but "
            f"strides[{axis}] is {stride}. Allocate longer rows, and give a slice of them",
        )
    return tuple(outer[:-1])


def _per_axis(name: str, given: Shape, view: ArrayView, most: int) -> tuple[int, ...]:
    items: Any = given if hasattr(given, "__len__") else (given,)
    if not all(isinstance(item, SupportsIndex) for item in items):
        raise TypeError(f"{name} must be a tuple of integers, not {given!r}.")
    values = tuple(map(operator.index, items))
    _require(
        len(values) == len(view.shape),
        f"needs one number in {name} for each axis of the shape {view.shape}, not {values}",
    )
    for axis, value in enumerate(values):
        _require(1 <= value <= most, f"needs {name}[{axis}] to be from 1 to {most}, not {value}")
    return values


def _code(name: str, value: object, valid: Sequence[object]) -> int:
    _require(value in valid, f"needs {name} to be one of {valid}, not {value!r}")
    return valid.index(value)


def _check_row(size: int, step: int, swizzle: int) -> None:
    row = f"but the last axis of box is {size} bytes"
    _require(size % _ALIGNMENT == 0, f"needs rows of a multiple of {_ALIGNMENT} bytes, {row}")
    _require(not swizzle or size <= swizzle, f"with swizzle={swizzle} takes no longer rows, {row}")
    _require(step == 1, "cannot skip along the last axis: element_strides must end in 1")


def _check_stores(view: ArrayView) -> None:
    row = view.shape[-1] * view.dtype.itemsize
    _require(
        row % _ALIGNMENT == 0,
        f"stores whole pieces of {_ALIGNMENT} bytes, so it would overwrite the "
        f"{-row % _ALIGNMENT} bytes after each row of {row}. Give it rows of a multiple of "
        f"{_ALIGNMENT} bytes, or pass read_only=True if no kernel stores through it",
    )


def _data_type(view: ArrayView, fill: str) -> int:
    dtype = view.dtype
    _require(
        dtype.itemsize in _UNSIGNED_OF_SIZE,
        f"needs elements of 1, 2, 4 or 8 bytes, but {dtype} has {dtype.itemsize}",
    )
    if not dtype.isnative:
        raise TypeError(
            f"A tensor map cannot take an array of {dtype}, whose bytes are swapped. Convert it "
            "with astype(dtype.newbyteorder('='))."
        )
    _require(fill != "nan" or dtype.name in _FLOATS, f'with fill="nan" needs floats, not {dtype}')
    return (_FLOATS | _SIGNED).get(dtype.name, _UNSIGNED_OF_SIZE[dtype.itemsize])


def _check_device(box_bytes: int) -> None:
    device = Context.get_device()
    major, minor = device.compute_capability()
    if major < 9:
        raise _core.LogicError(
            f"A tensor map needs compute capability 9.0 or later; {device.name()} has "
            f"{major}.{minor}." + (" Set CUDRIVE_SIM_GPU=sm_90." if _core.is_simulator() else "")
        )
    most = device.max_shared_memory_per_block_optin
    _require(
        box_bytes <= most,
        f"needs a box that fits in {most} bytes of shared memory, not {box_bytes}",
    )
