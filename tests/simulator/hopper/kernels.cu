// Asynchronous copies, mbarriers, clusters and the grid's barrier.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};
using Barrier = unsigned long long;

__device__ unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ unsigned in_block(const void* pointer, int rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(in_shared(pointer)), "r"(rank));
  return address;
}

__device__ void initialise(Barrier* barrier, int count) {
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(in_shared(barrier)), "r"(count)
                 : "memory");
  }
  asm volatile("fence.proxy.async; fence.mbarrier_init.release.cluster;" ::: "memory");
  cg::this_cluster().sync();
}

__device__ void arrive_expecting(Barrier* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(in_shared(barrier)),
               "r"(bytes)
               : "memory");
}

__device__ bool is_over(Barrier* barrier, int parity) {
  int over;
  asm volatile(
      "{ .reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.b32 "
      "%0, 1, 0, p; }"
      : "=r"(over)
      : "r"(in_shared(barrier)), "r"(parity)
      : "memory");
  return over;
}

__device__ void wait(Barrier* barrier, int parity = 0) {
  while (!is_over(barrier, parity)) continue;
}

__device__ void finish_bulk_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// The instructions that take from one to five coordinates.
#define FOR_RANK(rank, before, after, ...)                                                 \
  if (rank == 1) asm volatile(before(1) "{%1}" after::__VA_ARGS__ : "memory");             \
  if (rank == 2) asm volatile(before(2) "{%1, %2}" after::__VA_ARGS__ : "memory");         \
  if (rank == 3) asm volatile(before(3) "{%1, %2, %3}" after::__VA_ARGS__ : "memory");     \
  if (rank == 4) asm volatile(before(4) "{%1, %2, %3, %4}" after::__VA_ARGS__ : "memory"); \
  if (rank == 5) asm volatile(before(5) "{%1, %2, %3, %4, %5}" after::__VA_ARGS__ : "memory")
#define BOX \
  "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(in_shared(box))
#define LOAD(n) \
  "cp.async.bulk.tensor." #n "d.shared::cluster.global.mbarrier::complete_tx::bytes [%6], [%0, "
#define STORE(n) "cp.async.bulk.tensor." #n "d.global.shared::cta.bulk_group [%0, "
#define ADD(n) "cp.reduce.async.bulk.tensor." #n "d.global.shared::cta.add.bulk_group [%0, "

constexpr int kBoxBytes = 4096;

extern "C" {

__global__ void load_box(unsigned char* out, const __grid_constant__ TensorMap map, const int* at,
                         int rank, int bytes) {
  __shared__ alignas(1024) unsigned char box[kBoxBytes];
  __shared__ Barrier barrier;
  for (int i = threadIdx.x; i < kBoxBytes; i += blockDim.x) box[i] = out[i];
  initialise(&barrier, 1);
  if (threadIdx.x == 0) {
    arrive_expecting(&barrier, bytes);
    FOR_RANK(rank, LOAD, "], [%7];", BOX, "r"(in_shared(&barrier)));
  }
  wait(&barrier);
  for (int i = threadIdx.x; i < kBoxBytes; i += blockDim.x) out[i] = box[i];
}

__global__ void store_box(const unsigned char* in, const __grid_constant__ TensorMap map,
                          const int* at, int rank, int adds) {
  __shared__ alignas(1024) unsigned char box[kBoxBytes];
  for (int i = threadIdx.x; i < kBoxBytes; i += blockDim.x) box[i] = in[i];
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (adds) {
    FOR_RANK(rank, ADD, "], [%6];", BOX);
  } else {
    FOR_RANK(rank, STORE, "], [%6];", BOX);
  }
  finish_bulk_stores();
}

// Thread t reads t % 17 of its 16 bytes, then 8 bytes unless it is odd, then 4.
__global__ void small_copies(uint4* out, const uint4* in) {
  __shared__ uint4 cells[2][64];
  __shared__ Barrier barrier;
  const int t = threadIdx.x;
  initialise(&barrier, 64);
  asm volatile(
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2; cp.async.commit_group;" ::"r"(
          in_shared(&cells[0][t])),
      "l"(in + t), "r"(t % 17)
      : "memory");
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], 8, p; }"
      "cp.async.ca.shared.global [%0+8], [%1+8], 4; cp.async.ca.shared.global [%0+12], [%1+12], 4;"
      "cp.async.commit_group; cp.async.wait_group 1;" ::"r"(in_shared(&cells[1][t])),
      "l"(in + t), "r"(t % 2)
      : "memory");
  out[t] = cells[0][t];
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(in_shared(&barrier))
               : "memory");
  wait(&barrier);
  out[64 + t] = cells[1][63 - t];
}

// After each step, whether the phase of parity 0 is over.
__global__ void barrier_phases(int* out) {
  __shared__ Barrier barrier;
  initialise(&barrier, 4);
  Barrier state;
#define STEP(code)                                                        \
  asm volatile(code : "+l"(state) : "r"(in_shared(&barrier)) : "memory"); \
  *out++ = is_over(&barrier, 0)
  state = 0;
  STEP("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;");
  asm("mbarrier.pending_count.b64 %0, %1;" : "=r"(*out++) : "l"(state));
  STEP("mbarrier.arrive_drop.shared.b64 %0, [%1];");
  STEP("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], 48;");
  STEP("mbarrier.complete_tx.shared.b64 [%1], 16;");
  STEP("mbarrier.complete_tx.shared.b64 [%1], 32;");
  asm volatile("{ .reg .pred p; mbarrier.try_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
               : "=r"(*out++)
               : "r"(in_shared(&barrier)), "l"(state)
               : "memory");
  STEP("mbarrier.arrive.shared.b64 %0, [%1], 2;");
  STEP("mbarrier.arrive.shared.b64 %0, [%1];");
  asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(in_shared(&barrier)) : "memory");
}

// Block 0 sends `in` to every block. Each adds its rank, and passes it to the next in three ways.
__global__ void __cluster_dims__(4, 1, 1) bulk_ring(unsigned* out, const unsigned* in) {
  __shared__ alignas(16) unsigned own[32], copied[32], stored[32], sum;
  __shared__ Barrier loaded, passed;
  const int t = threadIdx.x, rank = cg::this_cluster().block_rank(), next = (rank + 1) % 4;
  if (t == 0) sum = 0;
  initialise(&loaded, 1);
  initialise(&passed, 1);
  if (t == 0) {
    arrive_expecting(&loaded, 128);
    arrive_expecting(&passed, 3 * 128);
  }
  if (t == 0 && rank == 0) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1], 128, [%2], 15;" ::"r"(in_shared(own)),
        "l"(in), "r"(in_shared(&loaded))
        : "memory");
  }
  wait(&loaded);
  own[t] += rank;
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];"
      "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%3], %1, "
      "[%2];"
      "fence.proxy.async;" ::"r"(in_block(stored + t, next)),
      "r"(own[t]), "r"(in_block(&passed, next)), "r"(in_block(&sum, next))
      : "memory");
  __syncthreads();
  if (t == 0) {
    asm volatile(
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 128, "
        "[%2];" ::"r"(in_block(copied, next)),
        "r"(in_shared(own)), "r"(in_block(&passed, next))
        : "memory");
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(out + 128 * rank),
        "r"(in_shared(own))
        : "memory");
    asm volatile(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 128;" ::"l"(out +
                                                                                            512),
        "r"(in_shared(own))
        : "memory");
    finish_bulk_stores();
  }
  wait(&passed);
  out[128 * rank + 32 + t] = copied[t];
  out[128 * rank + 64 + t] = stored[t];
  out[128 * rank + 96 + t] = sum;
  cg::this_cluster().sync();
}

__global__ void cluster_geometry(int* out) {
  __shared__ int number, total;
  __shared__ int* pointer;
  const cg::cluster_group cluster = cg::this_cluster();
  const cg::grid_group grid = cg::this_grid();
  const int next = (cluster.block_rank() + 1) % cluster.num_blocks();
  number = grid.block_rank();
  total = 0;
  pointer = &number;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(&total, 0), number);
  const int* remote = cluster.map_shared_rank(&number, next);
  const dim3 index = cluster.block_index(), shape = cluster.dim_blocks();
  cluster.barrier_arrive();
  cluster.barrier_wait();
  const unsigned facts[] = {cluster.block_rank(),
                            index.x,
                            index.y,
                            index.z,
                            shape.x,
                            shape.y,
                            shape.z,
                            unsigned(grid.cluster_rank()),
                            unsigned(grid.num_clusters()),
                            unsigned(*remote),
                            unsigned(**cluster.map_shared_rank(&pointer, next)),
                            cluster.query_shared_rank(remote),
                            unsigned(*cluster.map_shared_rank(&total, 0)),
                            __isClusterShared(remote),
                            __isCtaShared(remote)};
  for (int i = 0; i < 15; ++i) out[15 * number + i] = facts[i];
  cluster.sync();
}

// Each round, every thread takes the value of one in the next block.
__global__ void rotate_grid(int* values, int rounds) {
  const cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const int taken = values[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = taken;
    grid.sync();
  }
}

// Tiles of several warps meet in the shared memory that the driver reserves.
__global__ void sum_tiles(int* values) {
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  values[threadIdx.x] = cg::reduce(tile, values[threadIdx.x], cg::plus<int>());
}

__global__ void reverse_through_shared(int* values, int count) {
  extern __shared__ int held[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) held[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = held[count - 1 - i];
}
}
