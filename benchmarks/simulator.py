"""Threads a second on cudrive's simulator and on Numba's, for an element-wise multiply.

Needs NVRTC and numba. Exits with status 1 if cudrive is not 1,000 times as fast.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable

# Numba chooses its back end when it is imported.
os.environ.update(CUDRIVE_DRIVER="sim", NUMBA_ENABLE_CUDASIM="1")

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from cudrive import driver
from cudrive.compiler import SourceModule

Floats = NDArray[np.float32]
Multiply = Callable[[Floats, Floats, Floats], None]

BLOCK = 256
TARGET_RATIO = 1000

SOURCE = """
__global__ void multiply(float *out, const float *a, const float *b) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[i] * b[i];
}
"""


def cudrive_multiply() -> Multiply:
    import cudrive.autoinit  # noqa: F401

    kernel = SourceModule(SOURCE).get_function("multiply")

    def multiply(out: Floats, a: Floats, b: Floats) -> None:
        arguments = driver.Out(out), driver.In(a), driver.In(b)
        kernel(*arguments, block=(BLOCK,), grid=(out.size // BLOCK,))

    return multiply


@cuda.jit
def numba_kernel(out: Floats, a: Floats, b: Floats) -> None:
    i = cuda.grid(1)
    out[i] = a[i] * b[i]


def numba_multiply(out: Floats, a: Floats, b: Floats) -> None:
    numba_kernel[out.size // BLOCK, BLOCK](out, a, b)


def threads_per_second(multiply: Multiply, threads: int, repeats: int) -> float:
    """The best of several launches, each with its copies, and each checked."""
    a, b = np.random.default_rng(0).random((2, threads), np.float32)
    seconds = []
    for _ in range(repeats):
        out = np.zeros_like(a)
        start = time.perf_counter()
        multiply(out, a, b)
        seconds.append(time.perf_counter() - start)
        np.testing.assert_array_equal(out, a * b)
    return threads / min(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    ours = threads_per_second(cudrive_multiply(), 1 << 20, repeats)
    theirs = threads_per_second(numba_multiply, 1 << 12, repeats)
    print(f"cudrive {ours:14,.0f} threads a second")
    print(f"Numba   {theirs:14,.0f} threads a second")
    print(f"ratio   {ours / theirs:14,.0f} (the target is {TARGET_RATIO:,})")
    return int(ours / theirs < TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
