"""Texture and surface objects, which kernels take as ordinary arguments."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from cudrive import _core
from cudrive.driver import _constants
from cudrive.driver._cuda_arrays import texel_of
from cudrive.driver._device_memory import PointerHolderBase


class _Sampler(PointerHolderBase):
    # A handle goes to a kernel as a pointer does: as 64 bits, whatever else is known.
    _sampler: _core.Sampler

    def get_pointer(self) -> int:
        """The handle, which is also what ``int()`` gives."""
        return self._sampler.handle


class TextureObject(_Sampler):
    """A ``cudaTextureObject_t`` over an `Array`, or over a contiguous GPU array for ``tex1Dfetch``.

    `address_mode` is one `address_mode`, or one for each axis. With `normalized_values`, integers
    of 8 or 16 bits are read as floats from 0 (or -1) to 1. The texture keeps `source` alive.
    """

    def __init__(
        self,
        source: Any,
        *,
        address_mode: int | Sequence[int] = _constants.address_mode.CLAMP,
        filter_mode: int = _constants.filter_mode.POINT,
        normalized_coordinates: bool = False,
        normalized_values: bool = False,
    ) -> None:
        modes = [address_mode] if isinstance(address_mode, int) else list(address_mode)
        if not 1 <= len(modes) <= 3:
            raise ValueError(f"address_mode has one to three modes, not {len(modes)}.")
        x, y, z = map(_constants.address_mode.checked, modes + modes[-1:] * (3 - len(modes)))
        flags = 0 if normalized_values else _constants.TRSF_READ_AS_INTEGER
        if normalized_coordinates:
            flags |= _constants.TRSF_NORMALIZED_COORDINATES
        sampling = (x, y, z, _constants.filter_mode.checked(filter_mode), flags)

        self.source = source
        if isinstance(source, _core.Array):
            self._sampler = _core.array_texture(source, sampling)
        elif not hasattr(source, "__cuda_array_interface__"):
            raise TypeError(
                f"A texture reads an Array or a GPU array, not {type(source).__name__}."
            )
        else:
            # NumPy reads the description, and never the memory.
            view = np.asarray(SimpleNamespace(__array_interface__=source.__cuda_array_interface__))
            if not view.flags.forc:
                raise ValueError("A texture needs a contiguous GPU array.")
            # A description may leave out the fields of a vector type.
            texel = texel_of(
                getattr(source, "dtype", view.dtype) if view.dtype.kind == "V" else view.dtype
            )
            self._sampler = _core.linear_texture(source, view.nbytes, *texel, sampling)


class SurfaceObject(_Sampler):
    """A ``cudaSurfaceObject_t`` over an `Array` made with the flag ``SURFACE_LDST``."""

    def __init__(self, array: _core.Array) -> None:
        self.array = array
        self._sampler = _core.array_surface(array)
