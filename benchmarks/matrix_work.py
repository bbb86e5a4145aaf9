"""The rows that work on matrices, each written once for every library and for NumPy's answer.

`xp` is the library's module, or an object that has the same functions.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


def whole_numbers(seed: int, size: int) -> NDArray[np.float32]:
    """Small whole numbers around zero: their float32 sums are exact in any order."""
    period = np.random.default_rng(seed).integers(-4, 5, 65_537).astype(np.float32)
    return np.resize(period, size)


class Inputs:
    """The operands in one library's memory. Each is made when a row first names it."""

    def __init__(self, side: int, upload: Callable[[Any], Any]) -> None:
        self.side, self.upload = side, upload

    def _square(self, seed: int, side: int) -> Any:
        return self.upload(whole_numbers(seed, side * side).reshape(side, side))

    def _fractions(self, size: int) -> Any:
        return self.upload(np.random.default_rng(7).random(size, np.float32))

    def _indices(self) -> Any:
        return self.upload(np.random.default_rng(8).integers(0, self.side**2, self.side**2 // 4))

    a = cached_property(lambda self: self._square(4, self.side))
    b = cached_property(lambda self: self._square(5, self.side))
    c = cached_property(lambda self: self._square(6, self.side))
    half = cached_property(lambda self: self._square(9, self.side // 2))
    small = cached_property(lambda self: [self.upload(whole_numbers(n, 1000)) for n in range(3)])
    fractions = cached_property(lambda self: self._fractions(self.side**2))
    keys = cached_property(lambda self: self._fractions(self.side**2 // 4))
    indices = cached_property(_indices)


def stencil(a: Any) -> Any:
    return a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1]


def seven_operators(a: Any, b: Any, c: Any) -> Any:
    return (a * b + c) * (a - b) + c * c - 2


def squared_distance(a: Any, b: Any) -> Any:
    return ((a - b) ** 2).sum()


PLAIN: dict[str, Callable[[Any, Inputs], Any]] = {
    "view": lambda xp, given: given.a[1:, ::2],
    "exp": lambda xp, given: xp.exp(given.a),
    "broadcast": lambda xp, given: given.a + given.b[0],
    "unaligned": lambda xp, given: given.a[:, 1:] * 2,
    "stencil": lambda xp, given: stencil(given.a),
    "add_transposed": lambda xp, given: given.a + given.b.T,
    "transpose": lambda xp, given: xp.ascontiguousarray(given.a.T),
    "sum_columns": lambda xp, given: given.a.sum(axis=0),
    "sum_fours": lambda xp, given: given.a.reshape(-1, 4).sum(axis=1),
    "argmax": lambda xp, given: given.fractions.argmax(),
    "mean_rows": lambda xp, given: given.a.mean(axis=1),
    "cumsum_rows": lambda xp, given: given.a.cumsum(axis=1),
    "take": lambda xp, given: xp.take(given.a, given.indices),
    "concatenate": lambda xp, given: xp.concatenate([given.a, given.b], axis=1),
    "mask": lambda xp, given: given.fractions[given.fractions > 0.5],
    "sort": lambda xp, given: xp.sort(given.keys),
    "matmul": lambda xp, given: given.half @ given.half,
}

# The function to fuse, and its arguments.
FUSED: dict[str, tuple[Callable[..., Any], Callable[[Inputs], list[Any]]]] = {
    "fused": (seven_operators, lambda given: [given.a, given.b, given.c]),
    "fused_sum": (squared_distance, lambda given: [given.a, given.b]),
    "small_fused": (seven_operators, lambda given: given.small),
    "small_fused_sum": (squared_distance, lambda given: given.small[:2]),
}


def answer(row: str, given: Inputs) -> Any:
    if row in PLAIN:
        return PLAIN[row](np, given)
    function, arguments = FUSED[row]
    return function(*arguments(given))
