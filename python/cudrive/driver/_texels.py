"""The formats of textures and CUDA arrays, and the dtypes that they hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cudrive._checks import element_of, require_elements
from cudrive.driver._constants import array_format

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_FORMATS = {
    "u1": array_format.UNSIGNED_INT8,
    "u2": array_format.UNSIGNED_INT16,
    "u4": array_format.UNSIGNED_INT32,
    "i1": array_format.SIGNED_INT8,
    "i2": array_format.SIGNED_INT16,
    "i4": array_format.SIGNED_INT32,
    "f2": array_format.HALF,
    "f4": array_format.FLOAT,
}
_CHANNELS = {int(format): np.dtype(code) for code, format in _FORMATS.items()}
# Textures have no wider channel than 32 bits, so these are stored as their bits.
_WIDE_TYPES = {"f8": 2, "c8": 2, "c16": 4}


class Texel(NamedTuple):
    """An `array_format`, and the number of channels."""

    format: int
    channels: int

    @property
    def channel(self) -> np.dtype[Any]:
        """The dtype of one channel. That of a packed or compressed format is one raw byte."""
        return _CHANNELS.get(self.format, np.dtype("V1"))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of all channels together."""
        fields = [(name, self.channel) for name in "xyzw"[: self.channels]]
        return np.dtype(fields) if len(fields) > 1 else self.channel

    def require_same(self, dtype: np.dtype[Any], axes: int, subject: str) -> None:
        """Raise unless the bytes of an array of `dtype` with so many `axes` are such texels."""
        # An item of 8 or 16 bytes may be held as its bits, in channels of 32.
        words = _WIDE_TYPES.get(_code(dtype), 2 if _code(dtype) in ("i8", "u8") else None)
        if words and self.channels % words == 0 and _code(self.channel) in ("i4", "u4"):
            return
        subject = f"{subject}, with {self.channels} x {self.channel} in a texel,"
        require_elements(dtype, axes, element_of(self.dtype), subject)

    def kinds_read(self, source: np.dtype[Any] | None, normalized: bool) -> str:
        """What a read of an array of `source` rightly gives: f for floats, and i for integers."""
        if self.format not in _CHANNELS or (source is not None and source == np.complex64):
            return "fi"
        is_fraction = normalized and self.channel.itemsize < 4
        return "f" if self.channel.kind == "f" or is_fraction else "i"


def require_kind(wanted: str, given: str, held: object, subject: str) -> None:
    """Raise unless one of the kinds that a kernel reads is among those that a texture gives."""
    if not wanted or set(wanted) & set(given):
        return
    if wanted == "f":
        raise TypeError(
            f"{subject} is read as floats, but the texture holds {held}. Convert its data with "
            "astype('float32'). Integers of 8 or 16 bits can be read as normalized values, and "
            "float64 through the fp_tex functions of pycuda-helpers.hpp."
        )
    raise TypeError(
        f"{subject} is read as integers, but the texture gives its {held} as floats. Read it as "
        "floats, or give it integers that are not normalized."
    )


def _code(dtype: np.dtype[Any]) -> str:
    return dtype.str[1:] if dtype.isnative else dtype.str


def dtype_to_array_format(dtype: DTypeLike) -> array_format:
    """The `array_format` of one channel of `dtype`."""
    try:
        return array_format(_FORMATS[_code(np.dtype(dtype))])
    except KeyError:
        raise TypeError(
            f"A CUDA array cannot hold {np.dtype(dtype)}: its channels are integers of up to 32 "
            "bits, float16 or float32, in the machine's byte order. Convert it with astype."
        ) from None


def texel_of(dtype: np.dtype[Any]) -> Texel:
    """The texel that holds one item of `dtype`."""
    if channels := _WIDE_TYPES.get(_code(dtype)):
        return Texel(array_format.SIGNED_INT32, channels)
    if dtype.names and len({dtype[name] for name in dtype.names}) == 1:
        return Texel(dtype_to_array_format(dtype[0]), dtype.itemsize // dtype[0].itemsize)
    return Texel(dtype_to_array_format(dtype), 1)
