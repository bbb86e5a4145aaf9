"""A kernel's parameters, from its PTX header and from its C++ signature."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from cudrive._declarations import Declared
from cudrive._mangling import CType, demangle


class Number(NamedTuple):
    """A scalar type. Its kind is NumPy's letter, with I for either sign and B for a bfloat16."""

    kind: str
    size: int


class Element(NamedTuple):
    """What a parameter holds or points to. A size of zero is not known."""

    type: CType
    size: int
    alignment: int
    #: The one type of number that it is, or is full of.
    number: Number | None


class Parameter(NamedTuple):
    """One parameter, as the extension takes it.

    Its kind is that of a `Number`, or P for a pointer, S for a struct and ? if it is not known.
    """

    kind: str
    size: int
    alignment: int
    offset: int = 0
    #: Its type in C++.
    spelling: str = ""
    #: The one type of number that a struct is full of.
    member: Number | None = None


_LONG = struct.calcsize("l")
_NUMBERS = {
    "bool": Number("b", 1),
    "char": Number("I", 1),
    "signed char": Number("i", 1),
    "unsigned char": Number("u", 1),
    "short": Number("i", 2),
    "unsigned short": Number("u", 2),
    "int": Number("i", 4),
    "unsigned int": Number("u", 4),
    "long": Number("i", _LONG),
    "unsigned long": Number("u", _LONG),
    "long long": Number("i", 8),
    "unsigned long long": Number("u", 8),
    "float": Number("f", 4),
    "double": Number("f", 8),
    "__half": Number("f", 2),
    "__nv_bfloat16": Number("B", 2),
}
_PAIRS = {"__half2": "__half", "__nv_bfloat162": "__nv_bfloat16"}
_ADDRESS = Number("u", 8)


def parameters_of(
    entry: str, declared: Declared | None, places: list[tuple[int, int]] | None
) -> tuple[list[Parameter] | None, list[Element | None]]:
    """The parameters of a kernel, if they are known, and what each one points to.

    `places` are the offsets and sizes that its machine code states.
    """
    parameters = _in_header(declared.header) if declared else None
    if places is not None:
        sizes = [size for _, size in places]
        # Declarations that do not fit are another kernel's, and say nothing of this one.
        if parameters is None or [parameter.size for parameter in parameters] != sizes:
            parameters, declared = (
                [Parameter("?", size, 1, offset) for offset, size in places],
                None,
            )
    types = _in_signature(declared.signature) if declared else None
    types = types or _in_mangled_name(entry)
    if parameters is None or types is None or len(types) != len(parameters):
        return parameters, [None] * len(parameters or ())
    typed = [_typed(parameter, *type) for parameter, type in zip(parameters, types, strict=True)]
    return typed, [element if type.target else None for type, element in types]


def _in_header(header: str) -> list[Parameter] | None:
    parameters = []
    for declaration in filter(str.strip, header.split(",")):
        scalar = re.search(r"\.([usfb])(8|16|32|64)\b", declaration)
        if scalar is None:
            return None
        kind, size = {"f": "f", "b": "?"}.get(scalar[1], "I"), int(scalar[2]) // 8
        count = re.search(r"\[\s*(\d+)\s*\]", declaration)
        # An alignment after the type is that of what a pointer points to.
        aligned = re.search(r"\.align\s+(\d+)", declaration[: scalar.start()])
        alignment = int(aligned[1]) if aligned else size
        if count:
            kind, size = "S", size * int(count[1])
        elif ".ptr" in declaration:
            kind = "I"
        parameters.append(Parameter(kind, size, alignment))
    return parameters


def _in_signature(lowered: str) -> list[tuple[CType, Element]] | None:
    """Read an instance of the template in compiler/signatures.cuh."""
    symbol = demangle(lowered)
    if symbol is None or (listed := symbol.name.arguments[0].target) is None:
        return None
    types = []
    for described in listed.arguments:
        type, size, alignment, filling = (described.target or described).arguments
        element = _element_of(type)
        number = element.number or _NUMBERS.get(filling.name)
        types.append((type, Element(element.type, int(size.left), int(alignment.left), number)))
    return types


def _in_mangled_name(entry: str) -> list[tuple[CType, Element]] | None:
    symbol = demangle(entry)
    if symbol is None or symbol.parameters is None:
        return None
    return [(type, _element_of(type)) for type in symbol.parameters]


def _element_of(parameter: CType) -> Element:
    """What a type's name alone says."""
    type = parameter.target or parameter
    number, count = _ADDRESS if type.target else _NUMBERS.get(type.name), 1
    if type.name in _PAIRS:
        number, count = _NUMBERS[_PAIRS[type.name]], 2
    elif type.name.endswith("::complex") and type.arguments[:1]:
        part = type.arguments[0].name
        number = Number("c", 2 * _NUMBERS[part].size) if part in ("float", "double") else None
    size = number.size * count if number else 0
    return Element(type, size, size, number)


def _typed(parameter: Parameter, type: CType, element: Element) -> Parameter:
    parameter = parameter._replace(spelling=str(type))
    number = element.number
    if type.target:
        return parameter._replace(kind="P") if parameter.size == _ADDRESS.size else parameter
    if number is None or parameter.size % number.size:
        return parameter
    # PTX passes every class as bytes, __half included. It calls an enum an integer.
    is_class = type.name not in _NUMBERS or type.name.startswith("__")
    if parameter.kind == "S" or (parameter.kind == "?" and is_class):
        return parameter._replace(kind="S", member=number)
    return parameter._replace(kind=number.kind) if number.size == parameter.size else parameter
