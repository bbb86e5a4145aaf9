// Moving elements by index: take, put, and both at once.

#include <assert.h>

namespace cudrive {

// In place of an array of indices: element k is k.
struct InOrder {};

// Where `count` indices point, in an array of `size` elements. Negative ones count from the end.
template <class Index>
struct Places {
  const Index* indices;
  long long offset;
  long long size;

  // -1 if the index is out of bounds.
  __device__ long long operator[](long long k) const {
    if constexpr (is_same<Index, InOrder>) {
      return k;
    } else {
      long long place = indices[k];
      if (!is_signed_integer<Index> && place < 0) return -1;
      place += offset;
      if (place < -size || place >= size) return -1;
      return place < 0 ? place + size : place;
    }
  }
};

// With `first_bad`, a dry run: it lowers that to the first k with an index out of bounds.
template <class T, class TargetIndex, class SourceIndex>
__device__ void move_elements(T* target, Places<TargetIndex> targets, const T* source,
                              Places<SourceIndex> sources, long long count,
                              unsigned long long* first_bad) {
  const long long k = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (k >= count) return;
  const long long to = targets[k], from = sources[k];
  const bool index_is_in_bounds = to >= 0 && from >= 0;
  if (first_bad != nullptr) {
    if (!index_is_in_bounds) atomicMin(first_bad, static_cast<unsigned long long>(k));
    return;
  }
  assert(index_is_in_bounds);
  if (index_is_in_bounds) target[to] = source[from];
}

}  // namespace cudrive
