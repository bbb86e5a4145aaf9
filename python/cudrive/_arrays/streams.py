"""The one reading of a `stream=` argument."""

from __future__ import annotations

from typing import Any

from cudrive import _core, driver


def as_stream(stream: Any) -> driver.Stream:
    """A `Stream` for another library's stream, or `stream` itself."""
    if isinstance(stream, driver.Stream):
        return stream
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is None:
        raise TypeError(
            "stream must be None, a Stream or an object with __cuda_stream__, "
            f"not {type(stream).__name__}. Stream.from_handle() wraps a raw handle."
        )
    # The protocol's first users made it an attribute.
    return driver.Stream.from_handle((protocol() if callable(protocol) else protocol)[1])


def chosen_stream(stream: Any) -> driver.Stream | None:
    """The stream on which a call with `stream=stream` runs, or None for the default stream."""
    return driver.current_stream() if stream is None else as_stream(stream)


def can_wait(stream: Any) -> bool:
    """False if calls that are given `stream` may be being captured."""
    return not _core.is_capturing() or chosen_stream(stream) is None


def finish(stream: Any) -> None:
    """Wait for the work of calls that were given `stream`."""
    (chosen_stream(stream) or driver.Stream.from_handle(0)).synchronize()
