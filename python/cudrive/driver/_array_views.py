"""Where the elements of any library's array lie."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np


class ArrayView(NamedTuple):
    """A shape, strides in bytes, and the elements' type."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def has_gaps(self) -> bool:
        """Whether the elements, in any order of axes, fail to fill the memory from the first on."""
        if 0 in self.shape:
            return False
        expected = self.dtype.itemsize
        for stride, extent in sorted(zip(self.strides, self.shape, strict=True)):
            if extent > 1 and stride != expected:
                return True
            expected *= extent
        return False

    @property
    def bounds(self) -> tuple[int, int]:
        """The bytes that the elements span, counted from the first element."""
        if 0 in self.shape:
            return 0, 0
        reaches = [stride * (n - 1) for stride, n in zip(self.strides, self.shape, strict=True)]
        start = sum(reach for reach in reaches if reach < 0)
        return start, sum(reach for reach in reaches if reach > 0) + self.dtype.itemsize


def view_of(array: Any) -> ArrayView | None:
    """Describe a NumPy array, a GPUArray or a ``__cuda_array_interface__``. None for the rest."""
    shape, strides, dtype = (getattr(array, name, None) for name in ArrayView._fields)
    if isinstance(shape, tuple) and isinstance(strides, tuple) and isinstance(dtype, np.dtype):
        return ArrayView(shape, strides, dtype)
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is None or "typestr" not in interface or "shape" not in interface:
        return None
    has_fields = any(field[0] for field in interface.get("descr") or ())
    try:
        dtype = np.dtype(interface["descr" if has_fields else "typestr"])
    except (TypeError, ValueError):  # A type of that library's own.
        return None
    shape = tuple(interface["shape"])
    dense = (math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))
    return ArrayView(shape, tuple(interface.get("strides") or dense), dtype)
