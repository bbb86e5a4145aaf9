"""The generator classes, and how each is started."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cudrive.driver import direction_vector_set
from cudrive.gpuarray import GPUArray, to_gpu

from ._base import RandomNumberGenerator, generators_to_fill_device
from ._library import (
    DIMENSIONS,
    generate_direction_vectors,
    generate_scramble_constants32,
    generate_scramble_constants64,
)

_SEED_LIMIT = 2**31 - 1
# Sobol's first point is 0 in every dimension, its second 1/2, and so on. A point whose number has
# bits all the way up has coordinates that are spread evenly. Any such number would do.
_LATE_POINT = 0x5A5A_C3C3_9669_3C3C


def seed_getter_uniform(n: int) -> GPUArray:
    """Return one seed from `numpy.random`, repeated `n` times."""
    return to_gpu(np.full(n, np.random.randint(_SEED_LIMIT), np.int32))


def seed_getter_unique(n: int) -> GPUArray:
    """Return `n` seeds from `numpy.random`."""
    return to_gpu(np.random.randint(_SEED_LIMIT, size=n, dtype=np.int32))


def _integers(name: str, array: object) -> NDArray[np.integer[Any]]:
    values = array.get() if isinstance(array, GPUArray) else np.asarray(array)
    if values.dtype.kind not in "iu":
        raise TypeError(f"{name} must be an array of integers, not of {values.dtype}")
    return np.ascontiguousarray(values)


class _PseudoRandomNumberGenerator(RandomNumberGenerator):
    def __init__(self, seed_getter: Callable[[int], Any] | None = None, offset: int = 0) -> None:
        if seed_getter is not None and not callable(seed_getter):
            raise TypeError(
                f"seed_getter must be a function, such as lambda n: np.full(n, {seed_getter!r})"
            )
        count = generators_to_fill_device()
        seeds = _integers("seed_getter's result", (seed_getter or seed_getter_unique)(count))
        if seeds.size != count:
            raise ValueError(f"seed_getter was asked for {count} seeds, but gave {seeds.size}")
        super().__init__(count, to_gpu(seeds.astype(np.uint64)), None, offset)

    def call_skip_ahead_sequence(self, i: int, stream: Any = None) -> None:
        """Make every generator skip `i` of cuRAND's sequences."""
        self._launch("skip", stream, 0, self._distance("i", i), 1)

    def call_skip_ahead_sequence_array(self, i: GPUArray, stream: Any = None) -> None:
        """Make generator `k` skip `i[k]` of cuRAND's sequences."""
        self._launch("skip", stream, self._distances(i, stream), 0, 1)


class XORWOWRandomNumberGenerator(_PseudoRandomNumberGenerator):
    """Pseudorandom numbers from cuRAND's XORWOW.

    `seed_getter(n)` returns an array of `n` integer seeds; by default they come from
    `numpy.random`. Each generator has its own subsequence, and starts `offset` values into it.
    """

    state_type = "curandStateXORWOW"


class MRG32k3aRandomNumberGenerator(_PseudoRandomNumberGenerator):
    """Pseudorandom numbers from cuRAND's MRG32k3a, started like `XORWOWRandomNumberGenerator`."""

    state_type = "curandStateMRG32k3a"


class _SobolRandomNumberGenerator(RandomNumberGenerator):
    _vector_set: ClassVar[int]

    def __init__(self, dir_vector: GPUArray | None = None, offset: int = 0) -> None:
        vectors = self._direction_vectors(dir_vector)
        if dir_vector is None:
            bits = self._position_bits
            offset = (self._distance("offset", offset) + (_LATE_POINT >> 64 - bits)) % 2**bits
        super().__init__(len(vectors), vectors, None, offset)

    def _direction_vectors(self, given: GPUArray | None) -> GPUArray:
        if given is None:
            count = min(generators_to_fill_device(), DIMENSIONS)
            return generate_direction_vectors(count, self._vector_set)
        vectors, bits = self._words("dir_vector", given), self._position_bits
        if vectors.shape[1:] != (bits,) or vectors.size == 0:
            raise ValueError(
                f"dir_vector must have shape (dimensions, {bits}), not {vectors.shape}"
            )
        return to_gpu(vectors)

    def _words(self, name: str, array: GPUArray) -> NDArray[np.integer[Any]]:
        words = _integers(name, array)
        if 8 * words.itemsize != self._position_bits:
            raise TypeError(
                f"{name} must hold {self._position_bits}-bit integers, not {words.dtype}"
            )
        return words


class _ScrambledSobolRandomNumberGenerator(_SobolRandomNumberGenerator):
    def __init__(
        self,
        dir_vector: GPUArray | None = None,
        scramble_vector: GPUArray | None = None,
        offset: int = 0,
    ) -> None:
        vectors = self._direction_vectors(dir_vector)
        count = len(vectors)
        if scramble_vector is not None:
            scrambles = to_gpu(self._words("scramble_vector", scramble_vector))
        elif self._position_bits == 32:
            scrambles = generate_scramble_constants32(count)
        else:
            scrambles = generate_scramble_constants64(count)
        if scrambles.size != count:
            raise ValueError(
                f"scramble_vector has {scrambles.size} elements for {count} dimensions"
            )
        RandomNumberGenerator.__init__(self, count, vectors, scrambles, offset)


class Sobol32RandomNumberGenerator(_SobolRandomNumberGenerator):
    """Quasirandom numbers: a Sobol sequence of 2^32 points, starting at point `offset`.

    Each row of `dir_vector`, from `generate_direction_vectors`, makes one generator, which is one
    dimension. So with `d` rows, an array of shape `(n, d)` holds the next `n` points. Without
    `dir_vector` there are thousands of dimensions, and `offset` counts from a late point.
    """

    state_type = "curandStateSobol32"
    _position_bits = 32
    _vector_set = direction_vector_set.VECTOR_32


class Sobol64RandomNumberGenerator(_SobolRandomNumberGenerator):
    """Like `Sobol32RandomNumberGenerator`, with 2^64 points and the `VECTOR_64` vectors."""

    state_type = "curandStateSobol64"
    _vector_set = direction_vector_set.VECTOR_64


class ScrambledSobol32RandomNumberGenerator(_ScrambledSobolRandomNumberGenerator):
    """Like `Sobol32RandomNumberGenerator`, with the `SCRAMBLED_VECTOR_32` vectors.

    `scramble_vector` has a constant for each dimension, from `generate_scramble_constants32`.
    """

    state_type = "curandStateScrambledSobol32"
    _position_bits = 32
    _vector_set = direction_vector_set.SCRAMBLED_VECTOR_32


class ScrambledSobol64RandomNumberGenerator(_ScrambledSobolRandomNumberGenerator):
    """Like `ScrambledSobol32RandomNumberGenerator`, with 64-bit vectors and constants."""

    state_type = "curandStateScrambledSobol64"
    _vector_set = direction_vector_set.SCRAMBLED_VECTOR_64
