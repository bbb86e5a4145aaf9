"""Matching the values of a call with the parameters of a kernel that a user wrote."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cudrive._arrays.algorithms.operands import as_array
from cudrive._arrays.codegen.kernels import CParameter
from cudrive._arrays.model.storage import Array
from cudrive._checks import check_elements
from cudrive.tools import VectorArg

from .parameters import Declared, require_aligned_for, scalar_converter, vector_alignment


class Signature:
    """The parameters of the kernel `name`."""

    def __init__(self, name: str, arguments: Sequence[Declared]) -> None:
        self._name, self._arguments = name, arguments
        self.count = len(arguments)
        #: The parameters that take arrays, by their places.
        self.pointers = {
            place: each for place, each in enumerate(arguments) if isinstance(each, VectorArg)
        }
        if not self.pointers:
            raise ValueError(f"{name} needs at least one pointer among its arguments")
        # An array of the declared dtype needs no check, unless its C type asks for more alignment.
        self._plain_dtypes = [
            (place, None if vector_alignment(each.dtype) else each.dtype)
            for place, each in self.pointers.items()
        ]
        self._scalars = [
            (place, scalar_converter(each))
            for place, each in enumerate(arguments)
            if place not in self.pointers
        ]

    def declare(self) -> list[CParameter]:
        """The parameters of a kernel that takes what `bind` gives."""
        return [
            CParameter(
                each.declarator(), "P" if place in self.pointers else f"{each.dtype.itemsize}s"
            )
            for place, each in enumerate(self._arguments)
        ]

    def bind(self, args: Sequence[Any], stream: Any) -> tuple[list[Any], list[Array]]:
        """The arguments with bytes in the place of each number, and the arrays among them."""
        if len(args) != self.count:
            declared = ", ".join(argument.declarator() for argument in self._arguments)
            raise TypeError(
                f"{self._name}({declared}) takes {self.count} arguments, but {len(args)} were given"
            )
        values = list(args)
        for place, convert in self._scalars:
            values[place] = convert(args[place])
        arrays = []
        for place, plain_dtype in self._plain_dtypes:
            array = args[place]
            is_plain = type(array) is getattr(array, "_plain", None)
            if not (is_plain and array._layout.dtype is plain_dtype):
                array = _checked(self.pointers[place], array, stream)
            arrays.append(array)
        return values, arrays


def _checked(declared: VectorArg, value: Any, stream: Any) -> Array:
    """The array passed for a pointer parameter, which may be another library's."""
    parameter = f"the parameter `{declared.declarator()}`"
    array = as_array(value, stream, parameter)
    check_elements(array, declared.dtype, parameter)
    # The kernel gets a copy of an array with gaps, and a new array is aligned for anything.
    if array.flags.forc:
        require_aligned_for(declared.dtype, array)
    return array
