// The coordinates of a mask's true elements. Each warp takes one stretch of the mask.

namespace cudrive {

constexpr int kStretch = kWarpSize * kWarpSize;

__device__ inline long long stretch_number() {
  return (static_cast<long long>(blockIdx.x) * kThreads + threadIdx.x) / kWarpSize;
}

// Bit k is this lane's element in the stretch's kth run of 32.
__device__ inline unsigned truths_of_lane(const unsigned char* mask, long long size) {
  const long long first = stretch_number() * kStretch + threadIdx.x % kWarpSize;
  const int left = min(size - first, static_cast<long long>(kStretch));
  unsigned truths = 0;
#pragma unroll
  for (int k = 0; k < kWarpSize; ++k) {
    const unsigned char byte = k * kWarpSize < left ? mask[first + k * kWarpSize] : 0;
    truths |= unsigned{byte != 0} << k;
  }
  return truths;
}

__device__ inline void count_truths(const unsigned char* mask, long long size, long long* counts) {
  if (stretch_number() * kStretch >= size) return;
  unsigned count = __popc(truths_of_lane(mask, size));
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) count += __shfl_xor_sync(kWholeWarp, count, step);
  if (threadIdx.x % kWarpSize == 0) counts[stretch_number()] = count;
}

// `sums` are the running sums of `count_truths`. `found` has a row of `total` for each axis.
template <int Axes, int Rank>
__device__ void list_truths(const unsigned char* mask, long long size, const long long* sums,
                            long long* found, long long total, const Geometry<Rank, 1>& shape) {
  const long long stretch = stretch_number();
  if (stretch * kStretch >= size) return;
  const unsigned lane = threadIdx.x % kWarpSize, truths = truths_of_lane(mask, size);
  long long next = stretch > 0 ? sums[stretch - 1] : 0;
  for (int k = 0; k < kWarpSize; ++k) {
    const bool is_true = truths >> k & 1;
    const unsigned lanes = __ballot_sync(kWholeWarp, is_true);
    const long long place = next + __popc(lanes & ((1u << lane) - 1));
    // Another stream may have changed the mask since it was counted.
    if (is_true && place < total) {
      const Position<unsigned long long, Rank, 1> position(
          shape, stretch * kStretch + k * kWarpSize + lane);
#pragma unroll
      for (int axis = 0; axis < Axes; ++axis) {
        found[axis * total + place] = position.coordinate(Axes - 1 - axis);
      }
    }
    next += __popc(lanes);
  }
}

}  // namespace cudrive
