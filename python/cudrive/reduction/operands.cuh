// How the built-in reductions read arrays of any layout.

namespace cudrive {

template <class T, int Rank>
struct Strided {
  const T* first;
  const Geometry<Rank, 1>& geometry;

  template <class Index>
  __device__ T operator[](Index i) const {
    return *Position<Index, Rank, 1>(geometry, i).template in<0>(first);
  }
};

// An array's axes: those that choose an output, and those that choose one of its terms.
template <int KeptRank, int ReducedRank>
struct Walk {
  Geometry<KeptRank, 1> kept;
  Geometry<ReducedRank, 1> reduced;

  // The terms of one output, to be indexed. A Width above 1 promises aligned neighbours.
  template <int Width, class T>
  __device__ auto terms(const T* array, long long output) const {
    const T* first = Position<long long, KeptRank, 1>(kept, output).template in<0>(array);
    if constexpr (Width > 1) {
      return assume_aligned<Width>(first);
    } else {
      return Strided<T, ReducedRank>{first, reduced};
    }
  }
};

template <class X, class Y>
struct Operands {
  X x;
  Y y;
};

// The neutral elements of `minimum` and `maximum`.
template <class T>
__device__ T highest() {
  const float infinity = __uint_as_float(0x7f800000);
  if constexpr (is_complex<T>) {
    return T(infinity, infinity);
  } else if constexpr (is_floating<T>) {
    return infinity;
  } else {
    return static_cast<T>(~0ull >> (64 - 8 * sizeof(T) + is_signed_integer<T>));
  }
}

template <class T>
__device__ T lowest() {
  if constexpr (is_complex<T> || is_floating<T>) {
    return -highest<T>();
  } else {
    return is_signed_integer<T> ? -highest<T>() - 1 : 0;
  }
}

}  // namespace cudrive
