"""Names for the kinds of argument that the driver's functions take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias


class SupportsCudaStream(Protocol):
    """A `Stream`, or another library's."""

    def __cuda_stream__(self) -> tuple[int, int]: ...


StreamLike: TypeAlias = SupportsCudaStream | None
#: An address, an allocation, or an object with ``gpudata`` or ``__cuda_array_interface__``.
DevicePointer: TypeAlias = Any
#: Anything with the buffer protocol.
HostBuffer: TypeAlias = Any
Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Order: TypeAlias = Literal["C", "F"]
#: Called with whether a compilation succeeded, its information log and its error log.
MessageHandler: TypeAlias = Callable[[bool, str, str], object]
