// Each state space, and variables with initial values. Each kernel writes to `out`.

#pragma pack(push, 1)
struct Packed {
  char tag;
  const int* pointer;
};
#pragma pack(pop)

struct Table {
  short scale;
  int entries[5];
};

__device__ __align__(16) int primes[8] = {2, 3, 5, 7, 11};
__device__ const int* third_prime = primes + 2;
__device__ Packed packed = {9, primes + 4};
__device__ double negative_half = -0.5;
__constant__ int squares[4] = {0, 1, 4, 9};

__device__ __noinline__ int read_anywhere(const int* pointer) { return *pointer; }

__device__ __noinline__ int* callee_shared() {
  __shared__ int values[70];
  return values;
}

extern "C" {

__global__ void initial_values(int* out) {
  out[threadIdx.x] = primes[threadIdx.x % 8] + 100 * *third_prime +
                     1000 * (*packed.pointer + packed.tag) +
                     int(negative_half * -2) * squares[threadIdx.x % 4];
}

__global__ void generic_addresses(int* out) {
  __shared__ int in_shared;
  int in_local = threadIdx.x;
  in_shared = 42;
  __syncthreads();
  const int* places[] = {&in_shared, &in_local, primes + 3, squares + 3};
  out[threadIdx.x] = read_anywhere(places[threadIdx.x % 4]);
}

__global__ void address_spaces(int* out) {
  __shared__ int in_shared;
  int in_local;
  const int* volatile places[] = {&in_shared, &in_local, primes, squares};
  const int* place = places[threadIdx.x % 4];
  out[threadIdx.x] =
      __isShared(place) + 2 * __isLocal(place) + 4 * __isGlobal(place) + 8 * __isConstant(place);
  __prof_trigger(0);
}

__global__ void local_arrays(int* out) {
  int counts[40];
  for (int i = 0; i < 40; ++i) counts[i] = i * threadIdx.x;
  out[threadIdx.x] = counts[(threadIdx.x * 7 + out[threadIdx.x]) % 40];
}

__global__ void three_kinds_of_shared(int* out) {
  extern __shared__ int dynamic[];
  __shared__ short fixed[70];
  dynamic[threadIdx.x] = threadIdx.x;
  fixed[threadIdx.x] = 100 * threadIdx.x;
  callee_shared()[threadIdx.x] = 10000 * threadIdx.x;
  __syncthreads();
  const int other = blockDim.x - 1 - threadIdx.x;
  out[threadIdx.x] = dynamic[other] + fixed[other] + callee_shared()[other];
}

__global__ void vectors(int* out) {
  int4* quads = reinterpret_cast<int4*>(out);
  const int i = threadIdx.x;
  if (i >= 17) return;
  const int4 old = __ldg(reinterpret_cast<const int4*>(primes));
  quads[i] = make_int4(old.w + i, old.z + i, old.y + i, old.x + i);
}

__global__ void heap(int* out) {
  const int count = threadIdx.x + 1;
  int* values = new int[count];
  for (int i = 0; i < count; ++i) values[i] = i;
  int total = 0;
  for (int i = 0; i < count; ++i) total += read_anywhere(values + i);
  delete[] values;
  out[threadIdx.x] = total;
}

__global__ void indexed_parameter(int* out, const __grid_constant__ Table table,
                                  signed char shift) {
  out[threadIdx.x] =
      table.scale * table.entries[threadIdx.x % 5] + read_anywhere(table.entries + 1) + shift;
}

__global__ void print(int* out) {
  printf("%d %5u|%-4x|%lld %c %s %.3s %+.2f %e %5.1g %% %hd\n", -1, 7u, 255, -(1ll << 40), 'z',
         "text", "cut short", 2.5f, 1e-3, 100.0, short(-2));
  out[0] = printf("%d and %d\n", 1, 2);
}
}
