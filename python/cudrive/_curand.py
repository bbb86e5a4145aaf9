"""cuRAND's shared library, which is loaded when it is first needed."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

from cudrive import _core

_PROPERTIES_OF_VERSION = (0, 1, 2)  # libraryPropertyType: major, minor and patch level.


@cache
def _library() -> ctypes.CDLL:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        path = load_nvidia_dynamic_lib("curand").abs_path
    except DynamicLibNotFoundError as error:
        raise _core.RuntimeError(
            "cuRAND's library was not found. It comes with cudrive's extra curand-cu12 or "
            "curand-cu13: pip install nvidia-curand-cu12 (CUDA 12) or nvidia-curand (CUDA 13)."
        ) from error
    return ctypes.CDLL(path)


def call(name: str, *arguments: Any) -> None:
    """Call one of its functions, and raise if that fails."""
    if status := getattr(_library(), name)(*arguments):
        raise _core.RuntimeError(f"{name} failed with cuRAND status {status}")


def get_curand_version() -> tuple[int, int, int]:
    """Return the version of the cuRAND library that is installed."""
    parts = [ctypes.c_int() for _ in _PROPERTIES_OF_VERSION]
    for kind, part in zip(_PROPERTIES_OF_VERSION, parts, strict=True):
        call("curandGetProperty", kind, ctypes.byref(part))
    major, minor, patch = (part.value for part in parts)
    return major, minor, patch
