"""cuRAND's shared library, which holds the tables of the Sobol generators."""

from __future__ import annotations

import ctypes
import operator
from functools import cache
from typing import Any

import numpy as np

from cudrive import driver
from cudrive.gpuarray import GPUArray, to_gpu

DIMENSIONS = 20_000  # The length of each of cuRAND's tables.
_PROPERTIES_OF_VERSION = (0, 1, 2)  # libraryPropertyType: major, minor and patch level.


@cache
def _library() -> ctypes.CDLL:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        path = load_nvidia_dynamic_lib("curand").abs_path
    except DynamicLibNotFoundError as error:
        raise driver.RuntimeError(
            "cuRAND's library was not found. It comes with cudrive's extra curand-cu12 or "
            "curand-cu13: pip install nvidia-curand-cu12 (CUDA 12) or nvidia-curand (CUDA 13)."
        ) from error
    return ctypes.CDLL(path)


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise driver.RuntimeError(f"{name} failed with cuRAND status {status}")


def _table(name: str, count: int, bits: int, row: tuple[int, ...], *arguments: int) -> GPUArray:
    if operator.index(count) < 0:
        raise ValueError(f"count must not be negative, but is {count}")
    table = ctypes.POINTER(ctypes.c_uint32 if bits == 32 else ctypes.c_uint64)()
    _call(name, ctypes.byref(table), *arguments)
    return to_gpu(np.resize(np.ctypeslib.as_array(table, (DIMENSIONS, *row)), (count, *row)))


def get_curand_version() -> tuple[int, int, int]:
    """Return the version of the cuRAND library that is installed."""
    parts = [ctypes.c_int() for _ in _PROPERTIES_OF_VERSION]
    for kind, part in zip(_PROPERTIES_OF_VERSION, parts, strict=True):
        _call("curandGetProperty", kind, ctypes.byref(part))
    major, minor, patch = (part.value for part in parts)
    return major, minor, patch


def generate_direction_vectors(count: int, direction: int | None = None) -> GPUArray:
    """Return Sobol direction vectors for `count` dimensions, one row of 32 or 64 for each.

    `direction` is a `direction_vector_set`, by default `VECTOR_32`. cuRAND has 20,000 rows, and
    they repeat after that.
    """
    sets = driver.direction_vector_set
    bits_of: dict[int, int] = {
        sets.VECTOR_32: 32,
        sets.SCRAMBLED_VECTOR_32: 32,
        sets.VECTOR_64: 64,
        sets.SCRAMBLED_VECTOR_64: 64,
    }
    chosen = sets.VECTOR_32 if direction is None else direction
    if chosen not in bits_of:
        valid = ", ".join(map(str, bits_of))
        raise ValueError(f"direction must be a direction_vector_set ({valid}), not {direction!r}")
    bits = bits_of[chosen]
    return _table(f"curandGetDirectionVectors{bits}", count, bits, (bits,), int(chosen))


def generate_scramble_constants32(count: int) -> GPUArray:
    """Return the constants of a 32-bit scrambled Sobol generator, for `count` dimensions."""
    return _table("curandGetScrambleConstants32", count, 32, ())


def generate_scramble_constants64(count: int) -> GPUArray:
    """Return the constants of a 64-bit scrambled Sobol generator, for `count` dimensions."""
    return _table("curandGetScrambleConstants64", count, 64, ())
