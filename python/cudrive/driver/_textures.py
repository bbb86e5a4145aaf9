"""Texture and surface objects, which kernels take as ordinary arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cudrive import _core
from cudrive._checks import require_contiguous, view_of
from cudrive.driver import _constants
from cudrive.driver._cuda_arrays import Array
from cudrive.driver._memory.device import PointerHolderBase
from cudrive.driver._texels import require_kind, texel_of


class _Sampler(PointerHolderBase):
    # A handle goes to a kernel as a pointer does: as 64 bits, whatever else is known.
    _sampler: _core.Sampler
    _mapping: Any = None

    def get_pointer(self) -> int:
        """The handle, which is also what ``int()`` gives."""
        if self._mapping is not None:
            self._mapping._live()  # Raises once OpenGL has its image back.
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
        if isinstance(source, Array):
            texel, dtype, self._mapping = source._texel, source._source_dtype, source._mapping
            self._sampler = _core.array_texture(source, sampling)
        elif isinstance(source, np.ndarray) or not (view := view_of(source, "The source")):
            raise TypeError(
                f"A texture reads an Array or a GPU array, not {type(source).__name__}."
            )
        else:
            require_contiguous(view, "A texture's GPU array", "Pass a copy() of it.")
            texel, dtype = texel_of(view.dtype), view.dtype
            self._sampler = _core.linear_texture(source, view.nbytes, *texel, sampling)
        held = texel.channel if dtype is None else dtype
        # A launch checks each value of this once.
        self._texels = (
            texel.kinds_read(dtype, normalized_values),
            str(held),
            isinstance(source, Array),
        )

    def _require_readable_as(self, kinds: str, subject: str) -> None:
        given, held, is_array = self._texels
        if "a" in kinds and not is_array:
            raise TypeError(
                f"{subject} is read with coordinates, as by tex2D, but a texture over a GPU array "
                "serves only tex1Dfetch. Make it over gpuarray_to_array(array, order)."
            )
        require_kind(kinds.replace("a", ""), given, held, subject)


class SurfaceObject(_Sampler):
    """A ``cudaSurfaceObject_t`` over an `Array` made with the flag ``SURFACE_LDST``."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self._sampler = _core.array_surface(array)
        self._mapping = array._mapping
