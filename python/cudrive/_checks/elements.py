"""Whether the elements of an array mean the same to the code that is about to read them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cudrive import _core
from cudrive._vector_types import VECTOR_DTYPES

DType: TypeAlias = "np.dtype[Any]"


class Number(NamedTuple):
    """A scalar type.

    Its kind is NumPy's letter, or B for a bfloat16, P for a pointer, C for a plain `char` that is
    unsigned, > for a number with swapped bytes, and ? for bytes whose meaning is not known.
    """

    kind: str
    size: int


class Member(NamedTuple):
    """One number of an element, and the offsets at which it may lie."""

    number: Number
    places: range


class Element(NamedTuple):
    """What a parameter holds or points to. With a size of zero, such as `void`, anything does."""

    name: str
    size: int
    alignment: int
    #: Its first numbers in the order of memory, if they are known. A complex number is two.
    members: tuple[Member, ...] = ()
    #: Whether it is a number or a vector, so that an array of it is also an array of numbers.
    is_numeric: bool = False


_INTEGERS = "biuCPmM"
_MOST_MEMBERS = 256


def number_packer(declared: DType, subject: str) -> Callable[[Any], bytes]:
    """A function that gives the bytes of a number as `declared`, or refuses it as a launch does."""
    kind = "c" if declared.kind == "c" else _number_of(declared).kind
    size = declared.itemsize
    return _core.number_packer((kind, size, size, 0, "", None, ()), subject)


def check_elements(array: Any, declared: DType, subject: str) -> None:
    """`require_elements` for a parameter that is declared by a dtype, unless the checks are off."""
    if array.dtype == declared or suits(array.dtype, len(array.shape), element_of(declared)):
        return
    if os.environ.get("CUDRIVE_CHECK_ARGS") != "0":
        require_elements(array.dtype, len(array.shape), element_of(declared), subject)


def require_elements(dtype: DType, axes: int, element: Element, subject: str) -> None:
    """Raise unless an array of `dtype` that has so many `axes` can be read as `element`s."""
    if not suits(dtype, axes, element):
        raise TypeError(f"{subject} {_contradiction(dtype, element)}")


@lru_cache(maxsize=256)
def element_of(dtype: DType) -> Element:
    """What the elements of `dtype` hold."""
    numbers = itertools.islice(_numbers_of(dtype), _MOST_MEMBERS)
    members = tuple(Member(number, range(offset, offset + 1)) for offset, number in numbers)
    is_numeric = not dtype.names or dtype in VECTOR_DTYPES.values()
    # NumPy's alignment of a record says nothing about its fields.
    return Element(str(dtype), dtype.itemsize, dtype.itemsize, members, is_numeric)


@lru_cache(maxsize=1024)
def suits(dtype: DType, axes: int, element: Element) -> bool:
    """Whether an array of `dtype` that has so many `axes` can be read as `element`s."""
    if not element.size:
        return True
    given = _types_in(dtype)
    wanted = {member.number for member in element.members}
    if _loses_sign(given, wanted) and not dtype.names:
        return False
    if dtype.itemsize == 1 and dtype.kind in "iuS" and axes <= 1:  # A flat buffer of bytes.
        return True
    if not dtype.itemsize or any(number.kind == ">" for number in given):
        return False
    if dtype.names and not element.is_numeric:
        return dtype.itemsize == element.size and _fields_suit(dtype, element)
    if dtype.kind == "V" and not dtype.names and dtype.itemsize == 2:
        given = {Number("B", 2)}  # The array interface has no other way to name a bfloat16.
    elif dtype.names or given == {Number("?", dtype.itemsize)}:
        smaller, larger = sorted([dtype.itemsize, element.size])
        if larger % smaller:
            return False
    if dtype.kind == "u" and dtype.itemsize == element.size and _are_narrow(wanted, element):
        return True  # Such as the four bytes of a pixel, packed in one integer.
    if not dtype.names and all(number.kind == "?" for number in wanted):
        # No member is wider than its struct's alignment, and a struct of bytes needs none.
        sizes = range(min(element.alignment, 2), element.alignment + 1)
        # A class is as aligned as its widest number, unless it asks for more. A vector of 16 bytes
        # does, as may a complex number, and so may the classes inside a struct.
        if not element.members and element.alignment <= 8 and dtype.itemsize != element.size:
            sizes = sizes[-1:]
        return all(number.kind == "?" or number.size in sizes for number in given)
    return all(_agree(one, other) for one in given for other in wanted)


def _are_narrow(numbers: set[Number], element: Element) -> bool:
    return all(number.size <= 2 and number.size < element.size for number in numbers)


def _loses_sign(given: set[Number], wanted: set[Number]) -> bool:
    return Number("i", 1) in given and Number("C", 1) in wanted


def _agree(given: Number, wanted: Number) -> bool:
    kinds = {given.kind, wanted.kind}
    if "?" in kinds:
        return True
    if given.size != wanted.size or _loses_sign({given}, {wanted}):
        return False
    # Floats of 16 bits or fewer often travel as unsigned integers, for want of a type on one side.
    return len(kinds) == 1 or kinds <= set(_INTEGERS) or (given.size <= 2 and "u" in kinds)


def _fields_suit(dtype: DType, element: Element) -> bool:
    """Whether the record has each member of the struct, in order. Other fields are padding."""
    end = 0
    for number, places in element.members:
        start = next((at for at in places if at >= end and _has_at(dtype, at, number)), None)
        if start is None or (end := start + number.size) > element.size:
            return False
    return True


def _has_at(dtype: DType, offset: int, wanted: Number) -> bool:
    """Whether a number that agrees with `wanted`, or padding, lies at `offset` in a record."""
    dtype = dtype.base
    offset %= dtype.itemsize
    if not dtype.names:
        given = _number_of(dtype)
        if "?" in (given.kind, wanted.kind) or dtype.kind == "S":
            return True
        return offset % given.size == 0 and _agree(given, wanted)
    overlapping = [
        (field, offset - start)
        for field, start in _fields_of(dtype)
        if start < offset + wanted.size and offset < start + field.itemsize
    ]
    return not overlapping or any(
        inside >= 0 and _has_at(field, inside, wanted) for field, inside in overlapping
    )


def _fields_of(dtype: DType) -> list[tuple[DType, int]]:
    """The type and the offset of each field, in the order of memory."""
    fields: Any = dtype.fields
    listed = [(fields[name][0], fields[name][1]) for name in dtype.names or ()]
    return sorted((field for field in listed if field[0].itemsize), key=lambda field: field[1])


def _number_of(dtype: DType) -> Number:
    """The number that a dtype with no fields is, or is a row of."""
    if not dtype.isnative:
        return Number(">", dtype.itemsize)
    if dtype.name == "bfloat16":
        return Number("B", 2)
    if dtype.name.startswith("float"):  # NumPy's kind for those of ml_dtypes is V.
        return Number("f", dtype.itemsize)
    if dtype.kind in "biumM":
        return Number(dtype.kind, dtype.itemsize)
    rows = {"c": Number("f", dtype.itemsize // 2), "S": Number("u", 1), "U": Number("u", 4)}
    return rows.get(dtype.kind, Number("?", dtype.itemsize))


def _numbers_of(dtype: DType, start: int = 0) -> Iterator[tuple[int, Number]]:
    """The offset and the type of each number in one element."""
    base = dtype.base
    step = base.itemsize if base.names else _number_of(base).size
    for offset in range(start, start + dtype.itemsize, step or 1):
        if not base.names:
            yield offset, _number_of(base)
        for field, inside in _fields_of(base):
            yield from _numbers_of(field, offset + inside)


def _types_in(dtype: DType) -> set[Number]:
    if not dtype.base.names:
        return {_number_of(dtype.base)}
    return {number for field, _ in _fields_of(dtype.base) for number in _types_in(field)}


def _name_of(number: Number) -> str:
    names = {"B": "bfloat16", "P": "uintp", "C": "uint8", "?": "a class"}
    return names.get(number.kind) or np.dtype(f"{number.kind.strip('>') or 'V'}{number.size}").name


def _contradiction(dtype: DType, element: Element) -> str:
    """The rest of a sentence about the parameter, and the remedy."""
    given, wanted = _types_in(dtype), {member.number for member in element.members}
    pun = "To have its bytes read as they are, pass a view() of the right dtype, or its address."
    misread = f"cannot take an array of {dtype}, whose bytes it would misread."
    if any(number.kind == ">" for number in given):
        return f"{misread} Their order is swapped: convert it with astype(dtype.newbyteorder('='))."
    if _loses_sign(given, wanted):
        return (
            f"{misread} A plain char is unsigned here, as on any Linux for ARM. Declare it as "
            "signed char, or pass uint8."
        )
    if dtype.names and dtype.itemsize != element.size and len(element.members) != 1:
        return (
            f"cannot take an array whose records have {dtype.itemsize} bytes, where each "
            f"{element.name} has {element.size}. Check the fields of {dtype}, and whether it needs "
            f"align=True. {pun}"
        )
    if len(wanted) == 1 and not dtype.names and (number := wanted.pop()).kind != "?":
        name = _name_of(number)
        if "complex" in element.name and number.size > 2:
            name = f"complex{16 * number.size}"
        return f"{misread} Convert it with astype({name!r}). {pun}"
    if not element.members:
        return f"{misread} Give it a structured dtype with the fields of {element.name}. {pun}"
    runs = itertools.groupby(_name_of(member.number) for member in element.members)
    counted = ((name, len(list(run))) for name, run in runs)
    listed = ", ".join(name if count == 1 else f"{count} x {name}" for name, count in counted)
    return (
        f"{misread} Give it a dtype with the fields of {element.name}, in the same order and at "
        f"the same offsets: {listed}. {pun}"
    )
