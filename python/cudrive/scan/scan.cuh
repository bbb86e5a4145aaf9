// The one scan algorithm: a single pass, with one block for each tile of the array.
//
// A block scans its tile in registers, and then needs the total of all earlier tiles. These totals
// form a tree in scratch memory: level 0 has a slot for each tile, and each further level a slot
// for every 32 of the level below, filled by the last tile that it covers. So the base-32 digits
// of a tile's number say which slots precede it, and one warp gathers each level's.
//
// A block waits only for earlier blocks, which the device starts first. Operands are never swapped,
// and their grouping does not depend on timing, so floating-point results repeat exactly.

namespace cudrive {

constexpr int kScanThreads = 256;
constexpr int kScanWarps = kScanThreads / kWarpSize;

// A total on its way to later blocks. It starts zeroed, and each word travels with its own
// "ready" bit in one 64-bit store, so no fence is needed however large T is.
template <class T>
struct Slot {
  volatile unsigned long long cells[Words<T>::kCount];

  __device__ void publish(const T& total) {
    const Words<T> bytes = Words<T>::of(total);
#pragma unroll
    for (int k = 0; k < bytes.kCount; ++k) cells[k] = 1ull << 32 | bytes.words[k];
  }

  __device__ T wait() const {
    Words<T> bytes;
    bool ready;
    do {
      ready = true;
#pragma unroll
      for (int k = 0; k < bytes.kCount; ++k) {
        const unsigned long long cell = cells[k];
        bytes.words[k] = static_cast<unsigned>(cell);
        ready &= cell >> 32 != 0;
      }
    } while (!ready);
    return bytes.value();
  }
};

template <class T>
__device__ T& item_at(T* array, long long stride, long long i) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(array) + i * stride);
}

// A warp's part of a tile: Rows rows, in each of which every lane holds Width neighbours.
template <class T, int Width, int Rows, class Combine>
struct WarpScan {
  using Run = Pack<T, Width>;
  static constexpr int kRowItems = kWarpSize * Width;
  static constexpr int kItems = Rows * kRowItems;

  Combine combine;
  const int lane = threadIdx.x % kWarpSize;
  Run runs[Rows];

  __device__ T across_lanes(T value) const {
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const T earlier = from_lane(value, lane - distance);
      if (lane >= distance) value = combine(earlier, value);
    }
    return value;
  }

  // Calls `whole` with each run and its address if all can move as one, otherwise `single`
  // with each item and its index.
  template <class Whole, class Single>
  __device__ void visit(T* array, long long stride, long long start, long long size, Whole whole,
                        Single single) {
    const bool aligned = reinterpret_cast<unsigned long long>(array) % alignof(Run) == 0;
    if (aligned && stride == sizeof(T) && start + kItems <= size) {
      Run* first = reinterpret_cast<Run*>(array + start) + lane;
#pragma unroll
      for (int row = 0; row < Rows; ++row) whole(runs[row], first + row * kWarpSize);
    } else {
      const long long first = start + lane * Width;
#pragma unroll
      for (int k = 0; k < Rows * Width; ++k) {
        single(runs[k / Width][k % Width], first + k / Width * kRowItems + k % Width);
      }
    }
  }

  // Past the end, the last item repeats, so that the operator only ever sees real values.
  __device__ void load(T* array, long long stride, long long start, long long size) {
    visit(
        array, stride, start, size, [](Run& run, Run* address) { run = *address; },
        [&](T& item, long long i) { item = item_at(array, stride, i < size ? i : size - 1); });
  }

  __device__ void store(T* array, long long stride, long long start, long long size) {
    visit(
        array, stride, start, size, [](Run& run, Run* address) { *address = run; },
        [&](T& item, long long i) {
          if (i < size) item_at(array, stride, i) = item;
        });
  }

  // An inclusive scan. Returns the total.
  __device__ T scan() {
    T total;
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      Run& run = runs[row];
#pragma unroll
      for (int k = 1; k < Width; ++k) run[k] = combine(run[k - 1], run[k]);
      T through = across_lanes(run[Width - 1]);
      if (row > 0) through = combine(total, through);
      T before = from_lane(through, lane - 1);
      if (row > 0 && lane == 0) before = total;
      if (row > 0 || lane > 0) {
#pragma unroll
        for (int k = 0; k + 1 < Width; ++k) run[k] = combine(before, run[k]);
      }
      run[Width - 1] = through;
      total = from_lane(through, kWarpSize - 1);
    }
    return total;
  }

  __device__ void prepend(const T& before) {
#pragma unroll
    for (int k = 0; k < Rows * Width; ++k) {
      T& item = runs[k / Width][k % Width];
      item = combine(before, item);
    }
  }

  // Moves every item one place on, which makes an inclusive scan exclusive.
  __device__ void shift_in(T first) {
#pragma unroll
    for (Run& run : runs) {
      const T neighbour = from_lane(run[Width - 1], lane - 1);
#pragma unroll
      for (int k = Width - 1; k > 0; --k) run[k] = run[k - 1];
      run[0] = lane == 0 ? first : neighbour;
      first = neighbour;
    }
  }
};

// How many slots of `level` lie between this tile and the last full group of 32 before it.
__device__ inline int slots_before(int level) {
  return static_cast<unsigned long long>(blockIdx.x) >> 5 * level & 31;
}

// One warp's work on one level: leaves the total of the slots before this tile in `gathered`, and
// fills a slot of the next level if this tile completes one.
template <class T, class Part>
__device__ void gather_level(const Part& part, int level, Slot<T>* slots, Words<T>& gathered) {
  const bool completes_group = (blockIdx.x + 1ull) % (32ull << 5 * level) == 0;
  const int needed = completes_group ? kWarpSize : slots_before(level);
  if (needed == 0) return;
  for (int below = 0; below < level; ++below) slots += gridDim.x >> 5 * below;
  const unsigned group = blockIdx.x >> 5 * level >> 5;
  const T through = part.across_lanes(slots[group * 32 + min(part.lane, needed - 1)].wait());
  if (part.lane + 1 == slots_before(level)) gathered = Words<T>::of(through);
  if (completes_group && part.lane == kWarpSize - 1) {
    slots[(gridDim.x >> 5 * level) + group].publish(through);
  }
}

// `neutral` is used only by an exclusive scan, and `slots` only if there are several tiles.
template <bool Exclusive, int Width, int Rows, class T, class Combine>
__device__ void scan(T* in, long long in_stride, T* out, long long out_stride, long long size,
                     Slot<T>* slots, T neutral, Combine combine) {
  __shared__ Words<T> warp_totals[kScanWarps], level_totals[kScanWarps];
  WarpScan<T, Width, Rows, Combine> part{combine};
  const int warp = threadIdx.x / kWarpSize;
  const long long start = (static_cast<long long>(blockIdx.x) * kScanWarps + warp) * part.kItems;

  part.load(in, in_stride, start, size);
  const T total = part.scan();
  if (part.lane == 0) warp_totals[warp] = Words<T>::of(total);
  __syncthreads();

  const T through = part.across_lanes(warp_totals[min(part.lane, kScanWarps - 1)].value());
  if (gridDim.x > 1) {
    if (threadIdx.x == kScanWarps - 1) slots[blockIdx.x].publish(through);
    __syncwarp();
    gather_level(part, warp, slots, level_totals[warp]);
    __syncthreads();
  }

  T before = from_lane(through, max(warp - 1, 0));
  bool is_first = warp == 0;
#pragma unroll 1
  for (int level = 0; static_cast<unsigned long long>(blockIdx.x) >> 5 * level != 0; ++level) {
    if (slots_before(level) == 0) continue;
    const T earlier = level_totals[level].value();
    before = is_first ? earlier : combine(earlier, before);
    is_first = false;
  }
  if (!is_first) part.prepend(before);
  if constexpr (Exclusive) part.shift_in(is_first ? neutral : before);
  part.store(out, out_stride, start, size);
}

}  // namespace cudrive
