// Mistakes with asynchronous copies and clusters, laid out as tests/checks/kernel_pairs.py says.
// Those whose check is `fault` stop the kernel, and test_mistakes.py has their messages.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/ptx>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;
using Barrier = cuda::barrier<cuda::thread_scope_block>;
using Word = cuda::std::uint64_t;

__global__ void __cluster_dims__(2, 1, 1) peer_read_too_early(int*, int*, int*);
__global__ void __cluster_dims__(2, 1, 1) peer_has_exited(int*, int*, int*);
__global__ void __cluster_dims__(2, 1, 1) no_such_peer(int*, int*, int*);

__device__ void start_bulk_load(int* to, const int* from, Word* barrier, int expected) {
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(barrier, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier,
                                   expected);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, 256, barrier);
  }
  __syncthreads();
}

// races: <<<1, 64>>>
__global__ void copy_read_before_its_wait(int* x, int* y, int*) {
  __shared__ int s[64];
  __pipeline_memcpy_async(s + threadIdx.x, x + threadIdx.x, 4);  // here
  __pipeline_commit();
  if (GOOD) __pipeline_wait_prior(0);
  __syncthreads();
  y[threadIdx.x] = s[threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void one_group_too_few_waited_for(int* x, int* y, int*) {
  __shared__ int s[3][64];
  for (int stage = 0; stage < 3; ++stage) {
    __pipeline_memcpy_async(&s[stage][threadIdx.x], x + threadIdx.x, 4);  // here
    __pipeline_commit();
  }
  __pipeline_wait_prior(GOOD ? 1 : 2);
  y[threadIdx.x] = s[1][threadIdx.x];  // here
  __pipeline_wait_prior(0);
}

// races: <<<1, 64>>>
__global__ void copy_never_committed(int* x, int* y, int*) {
  __shared__ int s[64];
  __pipeline_memcpy_async(s + threadIdx.x, x + threadIdx.x, 4);  // here
  if (GOOD) __pipeline_commit();
  __pipeline_wait_prior(0);
  y[threadIdx.x] = s[threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void copy_of_another_thread_without_barrier(int* x, int* y, int*) {
  __shared__ int s[64];
  __pipeline_memcpy_async(s + threadIdx.x, x + threadIdx.x, 4);  // here
  __pipeline_commit();
  __pipeline_wait_prior(0);
  if (GOOD) __syncthreads();
  y[threadIdx.x] = s[63 - threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void stage_refilled_while_read(int* x, int* y, int*) {
  __shared__ int s[64];
  const auto block = cg::this_thread_block();
#pragma unroll 1
  for (int round = 0; round < 3; ++round) {
    cg::memcpy_async(block, s, x + 64 * round, sizeof s);  // here
    cg::wait(block);
    y[threadIdx.x] += s[63 - threadIdx.x];  // here
    if (GOOD) block.sync();
  }
}

// races: <<<1, 64>>>
__global__ void pipeline_stage_released_too_early(int* x, int* y, int*) {
  __shared__ int s[2][64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
#pragma unroll 1
  for (int round = 0, fetched = 0; round < 6; ++round) {
    for (; fetched < 6 && fetched < round + 2; ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, s[fetched % 2], x + 64 * fetched, sizeof s[0], pipeline);  // here
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    if (!GOOD) pipeline.consumer_release();
    y[threadIdx.x] += s[round % 2][63 - threadIdx.x];  // here
    if (GOOD) pipeline.consumer_release();
  }
}

// races: <<<1, 64>>>
__global__ void block_barrier_in_place_of_the_wait(int* x, int* y, int*) {
  __shared__ alignas(16) int s[64];
  __shared__ Word barrier;
  start_bulk_load(s, x, &barrier, 256);  // here
  while (GOOD && !ptx::mbarrier_try_wait_parity(&barrier, 0)) continue;
  y[threadIdx.x] = s[threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void only_one_warp_waits(int* x, int* y, int*) {
  __shared__ alignas(16) int s[64];
  __shared__ Word barrier;
  start_bulk_load(s, x, &barrier, 256);  // here
  while (threadIdx.x < 32 && !ptx::mbarrier_try_wait_parity(&barrier, 0)) continue;
  if (GOOD) __syncthreads();
  y[threadIdx.x] = s[threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void wait_for_the_wrong_phase(int* x, int* y, int*) {
  __shared__ alignas(16) int s[64];
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) init(&barrier, 64);
  __syncthreads();
  const cuda::aligned_size_t<16> size(256);
  cuda::memcpy_async(cg::this_thread_block(), s, x, size, barrier);  // here
  if (GOOD) (void)barrier.arrive();
  barrier.wait_parity(GOOD ? 0 : 1);     // On a new barrier, the phase of parity 1 counts as over.
  y[threadIdx.x] = s[63 - threadIdx.x];  // here
}

// races: <<<1, 1>>>
__global__ void source_changed_during_a_bulk_store(int* x, int* y, int*) {
  __shared__ alignas(16) int s[4];
  for (int i = 0; i < 4; ++i) s[i] = x[i];
  ptx::fence_proxy_async();
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, y, s, 16);  // here
  ptx::cp_async_bulk_commit_group();
  if (GOOD) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  s[x[1]] = 99;  // here
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

// races: <<<1, 64>>>
__global__ void mbarrier_used_before_a_barrier(int*, int*, int*) {
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) init(&barrier, 64);  // here
  if (GOOD) __syncthreads();
  barrier.arrive_and_wait();  // here
}

// races: <<<2, 32>>>
__global__ void peer_read_too_early(int* x, int* y, int*) {
  __shared__ int s[32];
  const auto cluster = cg::this_cluster();
  cluster.sync();
  s[threadIdx.x] = x[threadIdx.x];  // here
  GOOD ? cluster.sync() : __syncthreads();
  y[32 * blockIdx.x + threadIdx.x] =
      cluster.map_shared_rank(s, 1 - blockIdx.x)[threadIdx.x];  // here
  cluster.sync();
}

// fault: <<<2, 1>>>
__global__ void peer_has_exited(int* x, int* y, int*) {
  __shared__ int s;
  const auto cluster = cg::this_cluster();
  s = *x;
  cluster.sync();
  y[blockIdx.x] = *cluster.map_shared_rank(&s, 0);  // here
  if (GOOD) cluster.sync();
}

// fault: <<<2, 1>>>
__global__ void no_such_peer(int* x, int* y, int*) {
  __shared__ int s;
  s = *x;
  cg::this_cluster().sync();
  y[blockIdx.x] = *cg::this_cluster().map_shared_rank(&s, x[GOOD ? 1 : 2]);  // here
  cg::this_cluster().sync();
}

// fault: <<<1, 32>>>
__global__ void too_many_bytes_expected(int* x, int*, int*) {
  __shared__ alignas(16) int s[64];
  __shared__ Word barrier;
  start_bulk_load(s, x, &barrier, GOOD ? 256 : 512);
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) continue;  // here
}

// fault: <<<1, 1>>>
__global__ void mbarrier_never_initialised(int*, int*, int*) {
  __shared__ Word barrier;
  if (GOOD) ptx::mbarrier_init(&barrier, 1);
  ptx::mbarrier_arrive(&barrier);  // here
}

// fault: <<<1, 32>>>
__global__ void bulk_copy_overruns_its_target(int* x, int*, int*) {
  __shared__ alignas(16) int s[GOOD ? 64 : 60];
  __shared__ Word barrier;
  start_bulk_load(s, x, &barrier, 256);  // here
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) continue;
}

// fault: <<<1, 32>>>
__global__ void half_a_warp_transposes(int* x, int* y, int*) {
  if (!GOOD && threadIdx.x >= 16) return;
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(y[threadIdx.x]) : "r"(*x));  // here
}
