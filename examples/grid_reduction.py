"""Sum an array in one launch. The blocks meet once, at a barrier across the whole grid."""

import numpy as np

import cudrive.autoinit  # noqa: F401
from cudrive import gpuarray
from cudrive.compiler import SourceModule

THREADS = 128

SOURCE = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

// The sum of values[first], values[first + step] and so on, over all threads of the block.
__device__ double block_sum(const double* values, int count, int first, int step) {
  __shared__ double of_warps[32];
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  double sum = 0;
  for (int i = first; i < count; i += step) sum += values[i];
  sum = cg::reduce(warp, sum, cg::plus<double>());
  if (warp.thread_rank() == 0) of_warps[warp.meta_group_rank()] = sum;
  __syncthreads();
  sum = warp.thread_rank() < warp.meta_group_size() ? of_warps[warp.thread_rank()] : 0;
  return cg::reduce(warp, sum, cg::plus<double>());
}

extern "C" __global__ void sum(double* total, double* of_blocks, const double* values, int count) {
  const cg::grid_group grid = cg::this_grid();
  const double own = block_sum(values, count, grid.thread_rank(), grid.size());
  if (threadIdx.x == 0) of_blocks[blockIdx.x] = own;
  grid.sync();
  if (blockIdx.x != 0) return;
  const double all = block_sum(of_blocks, gridDim.x, threadIdx.x, blockDim.x);
  if (threadIdx.x == 0) *total = all;
}
"""


def main():
    values = np.random.default_rng(0).random(200_000)
    kernel = SourceModule(SOURCE, no_extern_c=True).get_function("sum")
    # Blocks can wait for each other only if all of them are on the GPU at once.
    block = (THREADS, 1, 1)
    blocks = kernel.max_cooperative_blocks(block)
    total, of_blocks = gpuarray.empty(1, np.float64), gpuarray.empty(blocks, np.float64)
    arguments = total, of_blocks, gpuarray.to_gpu(values), len(values)
    kernel(*arguments, block=block, grid=(blocks,), cooperative=True)

    np.testing.assert_allclose(total.get(), values.sum(), rtol=1e-12)
    print(f"The sum by {blocks} blocks matches NumPy")


if __name__ == "__main__":
    main()
