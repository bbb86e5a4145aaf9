"""Kernel arguments that copy a host array to the device before a launch, or back after it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cudrive._core import (
    DeviceAllocation,
    cached_alloc,
    copy_after_launch,
    copy_ahead_of_launch,
    fill,
    memcpy_dtoh_async,
    memcpy_htod_async,
)

if TYPE_CHECKING:
    from cudrive.driver._types import StreamLike


class ArgumentHandler:
    """A host array with a twin on the device.

    A launch calls `get_device_alloc` and `pre_call`, and afterwards ``post_call`` if there is one.
    """

    dev_alloc: DeviceAllocation | None = None

    def __init__(self, ary: Any) -> None:
        self.array = ary

    def get_device_alloc(self) -> DeviceAllocation:
        """The twin, which is allocated on first use."""
        if self.dev_alloc is None:
            try:
                size = self.array.nbytes
            except AttributeError:
                raise TypeError(
                    f"{type(self).__name__} takes a NumPy array, not {type(self.array).__name__}."
                ) from None
            self.dev_alloc = cached_alloc(size)
        return self.dev_alloc

    def pre_call(self, stream: StreamLike) -> None:
        """Runs before the launch."""


class In(ArgumentHandler):
    """Copies the array to the device before the launch."""

    # A launch checks the array of a handler that has this attribute.
    _writes_back = False

    def pre_call(self, stream: StreamLike) -> None:
        if stream is None:
            copy_ahead_of_launch(self.get_device_alloc(), self.array)
        else:
            memcpy_htod_async(self.get_device_alloc(), self.array, stream)


class Out(ArgumentHandler):
    """Copies the device's result into the array after the launch.

    The kernel's memory starts as zeros, so what it does not write comes back as zero.
    """

    _writes_back = True

    def pre_call(self, stream: StreamLike) -> None:
        fill(self.get_device_alloc(), 1, 0, self.array.nbytes, True, stream)

    def post_call(self, stream: StreamLike) -> None:
        """Runs after the launch."""
        if stream is None:
            copy_after_launch(self.array, self.get_device_alloc())
        else:
            memcpy_dtoh_async(self.array, self.get_device_alloc(), stream)

    # A launch synchronises before any post_call but this one.
    _copy_back = post_call


class InOut(In, Out):
    """Copies the array to the device before the launch, and back after it."""

    _writes_back = True
