"""What the simulator's checks cost, for a tiled matrix product and a block reduction.

Needs NVRTC. Exits with status 1 if either takes more than 4 times as long with every check on.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import numpy as np

MOST_WITH_CHECKS = 4.0

SOURCE = """
__global__ void product(float *c, const float *a, const float *b, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void reduction(float *sums, const float *a) {
  __shared__ float part[256];
  const int t = threadIdx.x;
  part[t] = a[blockIdx.x * 256 + t];
  __syncthreads();
  for (int step = 128; step; step /= 2) {
    if (t < step) part[t] += part[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = part[0];
}
"""


def measure() -> dict[str, float]:
    """The processor time of each kernel, with its copies, in this process."""
    import cudrive.autoinit  # noqa: F401
    from cudrive.compiler import SourceModule
    from cudrive.driver import In, Out

    module = SourceModule(SOURCE)
    random = np.random.default_rng(0)
    a, b = random.random((2, 256, 256), np.float32)
    rows = random.random((4096, 256), np.float32)
    cases = {
        "product": (a @ b, (In(a), In(b), np.int32(256)), (16, 16, 1), (16, 16)),
        "reduction": (rows.sum(1), (In(rows),), (256, 1, 1), (4096, 1)),
    }
    seconds = {}
    for name, (expected, inputs, block, grid) in cases.items():
        kernel, out = module.get_function(name), np.zeros_like(expected)
        start = time.thread_time()
        kernel(Out(out), *inputs, block=block, grid=grid)
        seconds[name] = time.thread_time() - start
        np.testing.assert_allclose(out, expected, rtol=1e-4)
    return seconds


def measure_with(environment: dict[str, str]) -> dict[str, float]:
    """The switch is read once, so each setting has a process of its own."""
    settings = {**os.environ, "CUDRIVE_DRIVER": "sim", **environment}
    output = subprocess.check_output([sys.executable, __file__, "--measure"], env=settings)
    return dict(json.loads(output))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure()))
        return 0

    settings = {"on": {"CUDRIVE_SIM_CHECK": "error"}, "off": {"CUDRIVE_SIM_CHECK": "off"}}
    runs = [
        {name: measure_with(environment) for name, environment in settings.items()}
        for _ in range(arguments.repeats)
    ]
    missed = False
    for kernel in runs[0]["on"]:
        best = {name: min(run[name][kernel] for run in runs) for name in settings}
        print(
            kernel, *(f"{name} {seconds * 1000:.0f} ms" for name, seconds in best.items()), sep="  "
        )
        ratio = best["on"] / best["off"]
        print(f"  on / off: {ratio:.2f} (the target is {MOST_WITH_CHECKS})")
        missed |= ratio > MOST_WITH_CHECKS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
