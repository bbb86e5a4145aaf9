"""CUDA's vector types, such as `float4`, as NumPy structured dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

_COMPONENTS = ("x", "y", "z", "w")

# Name, NumPy's code for the same C type, widest vector. `long` comes last because it shares its
# dtype with `int` or `longlong`, whose names mean the same on every platform.
_FAMILIES = (
    ("char", "b", 4),
    ("uchar", "B", 4),
    ("short", "h", 4),
    ("ushort", "H", 4),
    ("int", "i", 4),
    ("uint", "I", 4),
    ("longlong", "q", 2),
    ("ulonglong", "Q", 2),
    ("float", "f", 4),
    ("double", "d", 2),
    ("long", "l", 4),
    ("ulong", "L", 4),
)

VECTOR_DTYPES: dict[str, np.dtype[Any]] = {
    f"{family}{width}": np.dtype([(component, code) for component in _COMPONENTS[:width]])
    for family, code, widest in _FAMILIES
    for width in range(1, widest + 1)
}


def _constructors(dtype: np.dtype[Any]) -> tuple[Callable[..., Any], ...]:
    return (
        lambda x: np.array((x,), dtype),
        lambda x, y: np.array((x, y), dtype),
        lambda x, y, z: np.array((x, y, z), dtype),
        lambda x, y, z, w: np.array((x, y, z, w), dtype),
    )


class _VectorNamespace(type):
    if TYPE_CHECKING:

        def __getattr__(cls, name: str) -> Any: ...


class vec(metaclass=_VectorNamespace):
    """CUDA's vector types: `vec.float4` is a dtype and `vec.make_float4(x, y, z, w)` a value.

    A value is an array of no dimensions, which a kernel takes by value.
    """


def _fill_namespace() -> None:
    for name, dtype in VECTOR_DTYPES.items():
        make = _constructors(dtype)[int(name[-1]) - 1]
        make.__name__ = f"make_{name}"
        make.__qualname__ = f"vec.make_{name}"
        make.__doc__ = f"Return a `{name}` with these components."
        setattr(vec, name, dtype)
        setattr(vec, make.__name__, staticmethod(make))


_fill_namespace()
