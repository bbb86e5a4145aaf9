"""Matching the values of a call with the parameters of a kernel that a user wrote."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from cudrive._core import DeviceAllocation, peek_address
from cudrive.tools import VectorArg, dtype_to_ctype

from . import elements
from .kernels import Parameter
from .layout import Layout, collapse, geometry_bytes, pack_geometry
from .map import kept_from
from .operands import as_array, as_output
from .parameters import (
    Declared,
    LengthWarning,
    check_readable_as,
    doubt,
    scalar_converter,
    vector_alignment,
)
from .storage import Array, class_of
from .types import DType
from .usage import Usage, usage_of
from .views import transposed

#: For each parameter, the rank of strided.cuh's `View` that it becomes, or 0. Empty if none does.
Ranks = tuple[int, ...]


class _Pointer(NamedTuple):
    place: int
    declared: VectorArg
    plain_dtype: DType | None  # An array of this dtype needs no check.
    usage: Usage


class Signature:
    """The parameters of the kernel `name`. The texts are those of `usage_of`."""

    def __init__(
        self,
        name: str,
        arguments: Sequence[Declared],
        code: str,
        preamble: str,
        rest: str = "",
        options: Sequence[str] = (),
    ) -> None:
        self._described = (name, arguments, code, preamble, rest, options)
        self._count = len(arguments)
        self._pointers = [
            _Pointer(
                place,
                each,
                None if vector_alignment(each.dtype) else each.dtype,
                usage_of(each.name, code, rest, preamble, options),
            )
            for place, each in enumerate(arguments)
            if isinstance(each, VectorArg)
        ]
        if not self._pointers:
            raise ValueError(f"{name} needs at least one pointer among its arguments")
        self._scalars = [
            (place, scalar_converter(each))
            for place, each in enumerate(arguments)
            if not isinstance(each, VectorArg)
        ]
        usages = list(enumerate(pointer.usage for pointer in self._pointers))
        self._always_indexed = [nth for nth, usage in usages if usage.always_indexed]
        self._read_and_written = [
            (read, written)
            for read, reading in usages
            for written, writing in usages
            if reading.only_read and writing.written
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Signature, self._described

    def bind(
        self, args: Sequence[Any], stream: Any, stays_within_first: bool = True
    ) -> tuple[list[Any], list[Array], Ranks]:
        """The values to launch with, the arrays among them, and which of those are `View`s."""
        if len(args) != self._count:
            name, arguments, *_ = self._described
            declared = ", ".join(argument.declarator() for argument in arguments)
            raise TypeError(
                f"{name}({declared}) takes {self._count} arguments, but {len(args)} were given"
            )
        if elements.held:
            for pointer in self._pointers:
                if pointer.usage.written and isinstance(args[pointer.place], Array):
                    elements.save_before_write(args[pointer.place], stream)
        values = list(args)
        for place, convert in self._scalars:
            values[place] = convert(args[place])
        arrays = []
        in_c_order = True
        for pointer in self._pointers:
            place, _, plain_dtype, _ = pointer
            array = args[place]
            is_plain = (
                type(array) is getattr(array, "_plain", None) and array._layout.dtype is plain_dtype
            )
            if not is_plain or array._read_only:
                array = _checked(pointer, array, stream)
            arrays.append(array)
            values[place] = array.gpudata
            in_c_order &= array._layout.c_contiguous

        has_gaps = not (in_c_order or all(array.flags.forc for array in arrays))
        for read, written in self._read_and_written if stays_within_first else ():
            one, other = arrays[read].gpudata, arrays[written].gpudata
            is_apart = type(one) is type(other) is DeviceAllocation and one is not other
            if not is_apart and self._covers(read, arrays, arrays[0]._layout.size - 1):
                arrays[read] = kept_from(arrays[written], arrays[read], stream)
                values[self._pointers[read].place] = arrays[read].gpudata
        if in_c_order:
            return values, arrays, ()
        walks = [array._layout for array in arrays] if has_gaps else self._paired_by_index(arrays)
        return values, arrays, self._pass_as_views(arrays, walks, values)

    def _paired_by_index(self, arrays: Sequence[Array]) -> list[Layout | None]:
        """For contiguous arrays: walks that take those in the other order in the first one's."""
        walks: list[Layout | None] = [None] * len(arrays)
        first = None
        for nth, (pointer, array) in enumerate(zip(self._pointers, arrays, strict=True)):
            layout = array._layout
            if pointer.usage.only_at_i and array.itemsize == pointer.declared.dtype.itemsize:
                first = first or layout
                if layout.shape == first.shape and layout.order != first.order:
                    walks[nth] = transposed(layout) if first.order == "F" else layout
        return [None] * len(walks) if class_of(*arrays)._rules.follows_memory else walks

    def _pass_as_views(
        self, arrays: Sequence[Array], walks: Sequence[Layout | None], values: list[Any]
    ) -> Ranks:
        """Replace each address by a `View`, where `i` is to count through a walk in C order."""
        ranks = [0] * self._count
        for (place, declared, *_), array, walk in zip(self._pointers, arrays, walks, strict=True):
            if walk is None or walk.c_contiguous:
                continue
            if array.itemsize != declared.dtype.itemsize:
                raise TypeError(
                    f"the parameter `{declared.declarator()}` can take an array of {array.dtype} "
                    "only if all arrays are contiguous; pass copies"
                )
            ranks[place], geometry = pack_geometry(*collapse(walk.shape, [walk.strides]))
            values[place] = peek_address(array.gpudata).to_bytes(8, sys.byteorder) + geometry
        return tuple(ranks) if any(ranks) else ()

    def _covers(self, nth: int, arrays: Sequence[Array], last: int) -> bool:
        return last < arrays[nth]._layout.nbytes // self._pointers[nth].declared.dtype.itemsize

    def check_reach(self, arrays: Sequence[Array], last: int) -> None:
        """Warn if the kernel is certain to pass an array's end as `i` runs up to `last`."""
        for nth in self._always_indexed:
            if not self._covers(nth, arrays, last):
                declared = self._pointers[nth].declared
                size = arrays[nth]._layout.nbytes // declared.dtype.itemsize
                message = f"`{declared.name}` has {size} elements, but i reaches {last}."
                doubt(message, LengthWarning)


def _checked(pointer: _Pointer, value: Any, stream: Any) -> Array:
    """The array passed for a pointer parameter, which may be another library's."""
    parameter = f"the parameter `{pointer.declared.declarator()}`"
    array = as_array(value, stream, parameter)
    if pointer.usage.written:
        as_output(array, stream, f"the array for {parameter}")
    check_readable_as(pointer.declared.dtype, array, parameter)
    return array


def declare(arguments: Sequence[Declared], ranks: Ranks) -> list[Parameter]:
    """The parameters of a kernel, with a `View` for each rank above 0."""
    return [
        Parameter(
            f"const cudrive::View<{dtype_to_ctype(argument.dtype)}, {rank}> {argument.name}",
            f"{8 + geometry_bytes(rank, 1)}s",
        )
        if rank
        else Parameter(argument.declarator(), argument.struct_char)
        for argument, rank in zip(arguments, ranks or [0] * len(arguments), strict=True)
    ]
