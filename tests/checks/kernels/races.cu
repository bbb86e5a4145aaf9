// Races that barriers or atomics mend. kernel_pairs.py says how these files are laid out.

// races: <<<1, 64>>>
__global__ void neighbour_without_barrier(int* x, int* y, int*) {
  __shared__ int s[64];
  s[threadIdx.x] = x[threadIdx.x];  // here
  if (GOOD) __syncthreads();
  y[threadIdx.x] = s[63 - threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void tile_refilled_while_read(int*, int* y, int*) {
  __shared__ int tile[64];
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round < 3; ++round) {
    tile[threadIdx.x] = 1;  // here
    __syncthreads();
    sum += tile[threadIdx.x ^ 32];  // here
    if (GOOD) __syncthreads();
  }
  y[threadIdx.x] = sum;
}

// races: <<<1, 128>>>
__global__ void tree_sum_without_barrier(int* x, int* y, int*) {
  __shared__ int s[128];
  const int t = threadIdx.x;
  s[t] = x[t];
  __syncthreads();
  for (int step = 64; step; step /= 2) {
    if (t < step) s[t] += s[t + step];  // here
    if (GOOD) __syncthreads();
  }
  if (t == 0) *y = s[0];
}

// races: <<<1, 64>>>
__global__ void scan_in_place(int* x, int* y, int*) {
  __shared__ int s[64];
  const int t = threadIdx.x;
  s[t] = x[t];
  for (int step = 1; step < 64; step *= 2) {
    __syncthreads();
    const int earlier = t >= step ? s[t - step] : 0;  // here
    if (GOOD) __syncthreads();
    s[t] += earlier;  // here
  }
  y[t] = s[t];
}

// races: <<<1, 64>>>
__global__ void shared_histogram(int* x, int* y, int*) {
  __shared__ int bins[4];
  if (threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  int* bin = &bins[x[threadIdx.x] % 4];
  GOOD ? atomicAdd(bin, 1) : ++*bin;  // here
  __syncthreads();
  if (threadIdx.x < 4) y[threadIdx.x] = bins[threadIdx.x];
}

// races: <<<1, 64>>>
__global__ void counter_cleared_while_counted(int*, int* y, int*) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;  // here
  if (GOOD) __syncthreads();
  atomicAdd(&count, 1);  // here
  __syncthreads();
  y[threadIdx.x] = count;
}

// races: <<<1, 64>>>
__global__ void counter_read_while_counted(int*, int* y, int*) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);  // here
  if (GOOD) __syncthreads();
  if (threadIdx.x == 63) *y = count;  // here
}

// races: <<<1, 64>>>
__global__ void different_values_to_one_place(int* x, int* y, int*) {
  __shared__ int winner;
  winner = GOOD ? x[7] : x[threadIdx.x];  // here
  if (!GOOD) __syncthreads();
  y[threadIdx.x] = *static_cast<volatile int*>(&winner);
}

// races: <<<1, 64>>>
__global__ void flag_read_while_raised(int* x, int* y, int*) {
  __shared__ int found;
  if (threadIdx.x == 0) found = 0;
  __syncthreads();
  if (x[threadIdx.x] % 8 == 3) found = 1;  // here
  if (GOOD) __syncthreads();
  y[threadIdx.x] = *static_cast<volatile int*>(&found);  // here
}

// races: <<<1, 64>>>
__global__ void word_read_over_bytes(int* x, int* y, int*) {
  __shared__ __align__(4) char bytes[64];
  bytes[threadIdx.x] = x[threadIdx.x];  // here
  if (GOOD) __syncthreads();
  if (threadIdx.x < 16) y[threadIdx.x] = reinterpret_cast<int*>(bytes)[threadIdx.x];  // here
}

// races: <<<1, 64>>>
__global__ void overlapping_dynamic_arrays(int* x, int* y, int*) {
  extern __shared__ int pool[];
  int *first = pool, *second = pool + (GOOD ? 64 : 16);
  first[threadIdx.x] = x[threadIdx.x];    // here
  second[threadIdx.x] = -x[threadIdx.x];  // here
  __syncthreads();
  y[threadIdx.x] = first[threadIdx.x] + second[threadIdx.x];
}

// races: <<<1, 32>>>
__global__ void warp_sum_in_lockstep(int* x, int* y, int*) {
  __shared__ volatile int s[64];
  const int t = threadIdx.x;
  s[t] = x[t], s[t + 32] = 0;
  __syncwarp();
  for (int step = 16; step; step /= 2) {
    const int sum = s[t] + s[t + step];  // here
    if (GOOD) __syncwarp();
    s[t] = sum;  // here
    if (GOOD) __syncwarp();
  }
  if (t == 0) *y = s[0];
}

// races: <<<1, 32>>>
__global__ void warp_maximum_in_lockstep(int* x, int* y, int*) {
  __shared__ volatile int s[32];
  const int t = threadIdx.x;
  s[t] = x[t];
  __syncwarp();
  for (int step = 16; step; step /= 2) {
    if (t < step && s[t + step] > s[t]) s[t] = s[t + step];  // here
    if (GOOD) __syncwarp();
  }
  if (t == 0) *y = s[0];
}

// races: <<<1, 32>>>
__global__ void warp_barrier_with_half_the_mask(int* x, int* y, int*) {
  __shared__ int s[32];
  s[threadIdx.x] = x[threadIdx.x];  // here
  __syncwarp(GOOD ? ~0u : 0xffffu << (threadIdx.x & 16));
  y[threadIdx.x] = s[threadIdx.x ^ 1] + s[threadIdx.x ^ 16];  // here
}

// races: <<<1, 64>>>
__global__ void warp_barrier_between_warps(int* x, int* y, int*) {
  __shared__ int s[64];
  s[threadIdx.x] = x[threadIdx.x];  // here
  GOOD ? __syncthreads() : __syncwarp();
  y[threadIdx.x] = s[threadIdx.x ^ 32];  // here
}

// races: <<<1, 32>>>
__global__ void vote_as_barrier(int* x, int* y, int*) {
  __shared__ int s[32];
  s[threadIdx.x] = x[threadIdx.x];  // here
  const int votes = __ballot_sync(~0u, threadIdx.x % 2);
  if (GOOD) __syncwarp();
  y[threadIdx.x] = s[threadIdx.x ^ 1] + votes;  // here
}

// races: <<<1, 96>>>
__global__ void named_barrier_without_the_producer(int* x, int* y, int*) {
  __shared__ int s[32];
  const int t = threadIdx.x;
  if (t < 32) {
    s[t] = x[t];  // here
    if (GOOD) asm volatile("bar.arrive 1, 96;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, %0;" ::"n"(GOOD ? 96 : 64) : "memory");
    y[t] = s[t % 32];  // here
  }
}

// races: <<<1, 64>>>
__global__ void global_exchange_within_a_block(int* x, int* y, int*) {
  x[threadIdx.x] *= 2;  // here
  if (GOOD) __syncthreads();
  y[threadIdx.x] = x[63 - threadIdx.x];  // here
}

// races: <<<8, 32>>>
__global__ void total_without_atomics(int*, int* y, int*) {
  if (threadIdx.x == 0) GOOD ? atomicAdd(y, 1) : ++*y;  // here
}

// races: <<<4, 32>>>
__global__ void stencil_in_place(int* x, int* y, int*) {
  const int i = blockIdx.x * 32 + threadIdx.x + 1;
  const int sum = x[i - 1] + x[i + 1];  // here
  __syncthreads();
  (GOOD ? y : x)[i] = sum;  // here
}

// races: <<<4, 32>>>
__global__ void index_without_the_block(int*, int* y, int*) {
  y[(GOOD ? blockIdx.x * 32 : 0) + threadIdx.x] = blockIdx.x + 1;  // here
}

// races: <<<4, 32>>>
__global__ void first_block_clears_the_total(int*, int* y, int*) {
  if (!GOOD && blockIdx.x == 0 && threadIdx.x == 0) *y = 0;  // here
  __syncthreads();
  atomicAdd(y, 1);  // here
}

// races: <<<4, 32>>>
__global__ void highest_block_reads_the_total(int*, int* y, int*) {
  atomicAdd(y, 1);  // here
  __syncthreads();
  if (!GOOD && blockIdx.x == 3 && threadIdx.x == 0) y[1] = *y;  // here
}

// races: <<<4, 32>>>
__global__ void block_atomics_across_blocks(int*, int* y, int*) {
  atomicAdd_block(y + (GOOD ? blockIdx.x : 0), 1);  // here
}

__device__ int visits[2];

// races: <<<2, 1>>>
__global__ void device_variable(int*, int*, int*) {
  visits[GOOD ? blockIdx.x : 0] += 1;  // here
}
