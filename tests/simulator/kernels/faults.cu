// Kernels that go wrong. A comment marks each line that a report must name.

__device__ __noinline__ int read_at(const int* values, int index) {
  return values[index];  // read_at
}

__device__ __noinline__ int endless_recursion(volatile int* out) {
  return out[0] ? 0 : endless_recursion(out) * out[1] + 1;
}

extern "C" {

__global__ void past_the_end(int* out) {
  out[blockIdx.x * 100 + threadIdx.x] = 1;  // past_the_end
}

__global__ void in_a_callee(int* out) {
  out[0] = read_at(out, 36 - int(threadIdx.x));  // in_a_callee
}

__global__ void in_a_header(int* out) {
  atomicAdd(out + 128, 1);  // in_a_header
}

__global__ void misaligned(int* out) {
  *reinterpret_cast<int*>(reinterpret_cast<char*>(out) + threadIdx.x) = 1;  // misaligned
}

__global__ void null_pointer(int* out) {
  **reinterpret_cast<int**>(out) = 1;  // null_pointer
}

__global__ void shared_overrun(int* out) {
  __shared__ volatile int first[16], second[64];
  second[threadIdx.x] = 2;
  first[threadIdx.x] = 1;  // shared_overrun
  out[0] = first[0] + second[0];
}

__global__ void dynamic_shared_overrun(int* out) {
  extern __shared__ int dynamic[];
  out[0] = dynamic[threadIdx.x];  // dynamic_shared_overrun
}

__global__ void local_overrun(int* out) {
  volatile int values[4] = {};
  out[0] = values[threadIdx.x * 100];  // local_overrun
}

__global__ void use_after_free(int* out) {
  volatile int* block = static_cast<int*>(malloc(4));
  block[0] = 1;
  free(const_cast<int*>(block));
  out[0] = block[0];  // use_after_free
}

__global__ void bad_free(int* out) {
  free(out);  // bad_free
}

__global__ void bad_function(int* out) {
  (*reinterpret_cast<void (**)()>(out))();  // bad_function
}

__global__ void bad_texture(int* out) {
  out[0] = tex2D<int>(out[1], 0.5f, threadIdx.x);  // bad_texture
}

__global__ void bad_surface(int* out) {
  surf2Dwrite(1, out[1], 0, threadIdx.x);  // bad_surface
}

__global__ void stack_overflow(int* out) { out[2] = endless_recursion(out); }

__global__ void assertion(int* out) {
  assert(out[0] + threadIdx.x != 35);  // assertion
}

__global__ void trapped(int*) {
  if (threadIdx.x == 3) __trap();  // trapped
}

__global__ void left_out_of_the_mask(int* out) {
  out[0] = __shfl_sync(0xffff, threadIdx.x, 0);  // left_out_of_the_mask
}

__global__ void different_barriers(int*) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1;");  // different_barriers
  } else {
    __syncthreads();
  }
}

__global__ void shuffle_against_barrier(int* out) {
  if (threadIdx.x < 8) out[0] = __shfl_sync(~0u, threadIdx.x, 0);  // shuffle_against_barrier
  __syncthreads();
}

__global__ void poison(int* out) {
  __shared__ volatile int unwritten[2];
  volatile int own[2];
  if (out[0]) unwritten[out[0]] = own[out[0]] = 0;
  out[1] = unwritten[out[0]];
  out[2] = own[out[0]];
  out[3] = __shfl_down_sync(~0u, 0, 1);
}
}
