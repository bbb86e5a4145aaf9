"""Matching the values of a call with the parameters of a kernel that a user wrote."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import Any

from cudrive.gpuarray._array import GPUArray
from cudrive.gpuarray._layout import collapse, pack_geometry
from cudrive.tools import VectorArg, dtype_to_ctype

from ._arguments import Parameter, as_array, checks_are_on, scalar_converter, vector_alignment

#: For each parameter, the rank of strided.cuh's `View` that it becomes, or 0. Empty if none does.
Ranks = tuple[int, ...]

# Whatever could keep `x[i]` from being evaluated, or change what it means.
_DOUBT = r"""[?&#"]|\|\||/[/*]|\b(if|for|while|switch|return|break|continue|goto|sizeof|and|or)\b"""


class Signature:
    """The parameters of the kernel `name`.

    `code` is all that the kernel runs for an index `i`, and `preamble` stands before the kernel.
    """

    def __init__(self, name: str, arguments: Sequence[Parameter], code: str, preamble: str) -> None:
        self._described = (name, arguments, code, preamble)
        self._count = len(arguments)
        placed = list(enumerate(arguments))
        self._pointers = [
            (place, each, None if vector_alignment(each.dtype) else each.dtype)
            for place, each in placed
            if isinstance(each, VectorArg)
        ]
        if not self._pointers:
            raise ValueError(f"{name} needs at least one pointer among its arguments")
        self._scalars = [
            (place, scalar_converter(each))
            for place, each in placed
            if not isinstance(each, VectorArg)
        ]
        self._indexed_by_i = [
            (nth, each)
            for nth, (_, each, _) in enumerate(self._pointers)
            if _always_indexes(each.name, code, preamble)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Signature, self._described

    def bind(self, args: Sequence[Any], stream: Any) -> tuple[list[Any], list[GPUArray], Ranks]:
        """The values to launch with, the arrays among them, and which of those are `View`s."""
        if len(args) != self._count:
            name, arguments, *_ = self._described
            declared = ", ".join(argument.declarator() for argument in arguments)
            raise TypeError(
                f"{name}({declared}) takes {self._count} arguments, but {len(args)} were given"
            )
        values = list(args)
        for place, convert in self._scalars:
            values[place] = convert(args[place])
        arrays = []
        has_gaps = False
        for place, argument, needs_no_check in self._pointers:
            array = args[place]
            if type(array) is not GPUArray or array._layout.dtype is not needs_no_check:
                array = as_array(argument, array, stream)
            arrays.append(array)
            values[place] = array.gpudata
            has_gaps |= not (array._layout.c_contiguous or array._layout.f_contiguous)
        return values, arrays, self._pass_as_views(arrays, values) if has_gaps else ()

    def _pass_as_views(self, arrays: Sequence[GPUArray], values: list[Any]) -> Ranks:
        ranks = [0] * self._count
        for (place, argument, _), array in zip(self._pointers, arrays, strict=True):
            if array._layout.c_contiguous:
                continue
            if array.itemsize != argument.dtype.itemsize:
                raise TypeError(
                    f"the parameter `{argument.declarator()}` can take an array of {array.dtype} "
                    "only if all arrays are contiguous; pass copies"
                )
            ranks[place], geometry = pack_geometry(*collapse(array.shape, [array.strides]))
            values[place] = array.ptr.to_bytes(8, sys.byteorder) + geometry
        return tuple(ranks)

    def require_reach(self, arrays: Sequence[GPUArray], last: int) -> None:
        """Raise if the kernel is certain to pass an array's end as `i` runs up to `last`."""
        for nth, argument in self._indexed_by_i:
            size = arrays[nth]._layout.nbytes // argument.dtype.itemsize
            if last >= size and checks_are_on():
                raise ValueError(
                    f"`{argument.name}` has {size} elements, but i reaches {last}. If its memory "
                    "does go further, CUDRIVE_CHECK_ARGS=0 turns this check off."
                )


def declare(arguments: Sequence[Parameter], ranks: Ranks) -> tuple[list[str], str]:
    """The C declarations of the parameters, and their codes for `Function.prepare`."""
    declarations, codes = [], ""
    for argument, rank in zip(arguments, ranks or [0] * len(arguments), strict=True):
        view = f"const cudrive::View<{dtype_to_ctype(argument.dtype)}, {rank}> {argument.name}"
        declarations.append(view if rank else argument.declarator())
        codes += f"{8 + 16 * rank}s" if rank else argument.struct_char
    return declarations, codes


def _always_indexes(name: str, code: str, preamble: str) -> bool:
    """Whether `code` has `name[i]`, and nothing in sight could guard it or move it."""
    element = rf"(?<![\w.>]){name}\s*\[\s*i\s*\]"
    changes = rf"\b(i|{name})\s*(=[^=]|[-+*/%^|<>]+=|\+\+|--)|(\+\+|--)\s*(i|{name})\b"
    return (
        re.search(element, code) is not None
        and not re.search(f"{_DOUBT}|{changes}", code)
        and not re.search(r"#\s*define\s+\w+\(", preamble)
    )
