// Reading the elements that an array of indices chooses.

namespace cudrive {

// An index that is out of bounds lowers `first_bad` to `k`, for the host to raise an error. A
// caller that must not wait for that passes null, and gets a failed assertion.
template <class Array, class Index>
__device__ auto pick(const Array& array, const Places<Index>& subset, long long k,
                     unsigned long long* first_bad) {
  const long long place = subset[k];
  const bool index_is_in_bounds = place >= 0;
  if (index_is_in_bounds) return array.read(RunOf<1>{}, place);
  if (first_bad != nullptr) {
    atomicMin(first_bad, static_cast<unsigned long long>(k));
  } else {
    assert(index_is_in_bounds);
  }
  return decltype(array.read(RunOf<1>{}, place)){};
}

}  // namespace cudrive
