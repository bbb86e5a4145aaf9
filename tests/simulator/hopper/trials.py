"""A trial runs a kernel, and knows what it should give."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Trial:
    name: str
    run: Callable  # Gives an array, in the current context.
    expected: np.ndarray | None  # None if only hardware says what is right.
    bound: np.ndarray | float = 0  # Of each element's error.

    def differences(self, got, wanted):
        """A few of the elements that differ, or nothing. Without a bound, bits are compared."""
        wanted = np.asarray(wanted).astype(got.dtype).reshape(got.shape)
        if np.any(self.bound):
            wrong = ~(np.abs(got.astype(float) - wanted) <= self.bound)
        else:
            wrong = got.view(f"u{got.itemsize}") != wanted.view(f"u{got.itemsize}")
        places = [tuple(map(int, place)) for place in np.argwhere(wrong)[:3]]
        return "".join(
            f"{self.name} ({wrong.sum()} differ): {place} is {got[place]}, not {wanted[place]}\n"
            for place in places
        )


def generator_for(name):
    return np.random.default_rng(zlib.crc32(name.encode()))
