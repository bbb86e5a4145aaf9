// Correct uses of NVIDIA's libraries, with partial tiles and reused storage, which must be silent.
// Each kernel runs 4 blocks of 128 threads on x, which counts up from 0, and y, which is zeros.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/semaphore>

namespace cg = cooperative_groups;

template <cub::BlockReduceAlgorithm Algorithm>
__device__ int sum_of_first(int value, int count) {
  using Reduce = cub::BlockReduce<int, 128, Algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Sum(value, count);
}

template <cub::BlockScanAlgorithm Algorithm, cub::BlockLoadAlgorithm Load,
          cub::BlockStoreAlgorithm Store>
__device__ void scan_of_first(int* x, int* y, int count) {
  using Loader = cub::BlockLoad<int, 128, 2, Load>;
  using Scan = cub::BlockScan<int, 128, Algorithm>;
  using Storer = cub::BlockStore<int, 128, 2, Store>;
  __shared__ union {
    typename Loader::TempStorage load;
    typename Scan::TempStorage scan;
    typename Storer::TempStorage store;
  } storage;
  int items[2];
  Loader(storage.load).Load(x, items, count);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(items, items);
  __syncthreads();
  Storer(storage.store).Store(y, items, count);
}

template <cub::BlockHistogramAlgorithm Algorithm>
__device__ void count_remainders(int* x, int* y) {
  using Histogram = cub::BlockHistogram<int, 128, 1, 8, Algorithm>;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ int bins[8];
  int items[] = {x[threadIdx.x] % 8};
  Histogram(storage).Histogram(items, bins);
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(y + threadIdx.x, bins[threadIdx.x]);
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> turn(1);

extern "C" {

__global__ void partial_sums(int* x, int* y) {
  const int value = x[threadIdx.x], count = x[75];
  const int sum = sum_of_first<cub::BLOCK_REDUCE_RAKING>(value, count) +
                  sum_of_first<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(value, count) +
                  sum_of_first<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(value, count);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

__global__ void partial_scans(int* x, int* y) {
  using namespace cub;
  const int count = x[100];
  y += blockIdx.x * count;
  if (blockIdx.x == 0) {
    scan_of_first<BLOCK_SCAN_RAKING, BLOCK_LOAD_TRANSPOSE, BLOCK_STORE_TRANSPOSE>(x, y, count);
  } else if (blockIdx.x == 1) {
    scan_of_first<BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED,
                  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED>(x, y, count);
  } else {
    scan_of_first<BLOCK_SCAN_WARP_SCANS, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE>(
        x, y, count);
  }
}

__global__ void histograms(int* x, int* y) {
  count_remainders<cub::BLOCK_HISTO_SORT>(x, y);
  count_remainders<cub::BLOCK_HISTO_ATOMIC>(x, y);
}

__global__ void partial_merge_sort(int* x, int* y) {
  using Sort = cub::BlockMergeSort<int, 128, 2>;
  __shared__ Sort::TempStorage storage;
  int keys[] = {100 - x[2 * threadIdx.x], 100 - x[2 * threadIdx.x + 1]};
  Sort(storage).Sort(keys, [](int a, int b) { return a < b; }, x[101], 1000);
  cub::StoreDirectBlocked(threadIdx.x, y + blockIdx.x * 101, keys, 101);
}

__global__ void odd_sized_warps(int* x, int* y) {
  using Reduce = cub::WarpReduce<int, 7>;
  using Scan = cub::WarpScan<int, 7>;
  __shared__ Reduce::TempStorage for_reduce;
  __shared__ Scan::TempStorage for_scan;
  if (threadIdx.x >= 7) return;
  int prefix;
  Scan(for_scan).InclusiveSum(x[threadIdx.x], prefix);
  const int sum = Reduce(for_reduce).Sum(prefix, x[5]);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

__global__ void groups(int* x, int* y) {
  __shared__ cg::block_tile_memory<128> memory;
  __shared__ int copy[128];
  const auto block = cg::this_thread_block(memory);
  cg::memcpy_async(block, copy, x, sizeof copy);
  cg::wait(block);
  const auto four = cg::tiled_partition<4>(block);
  const int neighbour = copy[threadIdx.x ^ 1];
  four.sync();
  copy[threadIdx.x] = neighbour;
  const auto half = cg::tiled_partition<64>(block);
  half.sync();
  int sum = cg::reduce(half, copy[threadIdx.x ^ 32], cg::plus<int>());
  sum += cg::reduce(half, 1, cg::plus<int>());
  if (threadIdx.x % 3 == 0) sum += cg::reduce(cg::coalesced_threads(), 0, cg::plus<int>());
  y[blockIdx.x * 128 + threadIdx.x] = sum;
}

__global__ void semaphore_and_barrier(int* x, int* y) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int s[128];
  if (threadIdx.x == 0) init(&barrier, 128);
  __syncthreads();
  s[threadIdx.x] = x[threadIdx.x];
  barrier.arrive_and_wait();
  if (threadIdx.x % 32 != 0) return;
  turn.acquire();
  *y += s[127 - threadIdx.x];
  turn.release();
}
}
