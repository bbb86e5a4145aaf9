// Moving elements by arrays of indices.

#include <assert.h>

namespace cudrive {

// In place of an offset: this element is to be left alone.
constexpr long long kNowhere = -0x7fffffffffffffff - 1;

// The axis of an array that one array of indices runs along. `shift` is added to each index.
struct Axis {
  long long extent, stride, shift;
};

// Indices that are byte offsets already, as `Locate` writes them.
struct Offset {
  long long bytes;
};

__device__ inline long long offset_of(Offset offset, const Axis&) { return offset.bytes; }
__device__ inline long long offset_of(Truth mask, const Axis&) { return mask.byte ? 0 : kNowhere; }

template <class Integer>
__device__ long long offset_of(Integer index, const Axis& axis) {
  if (!is_signed_integer<Integer> && static_cast<long long>(index) < 0) return kNowhere;
  const long long place = static_cast<unsigned long long>(index) + axis.shift;
  if (place < -axis.extent || place >= axis.extent) return kNowhere;
  return (place < 0 ? place + axis.extent : place) * axis.stride;
}

__device__ inline long long both(long long one, long long other) {
  return one == kNowhere || other == kNowhere ? kNowhere : one + other;
}

// With no flag to raise, nobody waits for the answer, so the kernel itself has to fail.
__device__ inline void report_bad_index(unsigned* flag) {
  const bool index_is_in_bounds = flag != nullptr;
  assert(index_is_in_bounds);
  *flag = 1;
}

// What is done with one element of a plain array, and the place that the indices name. Reading and
// writing are separate steps so that a thread can have several reads in flight.
template <class Word>
struct Gather {
  static constexpr bool kChecks = true;
  __device__ static Word read(Word*, Word* base, long long offset) { return *moved(base, offset); }
  __device__ static void write(Word* plain, Word*, long long, Word value) { *plain = value; }
};

template <class Word>
struct Scatter {
  static constexpr bool kChecks = false;
  __device__ static Word read(Word* plain, Word*, long long) { return *plain; }
  __device__ static void write(Word*, Word* base, long long offset, Word value) {
    *moved(base, offset) = value;
  }
};

template <class Word>
struct Locate {
  static constexpr bool kChecks = true;
  __device__ static Word read(Word*, Word*, long long offset) { return Word(offset); }
  __device__ static void write(Word* plain, Word*, long long, Word value) { *plain = value; }
};

// In `geometry`, array 0 is the plain one, array 1 the indexed one, and the indices follow.
template <class Action, class Index, int Items, class Word, int Rank, int Arrays, class Find>
__device__ void for_each_place(Word* plain, Word* base, const Geometry<Rank, Arrays>& geometry,
                               long long count, unsigned* flag, Find find) {
  using Place = Position<Index, Rank, Arrays>;
  const Index first = static_cast<Index>(blockIdx.x) * (Items * kThreads) + threadIdx.x;
  const Index size = count;
  long long offsets[Items];
  Word values[Items];
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const Index number = first + k * kThreads;
    offsets[k] = number < size ? find(Place(geometry, number)) : kNowhere;
  }
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    if (offsets[k] == kNowhere) continue;
    const Place place(geometry, first + k * kThreads);
    values[k] = Action::read(place.template in<0>(plain), place.template in<1>(base), offsets[k]);
  }
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const Place place(geometry, first + k * kThreads);
    if (offsets[k] != kNowhere) {
      Action::write(place.template in<0>(plain), place.template in<1>(base), offsets[k], values[k]);
    } else if (Action::kChecks && first + k * kThreads < size) {
      report_bad_index(flag);
    }
  }
}

// Where several indices name one place, NumPy keeps the last value. The first launch finds the last
// entry for each offset, in a hash table of entry numbers that starts as all ones. The second
// copies `offsets` to `kept`, with kNowhere for the other entries.
__device__ inline void drop_repeats(const long long* offsets, long long count, long long* table,
                                    int table_bits, long long* kept) {
  const long long entry = static_cast<long long>(blockIdx.x) * kThreads + threadIdx.x;
  if (entry >= count) return;
  const long long offset = offsets[entry];
  unsigned long long slot = offset * 0x9e3779b97f4a7c15ull >> (64 - table_bits);
  for (;; slot = (slot + 1) & ((1ull << table_bits) - 1)) {
    auto* unsigned_slot = reinterpret_cast<unsigned long long*>(table + slot);
    const long long held = kept ? table[slot] : atomicCAS(unsigned_slot, ~0ull, entry);
    if (held == -1) return;
    if (offsets[held] != offset) continue;
    if (kept) {
      kept[entry] = held == entry ? offset : kNowhere;
    } else {
      atomicMax(table + slot, entry);
    }
    return;
  }
}

}  // namespace cudrive
