"""Scale each row of a matrix to length 1, reading the matrix only once.

A cluster of blocks shares some rows. The copy engine brings each block its tile, as a tensor map
describes, and the blocks read each other's partial sums from shared memory.

It needs compute capability 9.0. To run it without a GPU, set CUDRIVE_DRIVER=sim and
CUDRIVE_SIM_GPU=sm_90.
"""

import numpy as np

import cudrive.autoinit  # noqa: F401
import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

ROWS, COLUMNS = 32, 64  # Of a tile.

SOURCE = """
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/ptx>
namespace ptx = cuda::ptx;

// Thread i has row i of the tile. What lies beyond the matrix is read as zeros, and not written.
extern "C" __global__ void normalise(const __grid_constant__ CUtensorMap matrix) {
  __shared__ alignas(128) float tile[ROWS][COLUMNS];
  __shared__ float squares[ROWS];
  __shared__ cuda::std::uint64_t arrived;
  const auto cluster = cooperative_groups::this_cluster();
  const int row = threadIdx.x, corner[] = {int(blockIdx.x * COLUMNS), int(blockIdx.y * ROWS)};

  if (row == 0) {
    ptx::mbarrier_init(&arrived, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrived,
                                   sizeof tile);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &matrix, corner,
                              &arrived);
  }
  __syncthreads();
  while (!ptx::mbarrier_try_wait_parity(&arrived, 0)) continue;

  float sum = 0;
  for (const float value : tile[row]) sum += value * value;
  squares[row] = sum;
  cluster.sync();
  sum = 0;
  for (int rank = 0; rank < cluster.num_blocks(); ++rank)
    sum += cluster.map_shared_rank(squares, rank)[row];
  for (float& value : tile[row]) value *= rsqrtf(sum);

  ptx::fence_proxy_async();
  cluster.sync();  // The tile is ready, and no block leaves while another reads its sums.
  if (row == 0) {
    ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &matrix, corner, tile);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
}
"""


def main():
    values = np.random.default_rng(0).standard_normal((100, 240), np.float32)
    matrix = gpuarray.to_gpu(values)
    down, across = -(-values.shape[0] // ROWS), -(-values.shape[1] // COLUMNS)

    options = [f"-DROWS={ROWS}", f"-DCOLUMNS={COLUMNS}"]
    normalise = SourceModule(SOURCE, no_extern_c=True, options=options).get_function("normalise")
    tiles = cuda.TensorMap(matrix, (ROWS, COLUMNS))
    normalise(tiles, block=(ROWS, 1, 1), grid=(across, down), cluster=(across, 1, 1))

    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    np.testing.assert_allclose(matrix.get(), values / lengths, rtol=1e-5)
    print(f"The rows, shared by clusters of {across} blocks, match NumPy")


if __name__ == "__main__":
    main()
