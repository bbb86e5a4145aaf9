// Stable sorting of rows in NumPy's order: short rows by a bitonic network, long ones by radix.

namespace cudrive {

// ---- Keys: unsigned integers that are ordered as the elements are ----

// NaN comes last, and the two zeros are equal.
template <class Key>
__device__ Key float_key(Key bits, Key sign, Key infinity) {
  const Key magnitude = bits & (sign - 1);
  if (magnitude > infinity) return ~Key{0};
  return bits & sign ? sign - magnitude : sign + magnitude;
}

__device__ inline unsigned key_of(Truth x) { return x.byte != 0; }
__device__ inline unsigned key_of(Half x) { return float_key<unsigned>(x.bits, 0x8000, 0x7c00); }
__device__ inline unsigned key_of(BFloat x) { return float_key<unsigned>(x.bits, 0x8000, 0x7f80); }
__device__ inline unsigned key_of(float x) {
  return float_key(__float_as_uint(x), 0x80000000u, 0x7f800000u);
}
__device__ inline unsigned long long key_of(double x) {
  return float_key<unsigned long long>(__double_as_longlong(x), 1ull << 63, 0x7ffull << 52);
}
template <class Integer>
__device__ auto key_of(Integer x) {
  if constexpr (sizeof(Integer) == 8) {
    return static_cast<unsigned long long>(x) + (is_signed_integer<Integer> ? 1ull << 63 : 0);
  } else {
    return static_cast<unsigned>(x) + (is_signed_integer<Integer> ? 1u << (8 * sizeof x - 1) : 0);
  }
}

// A complex number has three keys. From the weakest, they are its imaginary part, its real part,
// and which of its parts are NaN.
template <class T>
constexpr int kKeys = is_complex<T> ? 3 : 1;

template <class T>
__device__ auto key_of(T x, int which) {
  if constexpr (is_complex<T>) {
    if (which < 2) return key_of(which == 0 ? x.imag() : x.real());
    return static_cast<decltype(key_of(x.real()))>(2 * is_nan(x.real()) + is_nan(x.imag()));
  } else {
    return key_of(x);
  }
}

// Complex numbers have constructors, which a variable in shared memory may not.
template <class T, int Count>
struct alignas(16) Room {
  unsigned char bytes[Count * sizeof(T)];
  __device__ T& operator[](unsigned k) { return reinterpret_cast<T*>(bytes)[k]; }
};

// ---- Short rows ----

// A block sorts `Slots / width` rows, each padded to `width`, a power of two. Only the places
// move. They break ties, which makes the order stable and keeps the padding last.
template <class T, int Slots>
__device__ void sort_short_rows(const T* source, T* sorted, long long* order, long long rows,
                                unsigned length, unsigned width) {
  __shared__ Room<T, Slots> values;
  __shared__ unsigned short places[Slots];
  const unsigned width_bits = __popc(width - 1);
  const long long first_row = static_cast<long long>(blockIdx.x) * (Slots >> width_bits);
  const unsigned slots = min(rows - first_row, static_cast<long long>(Slots >> width_bits)) * width;
  const auto is_padding = [&](unsigned slot) { return (slot & (width - 1)) >= length; };
  const auto address = [&](unsigned slot) {
    return (first_row + (slot >> width_bits)) * length + (slot & (width - 1));
  };
  const auto is_before = [&](unsigned one, unsigned other) {
    if (is_padding(one) || is_padding(other)) return one < other;
#pragma unroll
    for (int which = kKeys<T> - 1; which >= 0; --which) {
      const auto left = key_of(values[one], which), right = key_of(values[other], which);
      if (left != right) return left < right;
    }
    return one < other;
  };

  for (unsigned slot = threadIdx.x; slot < slots; slot += kThreads) {
    places[slot] = slot;
    if (!is_padding(slot)) values[slot] = source[address(slot)];
  }
  __syncthreads();
  for (unsigned run = 2; run <= width; run *= 2) {
    for (unsigned gap = run / 2; gap > 0; gap /= 2) {
      for (unsigned pair = threadIdx.x; pair < slots / 2; pair += kThreads) {
        const unsigned low = 2 * pair - (pair & (gap - 1));
        const unsigned high = low ^ (gap == run / 2 ? run - 1 : gap);
        const unsigned one = places[low], other = places[high];
        if (is_before(other, one)) places[low] = other, places[high] = one;
      }
      __syncthreads();
    }
  }
  for (unsigned slot = threadIdx.x; slot < slots; slot += kThreads) {
    if (is_padding(slot)) continue;
    if (sorted) sorted[address(slot)] = values[places[slot]];
    if (order) order[address(slot)] = places[slot] & (width - 1);
  }
}

// ---- Long rows ----
//
// Each pass orders the rows by one byte of the keys. It counts each tile's digits, sums the counts
// in the order row, digit, tile, and moves each element to the place that its sum gives.

constexpr int kDigits = 256;
static_assert(kDigits == kThreads, "each thread looks after one digit");

template <class T>
__device__ unsigned digit_of(T x, int pass) {
  constexpr int kKeyBytes = is_complex<T> ? sizeof(T) / 2 : sizeof(T);
  return key_of(x, pass / kKeyBytes) >> 8 * (pass % kKeyBytes) & (kDigits - 1);
}

// This block's part of a row.
template <int Items>
struct Tile {
  long long start_in_row, start, count_of_digit;
  unsigned size;

  __device__ Tile(long long length, unsigned tiles_in_row) {
    const long long row = blockIdx.x / tiles_in_row, number = blockIdx.x % tiles_in_row;
    start_in_row = number * Items * kThreads;
    start = row * length + start_in_row;
    size = min(length - start_in_row, static_cast<long long>(Items * kThreads));
    count_of_digit = (row * kDigits + threadIdx.x) * tiles_in_row + number;
  }
};

template <class T, int Items>
__device__ void count_digits(const T* source, unsigned* counts, long long length,
                             unsigned tiles_in_row, int pass) {
  __shared__ unsigned histogram[kDigits];
  const Tile<Items> tile(length, tiles_in_row);
  T items[Items];
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    items[k] = source[tile.start + min(k * kThreads + threadIdx.x, tile.size - 1)];
  }
  histogram[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    if (k * kThreads + threadIdx.x < tile.size) atomicAdd(&histogram[digit_of(items[k], pass)], 1);
  }
  __syncthreads();
  counts[tile.count_of_digit] = histogram[threadIdx.x];
}

// The lanes of this warp that hold the same digit. `match.any` is slower when most differ.
__device__ inline unsigned lanes_with(unsigned digit) {
  unsigned lanes = kWholeWarp;
#pragma unroll
  for (unsigned bit = 1; bit < kDigits; bit *= 2) {
    // As C++ this takes a third more instructions, in the sort's innermost loop.
    asm volatile(
        "{ .reg .pred set; .reg .b32 same; and.b32 same, %1, %2; setp.ne.u32 set, same, 0;"
        "  vote.sync.ballot.b32 same, set, -1; @!set not.b32 same, same; and.b32 %0, %0, same; }"
        : "+r"(lanes)
        : "r"(digit), "r"(bit));
  }
  return lanes;
}

// `sums` are the running sums of `count_digits`. With no `source_order`, it is 0, 1, 2 and so on.
template <class T, class Sum, int Items, bool KeepsOrder>
__device__ void move_by_digit(const T* source, T* target, const long long* source_order,
                              long long* target_order, const Sum* sums, long long length,
                              unsigned tiles_in_row, int pass) {
  constexpr int kWarps = kThreads / kWarpSize;
  __shared__ unsigned ahead[kWarps][kDigits], warp_totals[kWarps];
  __shared__ Sum destinations[kDigits];
  __shared__ Room<T, Items * kThreads> values;
  __shared__ unsigned short origins[KeepsOrder ? Items * kThreads : 1];
  const Tile<Items> tile(length, tiles_in_row);
  const unsigned lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  const unsigned first = warp * kWarpSize * Items + lane;
  source += tile.start;

  T items[Items];
#pragma unroll
  for (int k = 0; k < Items; ++k) items[k] = source[min(first + k * kWarpSize, tile.size - 1)];
  const Sum earlier = tile.count_of_digit > 0 ? sums[tile.count_of_digit - 1] : 0;
#pragma unroll
  for (unsigned digit = lane; digit < kDigits; digit += kWarpSize) ahead[warp][digit] = 0;

  // Each item's digit, and above it how many items of this warp with that digit come before it.
  unsigned ranks[Items];
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const bool is_padding = first + k * kWarpSize >= tile.size;
    const unsigned digit = is_padding ? kDigits - 1 : digit_of(items[k], pass);
    const unsigned lanes = lanes_with(digit);
    __syncwarp();
    const unsigned rank = ahead[warp][digit] + __popc(lanes & ((1u << lane) - 1));
    __syncwarp();
    if (lanes >> lane == 1) ahead[warp][digit] = rank + 1;
    ranks[k] = rank * kDigits + digit;
  }
  __syncthreads();

  unsigned in_warps[kWarps], total = 0;
#pragma unroll
  for (int k = 0; k < kWarps; ++k) total += in_warps[k] = ahead[k][threadIdx.x];
  unsigned start = total;
#pragma unroll
  for (unsigned step = 1; step < kWarpSize; step *= 2) {
    const unsigned below = __shfl_up_sync(kWholeWarp, start, step);
    if (lane >= step) start += below;
  }
  if (lane == kWarpSize - 1) warp_totals[warp] = start;
  __syncthreads();
  start -= total;
#pragma unroll
  for (int k = 0; k < kWarps; ++k) start += k < warp ? warp_totals[k] : 0;
  destinations[threadIdx.x] = earlier - start;
#pragma unroll
  for (int k = 0; k < kWarps; ++k) ahead[k][threadIdx.x] = start, start += in_warps[k];
  __syncthreads();

  // The tile is put in order here first, so that neighbours go out in one write.
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const unsigned place = ahead[warp][ranks[k] % kDigits] + ranks[k] / kDigits;
    values[place] = items[k];
    if constexpr (KeepsOrder) origins[place] = first + k * kWarpSize;
  }
  __syncthreads();
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const unsigned place = k * kThreads + threadIdx.x;
    if (place >= tile.size) break;
    const T value = values[place];
    const Sum to = destinations[digit_of(value, pass)] + place;
    target[to] = value;
    if constexpr (KeepsOrder) {
      target_order[to] = source_order ? source_order[tile.start + origins[place]]
                                      : tile.start_in_row + origins[place];
    }
  }
}

}  // namespace cudrive
