// NVIDIA's header libraries. Each kernel runs 64 threads and writes to `out`.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/complex.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>

namespace cg = cooperative_groups;

extern "C" {

__global__ void half_pairs(float* out) {
  const __half2 pair = __floats2half2_rn(threadIdx.x, 0.5f);
  const __half2 result = __hfma2(pair, __lowhigh2highlow(pair), h2sqrt(__hmul2(pair, pair)));
  out[threadIdx.x] = __low2float(result) +
                     __half2float(hexp(__high2half(pair)) > __half(1.6f) ? result.y : -result.y);
}

__global__ void brain_floats(float* out) {
  out[threadIdx.x] = __bfloat162float(__float2bfloat16(threadIdx.x) * __float2bfloat16(-2.0f));
}

__global__ void complex_numbers(float* out) {
  const thrust::complex<double> z(threadIdx.x / 16.0, 1);
  out[threadIdx.x] = (thrust::exp(z) / thrust::sqrt(z)).imag();
}

__global__ void tile_sums(float* out) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  out[threadIdx.x] = cg::reduce(tile, float(threadIdx.x), cg::plus<float>());
}

__global__ void partition_scans(float* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  out[threadIdx.x] = cg::inclusive_scan(cg::labeled_partition(warp, threadIdx.x % 4), 1);
}

__global__ void block_sum_and_scan(float* out) {
  using Reduce = cub::BlockReduce<float, 64>;
  using Scan = cub::BlockScan<double, 64>;
  __shared__ Reduce::TempStorage for_reduce;
  __shared__ Scan::TempStorage for_scan;
  double prefix;
  Scan(for_scan).ExclusiveSum(threadIdx.x, prefix);
  const float total = Reduce(for_reduce).Sum(threadIdx.x);
  out[threadIdx.x] = threadIdx.x == 0 ? total : prefix;
}

__global__ void block_sort(float* out) {
  using Sort = cub::BlockRadixSort<float, 64, 1>;
  __shared__ Sort::TempStorage storage;
  float keys[] = {threadIdx.x * 37 % 64 - 20.0f};
  Sort(storage).Sort(keys);
  out[threadIdx.x] = keys[0];
}

__global__ void atomic_references(float* out) {
  cuda::atomic_ref<float, cuda::thread_scope_device>(out[threadIdx.x % 4]).fetch_add(1.0f);
}
}
