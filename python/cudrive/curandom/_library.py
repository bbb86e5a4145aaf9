"""The tables of the Sobol generators, from cuRAND's shared library."""

from __future__ import annotations

import ctypes
import operator

import numpy as np

from cudrive import _curand, driver
from cudrive.gpuarray import GPUArray, to_gpu

DIMENSIONS = 20_000  # The length of each of cuRAND's tables.


def _table(name: str, count: int, bits: int, row: tuple[int, ...], *arguments: int) -> GPUArray:
    if operator.index(count) < 0:
        raise ValueError(f"count must not be negative, but is {count}")
    table = ctypes.POINTER(ctypes.c_uint32 if bits == 32 else ctypes.c_uint64)()
    _curand.call(name, ctypes.byref(table), *arguments)
    return to_gpu(np.resize(np.ctypeslib.as_array(table, (DIMENSIONS, *row)), (count, *row)))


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
