// Branches, calls, barriers and warp operations. Each kernel writes to `out`.

struct Record {
  char tag;
  double weight;
  int parts[3];
};

struct Shape {
  __device__ virtual int area(int side) const = 0;
};
struct Square : Shape {
  __device__ int area(int side) const override { return side * side; }
};
struct Triangle : Shape {
  __device__ int area(int side) const override { return side * side / 2; }
};

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ __noinline__ Record grown(Record record, int times) {
  if (times == 0) return record;
  record.parts[times % 3] += record.tag;
  record.weight *= 2;
  return grown(record, times - 1);
}

__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
__device__ int (*functions[])(int) = {twice, negated, fibonacci};

__device__ __noinline__ int swap_halves(int value) { return __shfl_xor_sync(~0u, value, 16); }

extern "C" {

__global__ void coordinates(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int* mine = out + 6 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
  const uint3 places[] = {blockIdx, threadIdx};
  for (const uint3 place : places) {
    *mine++ = place.z;
    *mine++ = place.y;
    *mine++ = place.x;
  }
}

__global__ void collatz(int* out) {
  int steps = 0;
  for (long long n = threadIdx.x + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  out[threadIdx.x] = steps;
}

__global__ void recursion(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 11); }

__global__ void structs_by_value(int* out) {
  const Record record = grown({2, 1.0, {0, 0, 0}}, threadIdx.x % 7);
  out[threadIdx.x] = int(record.weight) + record.parts[0] + record.parts[1] + record.parts[2];
}

__global__ void function_pointers(int* out) {
  out[threadIdx.x] = functions[threadIdx.x % 3](threadIdx.x % 10);
}

__global__ void virtual_calls(int* out) {
  Square square;
  Triangle triangle;
  const Shape* volatile shapes[] = {&square, &triangle};
  out[threadIdx.x] = shapes[threadIdx.x % 2]->area(threadIdx.x);
}

__global__ void barrier_after_exits(int* out) {
  __shared__ int values[50];
  out[threadIdx.x] = -1;
  if (threadIdx.x >= 50) return;
  values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = values[49 - threadIdx.x];
}

__global__ void barrier_counts(int* out) {
  const int thirds = __syncthreads_count(threadIdx.x % 3 == 0);
  const int all = __syncthreads_and(threadIdx.x != 69) != 0;
  const int any = __syncthreads_or(threadIdx.x == 69) != 0;
  out[threadIdx.x] = 100 * thirds + 10 * all + any;
}

// The second warp produces and the first consumes, while a third takes no part.
__global__ void named_barriers(int* out) {
  __shared__ volatile int box[32];
  int total = 0;
  for (int round = 0; round < 5; ++round) {
    if (threadIdx.x < 32) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      total += box[threadIdx.x];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
      box[threadIdx.x - 32] = round * threadIdx.x;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    }
  }
  out[threadIdx.x] = total;
}

__global__ void shuffles_in_two_branches(int* out) {
  if (threadIdx.x >= 64) return;
  if (threadIdx.x & 16) {
    out[threadIdx.x] = __shfl_xor_sync(~0u, 3 * threadIdx.x, 16) + 1000;
  } else {
    out[threadIdx.x] = swap_halves(threadIdx.x);
  }
}

__global__ void ballot_in_a_partial_warp(int* out) {
  out[threadIdx.x] = __ballot_sync(~0u, threadIdx.x % 2 == 0);
}

__global__ void vote_after_uneven_work(int* out) {
  const unsigned members = __ballot_sync(~0u, threadIdx.x % 4 == 1);
  if (threadIdx.x % 4 == 1)
    out[threadIdx.x] = __popc(__ballot_sync(members, fibonacci(threadIdx.x % 12) >= 5));
}

__global__ void reconvergence(int* out) {
  if (threadIdx.x % 2) atomicAdd(out + threadIdx.x, 0);
  out[threadIdx.x] = __popc(__activemask());
}

__global__ void lock_within_a_warp(int* out) {
  while (atomicCAS(out, 0, 1) != 0) __nanosleep(20);
  __threadfence();
  volatile int* counter = out + 1;
  *counter = *counter + 1;
  __threadfence();
  atomicExch(out, 0);
}

// Lanes take their turns from the last to the first, against the order in which they would run.
__global__ void turns_in_reverse(int* out) {
  volatile int* turn = out + blockDim.x;
  while (*turn != blockDim.x - 1 - threadIdx.x) {
  }
  out[threadIdx.x] = *turn;
  __threadfence();
  *turn = *turn + 1;
}

// Each block publishes its sum, then adds up its predecessors' until it meets a finished prefix.
__global__ void look_back(int* out) {
  constexpr int kSum = 1 << 28, kPrefix = 2 << 28;
  const int own = __syncthreads_count(threadIdx.x < blockIdx.x);
  if (threadIdx.x != 0) return;
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(out + blockIdx.x), "r"(kSum | own) : "memory");
  int total = own, state = 0;
  for (int earlier = int(blockIdx.x) - 1; earlier >= 0 && state < kPrefix; --earlier) {
    do asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(state) : "l"(out + earlier) : "memory");
    while (state == 0);
    total += state % kSum;
  }
  atomicExch(out + blockIdx.x, kPrefix | total);
}

__global__ void wait_for_every_block(int* out) {
  if (threadIdx.x == 0) {
    atomicAdd(out, 1);
    while (atomicAdd(out, 0) < gridDim.x) {
    }
  }
  __syncthreads();
  out[1 + blockIdx.x] = *(volatile int*)out;
}
}
