"""Multiply bfloat16 matrices on the tensor cores, while the next tiles are on their way.

It needs compute capability 8.0. To run it without a GPU, set CUDRIVE_DRIVER=sim and
CUDRIVE_SIM_GPU=sm_80.
"""

import numpy as np

import cudrive.autoinit  # noqa: F401
import cudrive.driver as cuda
from cudrive.compiler import SourceModule

TILE, THREADS = 32, 128

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_pipeline.h>
#include <mma.h>
using namespace nvcuda;

constexpr int STAGES = 3, PITCH = TILE + 8;  // The padding spreads a column over the banks.
using Tile = __nv_bfloat16[TILE][PITCH];

// Each thread copies 16 bytes, and does not wait for them.
__device__ void fetch(Tile tile, const __nv_bfloat16* corner, int stride) {
  const int row = threadIdx.x / 4, column = threadIdx.x % 4 * 8;
  __pipeline_memcpy_async(&tile[row][column], corner + row * stride + column, 16);
}

// A block makes one tile of C, and each of its four warps a quarter of that.
extern "C" __global__ void matmul(float* c, const __nv_bfloat16* a, const __nv_bfloat16* b,
                                  int n, int k) {
  __shared__ alignas(32) Tile left[STAGES], right[STAGES];
  const int top = blockIdx.y * TILE, side = blockIdx.x * TILE, steps = k / TILE;
  const int row = threadIdx.x / 64 * 16, column = threadIdx.x / 32 % 2 * 16;
  const auto prefetch = [&](int step) {
    if (step < steps) {
      fetch(left[step % STAGES], a + top * k + step * TILE, k);
      fetch(right[step % STAGES], b + step * TILE * n + side, n);
    }
    __pipeline_commit();
  };

  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0.0f);
  for (int step = 0; step < STAGES - 1; ++step) prefetch(step);
  for (int step = 0; step < steps; ++step) {
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();  // Everyone's copies have come, and the stage before is free again.
    prefetch(step + STAGES - 1);
    for (int depth = 0; depth < TILE; depth += 16) {
      wmma::fragment<wmma::matrix_a, 16, 16, 16, __nv_bfloat16, wmma::row_major> x;
      wmma::fragment<wmma::matrix_b, 16, 16, 16, __nv_bfloat16, wmma::row_major> y;
      wmma::load_matrix_sync(x, &left[step % STAGES][row][depth], PITCH);
      wmma::load_matrix_sync(y, &right[step % STAGES][depth][column], PITCH);
      wmma::mma_sync(sum, x, y, sum);
    }
  }
  wmma::store_matrix_sync(c + (top + row) * n + side + column, sum, n, wmma::mem_row_major);
}
"""


def random_bfloat16(generator, shape):
    """The bits of bfloat16 numbers, which are the upper halves of floats, and their values."""
    upper = generator.standard_normal(shape, np.float32).view(np.uint32) >> 16
    return upper.astype(np.uint16), (upper << 16).view(np.float32)


def main():
    m, n, k = 96, 128, 256
    generator = np.random.default_rng(0)
    a_bits, a = random_bfloat16(generator, (m, k))
    b_bits, b = random_bfloat16(generator, (k, n))
    c = np.empty((m, n), np.float32)

    module = SourceModule(SOURCE, no_extern_c=True, options=[f"-DTILE={TILE}"])
    matmul = module.get_function("matmul")
    operands = cuda.Out(c), cuda.In(a_bits), cuda.In(b_bits)
    matmul(*operands, n, k, block=(THREADS, 1, 1), grid=(n // TILE, m // TILE))

    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-3)
    print(f"The {m} x {n} product matches NumPy")


if __name__ == "__main__":
    main()
