// How the built-in reductions read arrays of any layout, and the totals that they keep.

namespace cudrive {

// When a reduction needs an element of an array again, as it does of one that is broadcast.
enum Reuse { kNever, kLater, kAlongRun };

// A load that tells the caches not to keep what it reads. Unlike __ldcs, it is dropped when nothing
// uses it.
template <class Run>
__device__ Run read_once(const Run* address) {
  if constexpr (alignof(Run) == sizeof(uint4) && sizeof(Run) == sizeof(uint4)) {
    uint4 bits;
    asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
        : "l"(address));
    Run run;
    memcpy(&run, &bits, sizeof(run));
    return run;
  } else {
    return *address;
  }
}

// The arrays' axes: those that choose an output, and those that choose one of its terms.
template <int KeptRank, int ReducedRank, int Arrays>
struct Walk {
  Geometry<KeptRank, Arrays> kept;
  Geometry<ReducedRank, Arrays> reduced;
  double count;

  __device__ auto start_of(long long output) const {
    return Position<long long, KeptRank, Arrays>(kept, output);
  }

  // The terms from the `i`th on. A Width above 1 promises aligned neighbours, or kAlongRun.
  template <int Array, Reuse Again, int Width, class T, class Index>
  __device__ Pack<T, Width> read(RunOf<Width>, const T* start, Index i) const {
    const T* first = Position<Index, ReducedRank, Arrays>(reduced, i).template in<Array>(start);
    if constexpr (Width == 1 || Again == kAlongRun) {
      return repeated<Width>(*first);
    } else {
      const auto* run =
          reinterpret_cast<const Pack<T, Width>*>(ReducedRank == 1 ? start + i : first);
      return Again == kNever ? read_once(run) : *run;
    }
  }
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

// A product in which 1 changes nothing, though an infinite complex number times 1 has a NaN.
template <class T>
__device__ T times(T a, T b) {
  if constexpr (is_complex<T>) {
    if (a == 1 || b == 1) return a == 1 ? b : a;
  }
  return a * b;
}

template <class T>
__device__ auto divided(T total, double count) {
  if constexpr (is_complex<T>) {
    return T(total.real() / count, total.imag() / count);
  } else {
    return total / count;
  }
}

template <class T, class Index>
struct Indexed {
  T value;
  Index index;
};

// The one with the greatest or the least value. NaN wins, and of equal values the earlier does.
template <bool Greatest, class T, class Index>
__device__ Indexed<T, Index> first_extreme(Indexed<T, Index> a, Indexed<T, Index> b) {
  const auto beats = [](T x, T y) {
    return (is_nan(x) & !is_nan(y)) | (Greatest ? less(y, x) : less(x, y));
  };
  const bool keeps_a = a.index < b.index ? !beats(b.value, a.value) : beats(a.value, b.value);
  return {keeps_a ? a.value : b.value, keeps_a ? a.index : b.index};
}

template <class T>
__device__ auto squared(T x) {
  if constexpr (is_complex<T>) {
    return x.real() * x.real() + x.imag() * x.imag();
  } else {
    return x * x;
  }
}

// The count and the mean of some numbers, and the sum of their squared distances from it. The mean
// is kept as an offset from one of the numbers, so a large common part costs it no digits.
template <class T>
struct Moments {
  T origin, offset;
  decltype(squared(T{})) count, squares;
};

template <class T>
__device__ Moments<T> moments_of(T x) {
  return {x, T(0), 1, squared(x - x)};  // An infinity makes that NaN, as it does in NumPy.
}

// The update of Chan, Golub and LeVeque.
template <class T>
__device__ Moments<T> merged(const Moments<T>& a, const Moments<T>& b) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  const auto count = a.count + b.count, weight = b.count / count;
  const T distance = (b.origin - a.origin) + (b.offset - a.offset);
  return {a.origin, a.offset + distance * weight, count,
          a.squares + b.squares + squared(distance) * (a.count * weight)};
}

}  // namespace cudrive
