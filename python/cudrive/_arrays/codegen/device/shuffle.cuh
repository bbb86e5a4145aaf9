// Moving values of any type, structs included, between the threads of a block.

namespace cudrive {

constexpr int kWarpSize = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

// A value's bytes. It has no constructor, so it can live in shared memory whatever T is.
template <class T>
struct Words {
  static constexpr int kCount = (sizeof(T) + 3) / 4;
  unsigned words[kCount];

  __device__ static Words of(const T& value) {
    Words bytes{};
    memcpy(bytes.words, &value, sizeof(T));
    return bytes;
  }

  __device__ T value() const {
    T value;
    memcpy(&value, words, sizeof(T));
    return value;
  }
};

// The `value` that lane `source`, modulo 32, of this warp holds. The whole warp must call it.
template <class T>
__device__ T from_lane(const T& value, int source) {
  Words<T> bytes = Words<T>::of(value);
#pragma unroll
  for (unsigned& word : bytes.words) word = __shfl_sync(kWholeWarp, word, source);
  return bytes.value();
}

}  // namespace cudrive
