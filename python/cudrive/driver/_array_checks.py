"""Whether an argument is what a kernel's parameter needs."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cudrive._checks import (
    element_of,
    require_contiguous,
    require_elements,
    suits,
    view_of,
)
from cudrive.driver._parameters import Expected
from cudrive.driver._textures import TextureObject

_SEES_NO_STRIDES = (
    "A kernel gets only the first element's address. Pass a copy() of the view or, if the kernel "
    "is told the strides, pass the address."
)


def check_argument(
    expectations: Sequence[Expected],
    position: int,
    argument: Any,
    interface: Mapping[str, Any] | None,
    by_value: bool,
    subject: str,
) -> bool:
    """Raise if `argument` contradicts the parameter at `position`.

    A launch asks once for each kind of argument. The result says whether a contiguous array of this
    dtype would pass whatever its shape.
    """
    expected = expectations[position] if expectations else Expected()
    if isinstance(argument, TextureObject):
        argument._require_readable_as(expected.texels, subject)
        return True
    if getattr(argument, "_is_element", False) and argument._read_only:
        raise ValueError(
            f"{subject} is an element that has kept its old value since its array was overwritten, "
            "so the kernel would not reach the array. Take it as a[i, ...], which stays a view, or "
            "for the old value pass its copy()."
        )
    if by_value and isinstance(argument, (ctypes.Array, ctypes.Structure, ctypes._SimpleCData)):
        subject += " checks a ctypes value as an array, unless it is passed as bytes(value). It"
        argument = np.empty((), _dtype_of(type(argument)))
    view = view_of(argument, subject, interface)
    if view is None:
        return True
    require_contiguous(view, subject, _SEES_NO_STRIDES)
    element = expected.element
    if by_value and expected.is_pointer:  # Its bytes are the address, and not what lies there.
        element = element_of(np.dtype(np.uintp))
    if element is None:
        return True
    if by_value and view.nbytes != element.size:  # One field of a struct.
        return True
    if by_value or expected.is_pointer:
        require_elements(view.dtype, len(view.shape), element, subject)
        return suits(view.dtype, 2, element)
    if element.is_numeric and not view.shape:
        raise TypeError(
            f"{subject} is a number, but would get the address of an array with no axes. Pass its "
            "item() for the value, or its address."
        )
    return not element.is_numeric


def _dtype_of(ctype: Any) -> Any:
    """The dtype of a ctypes type. NumPy's own conversion refuses pointers and bit-fields."""
    size = ctypes.sizeof(ctype)
    if issubclass(ctype, ctypes.Array):
        return np.dtype((_dtype_of(ctype._type_), (ctype._length_,)))
    if issubclass(ctype, ctypes.Structure):
        listed = (field for base in ctype.__mro__ for field in vars(base).get("_fields_", ()))
        fields = {name: kind for name, kind, *bits in listed if not bits}
        if fields:
            layout: Any = {
                "names": list(fields),
                "formats": [_dtype_of(kind) for kind in fields.values()],
                "offsets": [getattr(ctype, name).offset for name in fields],
                "itemsize": size,
            }
            return np.dtype(layout)
    elif issubclass(ctype, (ctypes._Pointer, ctypes.c_char_p, ctypes.c_wchar_p)):
        return np.dtype(np.uintp)
    elif issubclass(ctype, ctypes._SimpleCData) and ctype._type_ in "?cbBhHiIlLqQPfdg":
        return np.dtype(ctype)
    return np.dtype(f"V{size}")
