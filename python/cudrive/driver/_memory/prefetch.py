"""Moving managed memory ahead of its use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from cudrive import _core
from cudrive._checks import view_of
from cudrive.driver._context import Device

if TYPE_CHECKING:
    from cudrive.driver._types import DevicePointer, StreamLike

_HOST = -1


def mem_prefetch_async(
    memory: DevicePointer,
    device: Device | Literal["cpu"] | None = None,
    stream: StreamLike = None,
) -> None:
    """Queue a move of a managed array, or allocation, to `device`: by default the current one.

    It is a hint, which does nothing where pages cannot move on demand, as on Windows.
    """
    if isinstance(device, Device):
        target = device._handle
    elif device is None:
        target = _core.current_device()
    elif isinstance(device, str) and device == "cpu":
        target = _HOST
    else:
        raise TypeError(f'device must be a Device, "cpu" or None, not {device!r}.')
    if isinstance(memory, _core.DeviceAllocation):
        start, end = 0, memory.size
    elif view := view_of(memory, "memory"):
        start, end = view.bounds
    else:
        raise TypeError(f"memory must be an array or an allocation, not {type(memory).__name__}.")
    if start == end:
        return
    address = _core.address_of(memory)
    if not _core.pointer_info(address)[2]:
        raise ValueError("Only managed memory can be prefetched. It comes from managed_empty().")
    _core.prefetch(address + start, end - start, target, stream)
