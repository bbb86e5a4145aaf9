// How the built-in reductions read arrays of any layout.

namespace cudrive {

// The terms of one output, as aligned neighbours.
template <class T>
struct Packed {
  const T* first;

  template <int Width, class Index>
  __device__ Pack<T, Width> read(RunOf<Width>, Index i) const {
    Pack<T, Width> run;
    if constexpr (sizeof(run) == sizeof(uint4)) {
      // Each is read once, so it should not stay in the caches. Unlike __ldcs, this is dropped
      // when nothing uses it.
      uint4 bits;
      asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
          : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
          : "l"(first + i));
      memcpy(&run, &bits, sizeof(run));
    } else {
      run = *reinterpret_cast<const Pack<T, Width>*>(first + i);
    }
    return run;
  }
};

// The terms of one output, in any other layout.
template <class T, int Rank>
struct Strided {
  const T* first;
  const Geometry<Rank, 1>& geometry;

  template <class Index>
  __device__ Pack<T, 1> read(RunOf<1>, Index i) const {
    return {*Position<Index, Rank, 1>(geometry, i).template in<0>(first)};
  }
};

// An array's axes: those that choose an output, and those that choose one of its terms.
template <int KeptRank, int ReducedRank>
struct Walk {
  Geometry<KeptRank, 1> kept;
  Geometry<ReducedRank, 1> reduced;

  // A Width above 1 promises aligned neighbours.
  template <int Width, class T>
  __device__ auto terms(const T* array, long long output) const {
    const T* first = Position<long long, KeptRank, 1>(kept, output).template in<0>(array);
    if constexpr (Width > 1) {
      return Packed<T>{first};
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

template <class X, class Y>
__device__ Operands<X, Y> operands(X x, Y y) {
  return {x, y};
}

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
