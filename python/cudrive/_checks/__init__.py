"""The one check of an array, which launches, copies, textures and tensor maps share.

Each function raises an error that begins with the `subject` or `name` that it is given, and that
says what to write instead.
"""

from .elements import (
    Element,
    Member,
    Number,
    check_elements,
    element_of,
    number_packer,
    require_elements,
    suits,
)
from .views import (
    ArrayView,
    Span,
    host_array,
    refuse_mask,
    require_contiguous,
    require_within,
    view_of,
)

__all__ = [
    "ArrayView",
    "Element",
    "Member",
    "Number",
    "Span",
    "check_elements",
    "element_of",
    "host_array",
    "number_packer",
    "refuse_mask",
    "require_contiguous",
    "require_elements",
    "require_within",
    "suits",
    "view_of",
]
