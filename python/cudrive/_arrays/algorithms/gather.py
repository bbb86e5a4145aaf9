"""Reading and writing the elements that arrays of indices name.

An index out of bounds raises IndexError before anything is written, so these functions wait for the
device. With `stream=`, or in a capture, they must not: a bad index then fails an assertion in the
kernel instead.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cudrive import driver
from cudrive._arrays.codegen.kernels import (
    ACCESS_BYTES,
    THREADS,
    CParameter,
    generated_kernel,
    remembered,
)
from cudrive._arrays.model.layout import (
    Layout,
    Shape,
    broadcast_strides,
    collapse,
    dense_layout,
    pack_geometry,
)
from cudrive._arrays.model.storage import Array, class_of, new_result
from cudrive._arrays.model.streams import can_wait, finish
from cudrive._arrays.model.types import INT64, input_type
from cudrive._core import peek_address

from .map import require_distinct_elements
from .operands import overlaps
from .transfer import copied, download

_LIBRARY = ("numbers", "strided", "gather")
_ITEMS_PER_THREAD = 4
_WORDS = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "long long", 16: "uint4"}


class Axis(NamedTuple):
    """The axis that an array of indices runs along. `number` is None for a flattened array."""

    extent: int
    stride: int
    shift: int = 0
    number: int | None = None


class Selection(NamedTuple):
    """Elements of `base`, in an array of shape `before + picks + after`.

    The arrays of `indices` broadcast to `picks`. Each runs along one of `axes`. `strides` are the
    steps through `base` for each axis of the whole shape, if any of them is not zero.
    """

    base: Array
    indices: Sequence[Array]
    axes: tuple[Axis, ...]
    picks: Shape
    before: Shape = ()
    after: Shape = ()
    strides: Shape = ()
    #: True for indices that came from masks, or that were checked on the host.
    in_bounds: bool = False
    is_unique: bool = False

    @property
    def shape(self) -> Shape:
        return self.before + self.picks + self.after


def gather(selection: Selection, stream: Any) -> Array:
    """A new array with the selected elements."""
    base = selection.base
    cls = class_of(base, *selection.indices)
    result = new_result(dense_layout(selection.shape, base.dtype), base.allocator, stream, cls)
    if result._layout.nbytes:
        _run("Gather", result, selection, stream)
    elif not selection.in_bounds:
        locate(selection, stream)
    return result


def locate(selection: Selection, stream: Any) -> Selection:
    """Check the indices, and return the selection with byte offsets in their place."""
    offsets = new_result(dense_layout(selection.picks, INT64), None, stream)
    if offsets.size:
        _run("Locate", offsets, selection._replace(before=(), after=(), strides=()), stream)
    # Every offset is a multiple of this, which limits how wide a word may be moved to it.
    alignment = math.gcd(ACCESS_BYTES, *(axis.stride for axis in selection.axes))
    return selection._replace(indices=[offsets], axes=(Axis(0, alignment),), in_bounds=True)


def scatter(located: Selection, values: Array, stream: Any) -> None:
    """Write `values`, which broadcast to the selection. Of repeated indices, the last one wins."""
    if not math.prod(located.shape) or not values.itemsize:
        return
    require_distinct_elements(located.base._layout)
    if overlaps(values, located.base):
        values = copied(values, "K", stream)
    picks = slice(len(located.before), len(located.before) + len(located.picks))
    if not located.is_unique and any(broadcast_strides(values._layout, located.shape)[picks]):
        located = located._replace(indices=[_without_repeats(located.indices[0], stream)])
    _run("Scatter", values, located, stream)


def fill_masked(array: Array, mask: Array, value: Array, stream: Any) -> None:
    """Write one value wherever `mask` is true. This needs no count, and so no wait."""
    kept = copied(mask, "K", stream) if overlaps(mask, array) else mask
    whole = Selection(array, [kept], (Axis(0, 0),), array.shape, (), (), array.strides, True, True)
    scatter(whole, value, stream)


def check_on_host(indices: Any, axis: Axis) -> None:
    """Raise NumPy's IndexError for the first of a host array's indices that is out of bounds."""
    low, high = -axis.extent - axis.shift, axis.extent - axis.shift
    if indices.size and not low <= int(indices.min()) <= int(indices.max()) < high:
        index = next(index for index in map(int, indices.flat) if not low <= index < high)
        place = "an array of" if axis.number is None else f"axis {axis.number} with"
        raise IndexError(
            f"index {index + axis.shift} is out of bounds for {place} size {axis.extent}"
        )


def _run(action: str, plain: Array, selection: Selection, stream: Any) -> None:
    base, indices = selection.base, selection.indices
    address_bits = (peek_address(plain.gpudata) | peek_address(base.gpudata)) % ACCESS_BYTES
    layouts = tuple([array._layout for array in indices])
    key = (action, plain._layout, address_bits, layouts, *selection[2:7])
    launch, grid, tail = remembered(key, lambda: _plan(*key))
    arguments = (plain.gpudata, base.gpudata, *[array.gpudata for array in indices], *tail)
    if selection.in_bounds or stream is not None or not can_wait(stream):
        launch(grid, (THREADS,), stream, *arguments, 0)
        return

    # The flag for a bad index lies in pinned host memory, which is quicker than copying one back.
    idle_flags: list[tuple[Any, int]] = remembered(_new_flag, list)
    try:
        flag, address = idle_flags.pop()
    except IndexError:
        flag, address = _new_flag()
    launch(grid, (THREADS,), stream, *arguments, address)
    finish(stream)
    if not flag[0]:
        idle_flags.append((flag, address))
        return
    for array, axis in zip(indices, selection.axes, strict=True):
        host = np.empty(array.shape, array.dtype)
        download(array, host, stream, wait=True)
        check_on_host(host, axis)
    raise IndexError("an index was out of bounds, and has been changed since")


def _new_flag() -> tuple[Any, int]:
    flag: Any = driver.pagelocked_zeros(1, np.uint32, mem_flags=driver.host_alloc_flags.DEVICEMAP)
    return flag, flag.base.get_device_pointer()


def _plan(
    action: str,
    plain: Layout,
    address_bits: int,
    indices: Sequence[Layout],
    axes: Sequence[Axis],
    picks: Shape,
    before: Shape,
    after: Shape,
    strides: Shape,
) -> tuple[Any, tuple[int], tuple[Any, ...]]:
    shape = before + picks + after
    # An element's bytes are one more axis. So every dtype shares the kernels, and rows that are
    # contiguous move in the widest words that their alignment allows.
    all_strides = [
        (*broadcast_strides(plain, shape), 1),
        (*(strides or [0] * len(shape)), 1),
        *(
            (*[0] * len(before), *broadcast_strides(layout, picks), *[0] * len(after), 0)
            for layout in indices
        ),
    ]
    extents, steps = collapse((*shape, plain.dtype.itemsize), all_strides)
    word = 1
    if extents and [each[-1] for each in steps] == [1, 1, *[0] * len(indices)]:
        outer = (*steps[0][:-1], *steps[1][:-1], *(axis.stride for axis in axes))
        word = math.gcd(ACCESS_BYTES, address_bits, extents[-1], *outer)
        word = INT64.itemsize if action == "Locate" else word
        in_words = [(*each[:-1], each[-1] * word) for each in steps]
        extents, steps = collapse((*extents[:-1], extents[-1] // word), in_words)
    rank, geometry = pack_geometry(extents, steps)
    count = math.prod(extents)

    index_types = [
        "Offset" if action == "Scatter" and layout.dtype == INT64 else input_type(layout.dtype)
        for layout in indices
    ]
    parameters = [
        CParameter(f"{_WORDS[word]}* plain", "P"),
        CParameter(f"{_WORDS[word]}* base", "P"),
        *(CParameter(f"const {name}* indices{k}", "P") for k, name in enumerate(index_types)),
        *(CParameter(f"Axis axis{k}", "24s") for k in range(len(indices))),
        CParameter(f"Geometry<{rank}, {len(steps)}> geometry", f"{len(geometry)}s"),
        CParameter("long long count", "q"),
        CParameter("unsigned* flag", "P"),
    ]
    counter = "unsigned" if count < 2**31 else "unsigned long long"
    body = [
        f"for_each_place<{action}<{_WORDS[word]}>, {counter}, {_ITEMS_PER_THREAD}>(",
        "    plain, base, geometry, count, flag, [&](const auto& place) {",
        "  long long offset = 0;",
        *(
            f"  offset = both(offset, offset_of(*place.template in<{k + 2}>(indices{k}), axis{k}));"
            for k in range(len(indices))
        ),
        "  return offset;",
        "});",
    ]
    function = generated_kernel(f"gpuarray_{action.lower()}", _LIBRARY, parameters, body)
    tail = (*(struct.pack("3q", *axis[:3]) for axis in axes), geometry, count)
    return function.prepared_async_call, (-(-count // (THREADS * _ITEMS_PER_THREAD)),), tail


def _without_repeats(offsets: Array, stream: Any) -> Array:
    def generated() -> driver.Function:
        parameters = [
            CParameter("const long long* offsets", "P"),
            CParameter("long long count", "q"),
            CParameter("long long* table", "P"),
            CParameter("int table_bits", "i"),
            CParameter("long long* kept", "P"),
        ]
        body = ["drop_repeats(offsets, count, table, table_bits, kept);"]
        return generated_kernel("gpuarray_drop_repeats", _LIBRARY, parameters, body)

    count = offsets.size
    table_bits = (count + count // 2).bit_length()
    table = new_result(dense_layout((1 << table_bits,), INT64), None, stream)
    kept = new_result(offsets._layout, None, stream)
    driver.memset_d8_async(table.gpudata, 0xFF, table.nbytes, stream)
    for target in (0, kept.gpudata):
        remembered(_without_repeats, generated).prepared_async_call(
            (-(-count // THREADS),),
            (THREADS,),
            stream,
            *(offsets.gpudata, count, table.gpudata, table_bits, target),
        )
    return kept
