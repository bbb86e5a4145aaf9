"""Stops every process that this one started, directly or not, even if its parent has ended."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

if sys.platform == "win32":
    from ctypes import wintypes

    _JOB_OBJECT_BASIC_PROCESS_ID_LIST = 3

    class _ProcessIdList(ctypes.Structure):
        _fields_ = (
            ("assigned", wintypes.DWORD),
            ("listed", wintypes.DWORD),
            ("ids", ctypes.c_size_t * 4096),
        )

    def _keep_track() -> Callable[[], list[int]]:
        # Processes inherit their parent's job.
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.CreateJobObjectW.restype = kernel32.GetCurrentProcess.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel32.CreateJobObjectW(None, None))
        kernel32.AssignProcessToJobObject(job, wintypes.HANDLE(kernel32.GetCurrentProcess()))

        def running() -> list[int]:
            found = _ProcessIdList()
            kernel32.QueryInformationJobObject(
                job,
                _JOB_OBJECT_BASIC_PROCESS_ID_LIST,
                ctypes.byref(found),
                ctypes.sizeof(found),
                None,
            )
            return [each for each in found.ids[: found.listed] if each != os.getpid()]

        return running

    def _stop(process: int) -> None:
        os.kill(process, signal.SIGTERM)

else:
    _PR_SET_CHILD_SUBREAPER = 36

    def _keep_track() -> Callable[[], list[int]]:
        # Orphans now become our children. A process group of their own would do less: it would
        # cut the program off from the terminal, and a process can leave it.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))

        def running() -> list[int]:
            children = []
            for status in Path("/proc").glob("[0-9]*/status"):
                with contextlib.suppress(OSError):  # It has just ended.
                    if b"\nPPid:\t%d\n" % os.getpid() in status.read_bytes():
                        children.append(int(status.parent.name))
            return children

        return running

    def _stop(process: int) -> None:
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)


class Descendants:
    """The processes that are started from now on."""

    def __init__(self) -> None:
        self._running = _keep_track()

    def stop(self) -> None:
        tried: set[int] = set()
        # The children of a stopped process become ours, so look again until there are none.
        while fresh := set(self._running()) - tried:
            tried |= fresh
            for process in fresh:
                with contextlib.suppress(OSError):  # It has just ended, or is another user's.
                    _stop(process)
