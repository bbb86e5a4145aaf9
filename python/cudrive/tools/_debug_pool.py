"""A memory pool that reports who allocates."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex, TextIO

from cudrive import driver

if TYPE_CHECKING:
    from traceback import FrameSummary

_PACKAGE_FOLDER = os.path.dirname(driver.__path__[0]) + os.sep  # noqa: PTH120


class DebugMemoryPool(driver.DeviceMemoryPool):
    """A pool that writes a line to `logfile` (by default stdout) for each allocation.

    If `interactive`, it then waits for Enter.
    """

    def __init__(self, interactive: bool = True, logfile: TextIO | None = None) -> None:
        super().__init__()
        self.interactive = interactive
        self.logfile = sys.stdout if logfile is None else logfile

    def allocate(self, size: SupportsIndex) -> driver.PooledDeviceAllocation:
        """Report the request, and allocate `size` bytes."""
        import traceback

        free, total = driver.mem_get_info()
        print(
            f"{self.describe(traceback.extract_stack(), int(size))}; the pool has "
            f"{self.active_blocks} active and {self.held_blocks} held blocks, "
            f"the device {free} of {total} bytes free",
            file=self.logfile,
            flush=True,
        )
        if self.interactive:
            input("Press Enter to allocate. ")
        return super().allocate(size)

    def describe(self, stack: Sequence[FrameSummary], size: int) -> str:
        """Name the innermost line of `stack` that is not cudrive's own. Subclasses may say more."""
        for frame in reversed(stack):
            if not frame.filename.startswith(_PACKAGE_FOLDER):
                return f"{size} bytes for {frame.name} at {frame.filename}:{frame.lineno}"
        return f"{size} bytes"
