// Threads that meet at different barriers. kernel_pairs.py says how these files are laid out.

// barriers: <<<1, 64>>>
__global__ void barrier_in_each_branch(int* x, int* y, int*) {
  if (GOOD ? x[0] == 0 : threadIdx.x < 32) {
    __syncthreads();  // here
    y[threadIdx.x] = 1;
  } else {
    atomicAdd(y + 100, 1);
    __syncthreads();  // here
    atomicExch(y + threadIdx.x, 2);
  }
}

// In the twin, the threads that skip the barrier exit.
// barriers: <<<1, 64>>>
__global__ void barrier_under_a_bounds_check(int* x, int* y, int*) {
  if (threadIdx.x < x[32]) {
    __syncthreads();  // here
    y[threadIdx.x] = 1;
  } else if (GOOD) {
    return;
  }
  __syncthreads();  // here
  y[64 + threadIdx.x] = 2;
}

// barriers: <<<1, 64>>>
__global__ void barrier_in_an_uneven_loop(int* x, int* y, int*) {
#pragma unroll 1
  for (int i = GOOD ? 0 : threadIdx.x; i < x[96]; i += 64) {
    y[threadIdx.x] += i;
    __syncthreads();  // here
  }
  y[64 + threadIdx.x] = __syncthreads_count(1) > 0;  // here
}
