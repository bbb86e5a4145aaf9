// The kernels of one generator class. The source before this file includes curand_kernel.h and
// defines `State`. All of them share a module, because that header is most of the compile time.
//
// There are `count` generators, one to a thread. Element i of an array comes from generator
// i % count.

#include <assert.h>

namespace cudrive {

using Size = unsigned long long;

template <class S>
constexpr bool is_scrambled =
    is_same<S, curandStateScrambledSobol32> || is_same<S, curandStateScrambledSobol64>;
template <class S>
constexpr bool is_pseudo = is_same<S, curandStateXORWOW> || is_same<S, curandStateMRG32k3a>;

using Word = decltype(curand(static_cast<State*>(nullptr)));

__device__ inline unsigned generator() { return blockIdx.x * blockDim.x + threadIdx.x; }

// `seeds` are 64-bit seeds, or for a Sobol generator its direction vectors.
template <class S>
__device__ void start(S* state, void* seeds, const Word* scrambles, Size offset) {
  const unsigned id = generator();
  Word* directions = static_cast<Word*>(seeds) + id * 8 * sizeof(Word);
  if constexpr (is_pseudo<S>) {
    curand_init(static_cast<Size*>(seeds)[id], id, offset, state);
  } else if constexpr (is_scrambled<S>) {
    curand_init(directions, scrambles[id], offset, state);
  } else {
    curand_init(directions, offset, state);
  }
}

template <class S>
__device__ void skip(S* state, Size distance, bool whole_sequences) {
  if constexpr (is_pseudo<S>) {
    whole_sequences ? skipahead_sequence(distance, state) : skipahead(distance, state);
  } else {
    skipahead(static_cast<Word>(distance), state);
  }
}

// A Sobol point is a fraction, so it gains or loses low bits. Two points would not make one.
template <class T, class S>
__device__ T draw_bits(S* state) {
  const Size first = static_cast<Size>(curand(state)) << (64 - 8 * sizeof(Word));
  if constexpr (is_pseudo<S> && sizeof(T) == 8) {
    return first | curand(state);
  } else {
    return first >> (64 - 8 * sizeof(T));
  }
}

// cuRAND counts in 32 bits, and may never return from a mean that makes no sense. The host has
// checked the means, unless this runs in a graph.
template <class T>
__device__ T draw_poisson(State* state, double mean, double largest_mean) {
  const bool mean_is_in_range = mean >= 0 && mean <= largest_mean;
  assert(mean_is_in_range);
  return mean_is_in_range ? curand_poisson(state, mean) : 0;
}

template <class T, class Draw>
__device__ void fill(State* states, unsigned count, T* out, Size size, Draw draw) {
  const unsigned id = generator();
  if (id >= count || id >= size) return;
  State state = states[id];
#pragma unroll 1
  for (Size i = id; i < size; i += count) out[i] = draw(&state, out[i]);
  states[id] = state;
}

}  // namespace cudrive

// The host asks for this variable's size.
__device__ State sample_state;

extern "C" __global__ void start(State* states, unsigned count, void* seeds,
                                 const cudrive::Word* scrambles, cudrive::Size offset) {
  const unsigned id = cudrive::generator();
  if (id < count) cudrive::start(states + id, seeds, scrambles, offset);
}

// Skips `each[id]` or, if that is null, `distance`.
extern "C" __global__ void skip(State* states, unsigned count, const cudrive::Size* each,
                                cudrive::Size distance, int whole_sequences) {
  const unsigned id = cudrive::generator();
  if (id < count) cudrive::skip(states + id, each ? each[id] : distance, whole_sequences);
}

// `draw` sees the generator as `state`, the element's old value as `old`, and the distribution's
// parameters as `p` and `q`.
#define FILL_KERNEL(name, T, draw)                                                             \
  extern "C" __global__ void name(State* states, unsigned count, T* out, cudrive::Size size,   \
                                  double p, double q) {                                        \
    cudrive::fill(states, count, out, size, [=](State* state, const T& old) { return draw; }); \
  }

FILL_KERNEL(uniform_int32, unsigned, cudrive::draw_bits<unsigned>(state))
FILL_KERNEL(uniform_int64, cudrive::Size, cudrive::draw_bits<cudrive::Size>(state))
FILL_KERNEL(uniform_float32, float, curand_uniform(state))
FILL_KERNEL(uniform_float64, double, curand_uniform_double(state))
FILL_KERNEL(normal_float32, float, curand_normal(state))
FILL_KERNEL(normal_float64, double, curand_normal_double(state))
FILL_KERNEL(log_normal_float32, float, curand_log_normal(state, p, q))
FILL_KERNEL(log_normal_float64, double, curand_log_normal_double(state, p, q))
// A negative `p` takes the mean from the element.
FILL_KERNEL(poisson_int32, int, cudrive::draw_poisson<int>(state, p < 0 ? old : p, q))
FILL_KERNEL(poisson_int64, long long, cudrive::draw_poisson<long long>(state, p < 0 ? old : p, q))
FILL_KERNEL(poisson_float32, float, cudrive::draw_poisson<float>(state, p < 0 ? old : p, q))
FILL_KERNEL(poisson_float64, double, cudrive::draw_poisson<double>(state, p < 0 ? old : p, q))
