// Uses of unwritten memory and of absent lanes. kernel_pairs.py says how these files are laid out.

// unwritten: <<<1, 64>>>
__global__ void shared_sum_never_cleared(int* x, int* y, int*) {
  __shared__ int sum;
  if (GOOD && threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, x[threadIdx.x]);  // here
  __syncthreads();
  if (threadIdx.x == 0) *y = sum;  // here
}

// unwritten: <<<1, 64>>>
__global__ void tail_of_a_tile(int* x, int* y, int*) {
  __shared__ int s[64];
  const int t = threadIdx.x;
  if (t < x[50]) s[t] = x[t];
  if (GOOD && t >= x[50]) s[t] = 0;
  for (int step = 32; step; step /= 2) {
    __syncthreads();
    if (t < step) s[t] += s[t + step];  // here
  }
  if (t == 0) *y = s[0];  // here
}

// unwritten: <<<1, 64>>>
__global__ void last_element_copied(int* x, int* y, int*) {
  __shared__ int s[64];
  if (threadIdx.x < (GOOD ? 64 : 63)) s[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = s[63 - threadIdx.x];  // here
}

// unwritten: <<<2, 32>>>
__global__ void shared_memory_of_an_earlier_block(int* x, int* y, int*) {
  __shared__ int s[32];
  if (GOOD || blockIdx.x == 0) s[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[blockIdx.x * 32 + threadIdx.x] = s[31 - threadIdx.x] + 1;  // here
}

// unwritten: <<<1, 32>>>
__global__ void local_histogram(int* x, int* y, int*) {
  int bins[16];
#pragma unroll 1
  for (int i = 0; i < x[GOOD ? 16 : 8]; ++i) bins[i] = 0;
#pragma unroll 1
  for (int i = 0; i < 16; ++i) ++bins[x[i] % 16];  // here
  y[threadIdx.x] = bins[threadIdx.x % 16];         // here
}

// unwritten: <<<1, 32>>>
__global__ void accumulating_into_fresh_memory(int* x, int*, int* z) {
  z[threadIdx.x] = (GOOD ? 0 : z[threadIdx.x]) + x[threadIdx.x];  // here
}

// unwritten: <<<1, 32>>>
__global__ void counting_in_fresh_memory(int*, int* y, int* z) {
  atomicAdd(GOOD ? y : z, 1);  // here
}

// unwritten: <<<1, 32>>>
__global__ void branch_on_fresh_memory(int* x, int* y, int* z) {
  const int flag = (GOOD ? x : z)[threadIdx.x];  // here
  if (flag == 3) atomicAdd(y, 1);                // here
}

// unwritten: <<<1, 32>>>
__global__ void index_from_fresh_memory(int* x, int* y, int* z) {
  const int index = (GOOD ? x : z)[threadIdx.x] & 31;  // here
  y[threadIdx.x] = x[index];                           // here
}

__device__ __noinline__ int doubled(int value) { return 2 * value; }

// The twin reads it too, passes it to a function, and then discards it.
// unwritten: <<<1, 32>>>
__global__ void through_a_call(int* x, int* y, int* z) {
  const int value = doubled(static_cast<volatile int*>(z)[threadIdx.x]);  // here
  y[threadIdx.x] = x[threadIdx.x] < (GOOD ? 32 : 31) ? 1 : value;         // here
}

// unwritten: <<<1, 32>>>
__global__ void unwritten_half_of_a_word(int* x, int* y, int* z) {
  reinterpret_cast<volatile short*>(z)[2 * threadIdx.x] = x[threadIdx.x];
  const int word = static_cast<volatile int*>(z)[threadIdx.x];  // here
  y[threadIdx.x] = (GOOD ? word & 0xffff : word >> 16) * 3;     // here
}

struct Padded {
  char tag;
  int count;
  int spare;
  double weight;
};

// The twin copies padding and a member that is never set.
// unwritten: <<<1, 32>>>
__global__ void member_never_set(int* x, int* y, int* z) {
  __shared__ Padded items[32];
  Padded& own = items[threadIdx.x];
  own.tag = 1, own.count = x[threadIdx.x], own.weight = 2;
  __syncthreads();
  reinterpret_cast<Padded*>(z)[threadIdx.x] = items[31 - threadIdx.x];
  if (!GOOD) y[threadIdx.x] = items[31 - threadIdx.x].spare + 1;  // here
}

// unwritten: <<<1, 32>>>
__global__ void shuffle_from_exited_lanes(int* x, int* y, int*) {
  if (!GOOD && threadIdx.x >= x[20]) return;
  int sum = threadIdx.x < x[20] ? x[threadIdx.x] : 0;
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);  // here
  if (threadIdx.x == 0) *y = sum;                                                // here
}

// The twin shuffles from absent lanes too, but only where nothing comes of it.
// unwritten: <<<1, 16>>>
__global__ void shuffle_in_half_a_warp(int* x, int* y, int*) {
  int sum = x[threadIdx.x];
  for (int step = GOOD ? 8 : 16; step; step /= 2) {
    sum += __shfl_down_sync(0xffff, sum, step);  // here
  }
  if (threadIdx.x == 0) *y = sum;  // here
}

// unwritten: <<<1, 64>>>
__global__ void totals_of_missing_warps(int* x, int* y, int*) {
  __shared__ int totals[32];
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = x[threadIdx.x];
  __syncthreads();
  if (threadIdx.x >= 32) return;
  int sum = GOOD && threadIdx.x >= 2 ? 0 : totals[threadIdx.x];  // here
  for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (threadIdx.x == 0) *y = sum;  // here
}
