"""The inputs that every library gets, and the answers that it must give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matrix_work
import numpy as np
from matrix_work import whole_numbers
from numpy.typing import NDArray

Floats = NDArray[np.float32]

KERNEL = """
extern "C" __global__ void multiply(float* out, const float* a, const float* b, int n) {
  int i = threadIdx.x;
  if (i < n) out[i] = a[i] * b[i];
}
"""
THREADS = 400
GRAPH_LAUNCHES = 100


@dataclass(frozen=True)
class Case:
    """One library's way to do one row."""

    run: Callable[[int], object]  # Does the work so many times, and returns the last result.
    fetch: Callable[[Any], Any]  # Turns that result into a NumPy array.


def repeated(work: Callable[[], object], fetch: Callable[[Any], Any] = lambda x: x.get()) -> Case:
    def run(count: int) -> object:
        for _ in range(count - 1):
            work()
        return work()

    return Case(run, fetch)


class Workload:
    def __init__(self, large_size: int, side: int) -> None:
        self.large_size, self.side = large_size, side
        self.matrices = matrix_work.Inputs(side, upload=np.asarray)
        self.x, self.y = whole_numbers(1, THREADS), whole_numbers(2, THREADS)
        self.small = whole_numbers(3, 1000)

    @cached_property
    def large(self) -> list[Floats]:
        return [whole_numbers(seed, self.large_size) for seed in (4, 5, 6)]

    def answer(self, row: str) -> Any:
        if row in ("launch", "launch_arrays", "prepared", "in_out", "direct_100", "graph_100"):
            return self.x * self.y
        answers: dict[str, Callable[[], Any]] = {
            "small_add": lambda: self.small + self.small,
            "small_sum": self.small.sum,
            "add": lambda: self.large[0] + self.large[1],
            "multiply_add": lambda: self.large[0] * self.large[1] + self.large[2],
            "sum": lambda: self.large[0].sum(),
            "dot": lambda: self.large[0] @ self.large[1],
            "scan": lambda: self.large[0].cumsum(),
            "to_gpu": lambda: self.large[0],
            "get": lambda: self.large[0],
        }
        return answers[row]() if row in answers else matrix_work.answer(row, self.matrices)
