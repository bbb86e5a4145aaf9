"""Autotune a matrix product with Kernel Tuner, unchanged, through its PyCUDA back end.

    pip install kernel_tuner
    python examples/autotune_matmul.py

A genetic search times part of the space and checks each answer against NumPy. A second, exhaustive
search then resumes from the first one's cache file, so it measures only what is left.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pycuda.driver as cuda
from kernel_tuner import run_kernel, tune_kernel

SOURCE = """
__global__ void matmul(float *c, const float *a, const float *b, int n) {
  __shared__ float a_tile[block_size_y * rows][depth];
  __shared__ float b_tile[depth][block_size_x];
  const int x = threadIdx.x, y = threadIdx.y;
  const int top = blockIdx.y * block_size_y * rows, column = blockIdx.x * block_size_x + x;
  float sums[rows] = {};

  for (int start = 0; start < n; start += depth) {
    for (int i = y; i < block_size_y * rows; i += block_size_y)
      for (int k = x; k < depth; k += block_size_x) a_tile[i][k] = a[(top + i) * n + start + k];
    for (int k = y; k < depth; k += block_size_y) b_tile[k][x] = b[(start + k) * n + column];
    __syncthreads();
    for (int k = 0; k < depth; ++k)
      for (int r = 0; r < rows; ++r) sums[r] += a_tile[y * rows + r][k] * b_tile[k][x];
    __syncthreads();
  }
  for (int r = 0; r < rows; ++r) c[(top + y * rows + r) * n + column] = sums[r];
}
"""

SPACE = {"block_size_x": [16, 32], "block_size_y": [4, 8], "rows": [1, 2, 4], "depth": [16, 32]}
GRID = {"grid_div_y": ["block_size_y", "rows"], "lang": "PyCUDA"}


def measured_in(cache):
    return {key: entry["time"] for key, entry in json.loads(cache.read_text())["cache"].items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small enough for the simulator")
    n = 32 if parser.parse_args().quick else 2048

    a, b = np.random.default_rng(0).random((2, n, n), dtype=np.float32)
    product = a @ b
    problem = ("matmul", SOURCE, (n, n), [np.zeros_like(product), a, b, np.int32(n)])

    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "matmul.json")
        checked = {"answer": [product, None, None, None], "atol": 1e-5 * n}
        settings = {"cache": str(cache), "iterations": 3, "quiet": True, **checked, **GRID}

        genetic = {"popsize": 6, "max_fevals": 12}
        tune_kernel(
            *problem, SPACE, strategy="genetic_algorithm", strategy_options=genetic, **settings
        )
        first = measured_in(cache)
        results, environment = tune_kernel(*problem, SPACE, **settings)
        both = measured_in(cache)

    # A configuration that was timed again would have a different time.
    if not first or not first.items() < both.items():
        raise SystemExit("the second search did not resume from the cache file")
    best = min(results, key=lambda result: result["time"])
    choice = {name: best[name] for name in SPACE}
    np.testing.assert_allclose(
        run_kernel(*problem, choice, quiet=True, **GRID)[0], product, rtol=1e-4
    )

    print(f"{environment['device_name']}, through {cuda.__name__}")
    print(f"The genetic search timed {len(first)} of {len(both)} configurations.")
    print(f"The resumed search reused those and timed the other {len(both) - len(first)}.")
    print(f"Best: {choice}, {best['time']:.3f} ms for {n} x {n}. Its product is NumPy's.")


if __name__ == "__main__":
    main()
