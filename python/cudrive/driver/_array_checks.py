"""Whether an argument is what a kernel's parameter needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from cudrive._checks import require_contiguous, require_elements, suits, view_of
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
    view = view_of(argument, subject, interface)
    if view is None:
        return True
    require_contiguous(view, subject, _SEES_NO_STRIDES)
    element = expected.element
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
