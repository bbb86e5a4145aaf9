"""The context that an array lives in, for work on it from a thread that has another one or none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from cudrive import _core, driver
from cudrive._arrays.model.storage import Array

#: The number by which other libraries' protocols name the legacy default stream.
DEFAULT_STREAM = 1


def stream_number(stream: driver.Stream | None) -> int:
    """The number by which those protocols name `stream`."""
    return (0 if stream is None else stream.handle) or DEFAULT_STREAM


def device_of(address: int) -> int | None:
    """The number of the one device whose memory `address` is, if there is one."""
    kind, device, is_managed = driver.pointer_info(address)
    return device if kind == driver.memory_type.DEVICE and not is_managed else None


@contextlib.contextmanager
def at_home(array: Array) -> Iterator[driver.Stream | None]:
    """Make the array's context current. Gives the stream to use, or None if nothing changed."""
    address = _core.peek_address(array.gpudata) if array._layout.nbytes else 0
    current, home = _core.current_context(), _core.context_of_memory(address)
    with contextlib.ExitStack() as undo:
        if home is None and address:
            # Another library's memory is in its device's primary context.
            device = driver.pointer_info(address)[1]
            is_near = current is not None and device_of(address) in (None, _core.current_device())
            if device >= 0 and not is_near:
                home = _core.retain_primary_context(device)
                undo.callback(home.detach)
        if home is None or home is current:
            yield None
        else:
            home.push()
            undo.callback(home.leave)
            # The default stream, because the thread's current one belongs to another context.
            yield driver.Stream.from_handle(0)
