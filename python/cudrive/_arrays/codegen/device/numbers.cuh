// The element types of built-in kernels, and NumPy's conversions and orderings of them.

#include <pycuda-complex.hpp>

namespace cudrive {

using pycuda::complex;

// The size of a full block: THREADS in kernels.py.
constexpr int kThreads = 256;

// Storage for float16, which is computed in float, as NumPy does. cuda_fp16.h is left out
// because it takes far longer to compile than these kernels do.
struct Half {
  unsigned short bits;
};

// Storage for bfloat16, the upper half of a float. It too is computed in float.
struct BFloat {
  unsigned short bits;
};

// A bool as it is read from an array, where NumPy takes any byte but 0 as true.
struct Truth {
  unsigned char byte;
};

// An element that is only moved.
template <class Word, int Bytes>
struct Opaque {
  Word words[Bytes / sizeof(Word)];
};

// `Width` neighbouring elements, moved in one access of up to 16 bytes.
template <class T, int Width>
struct alignas(Width == 1 ? alignof(T) : sizeof(T) * Width) Pack {
  T items[Width];
  __device__ T& operator[](int k) { return items[k]; }
  __device__ const T& operator[](int k) const { return items[k]; }
};

template <int Width, class T>
__device__ Pack<T, Width> repeated(const T& item) {
  Pack<T, Width> pack;
#pragma unroll
  for (int k = 0; k < Width; ++k) pack[k] = item;
  return pack;
}

template <int Width, class T>
__device__ bool is_aligned(const T* address) {
  return reinterpret_cast<unsigned long long>(address) % alignof(Pack<T, Width>) == 0;
}

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
constexpr bool is_floating = is_same<T, float> || is_same<T, double>;

template <class T>
constexpr bool is_complex = is_same<T, complex<float>> || is_same<T, complex<double>>;

template <class T>
constexpr bool is_signed_integer =
    is_same<T, signed char> || is_same<T, short> || is_same<T, int> || is_same<T, long long>;

// The value in a type that has arithmetic.
template <class T>
__device__ T widen(T x) {
  return x;
}
__device__ inline float widen(Half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
__device__ inline float widen(BFloat x) { return __uint_as_float(unsigned{x.bits} << 16); }

// NumPy's astype.
template <class To, class From>
__device__ To convert(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_same<From, Truth>) {
    return convert<To>(x.byte != 0);
  } else if constexpr (is_same<From, Half> || is_same<From, BFloat>) {
    return convert<To>(widen(x));
  } else if constexpr (is_complex<From> && is_complex<To>) {
    return To(x.real(), x.imag());
  } else if constexpr (is_complex<From> && is_same<To, bool>) {
    return x.real() != 0 || x.imag() != 0;
  } else if constexpr (is_complex<From>) {
    return convert<To>(x.real());
  } else if constexpr (is_complex<To>) {
    return To(x, 0);
  } else if constexpr (is_same<To, Half>) {
    Half narrow;
    if constexpr (is_same<From, double>) {
      asm("cvt.rn.f16.f64 %0, %1;" : "=h"(narrow.bits) : "d"(x));
    } else {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(static_cast<float>(x)));
    }
    return narrow;
  } else if constexpr (is_same<To, BFloat>) {
    // To the nearest, and ties to even. Only sm_80 and later have an instruction for it.
    const float wide = static_cast<float>(x);
    const unsigned bits = __float_as_uint(wide);
    const unsigned rounded = wide != wide ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
    return BFloat{static_cast<unsigned short>(rounded >> 16)};
  } else if constexpr (is_floating<From> && !is_floating<To> && !is_same<To, bool>) {
    // A GPU saturates where a CPU wraps: -1.0 must become 255 in a uint8, and not 0.
    if constexpr (is_same<To, unsigned long long>) {
      if (x >= 0) return static_cast<To>(x);
    }
    return static_cast<To>(static_cast<long long>(x));
  } else {
    return static_cast<To>(x);
  }
}

template <class T>
__device__ bool is_nan(T x) {
  if constexpr (is_complex<T>) {
    return is_nan(x.real()) || is_nan(x.imag());
  } else if constexpr (is_floating<T>) {
    return x != x;
  } else {
    return false;
  }
}

// Comparisons take two values of one type, or one int64 and one uint64.
template <class A, class B>
__device__ bool equal(A a, B b) {
  if constexpr (is_same<A, B>) {
    return a == b;
  } else {
    return static_cast<long long>(a) >= 0 && a == static_cast<A>(b);
  }
}

template <class A, class B>
__device__ bool less(A a, B b) {
  if constexpr (is_complex<A>) {
    if (is_nan(a) || is_nan(b)) return false;
    return a.real() < b.real() || (a.real() == b.real() && a.imag() < b.imag());
  } else if constexpr (is_same<A, B>) {
    return a < b;
  } else if constexpr (is_signed_integer<A>) {
    return a < 0 || static_cast<B>(a) < b;
  } else {
    return b > 0 && a < static_cast<A>(b);
  }
}

// NaN wins in both.
template <class T>
__device__ T maximum(T a, T b) {
  return is_nan(a) || less(b, a) ? a : b;
}
template <class T>
__device__ T minimum(T a, T b) {
  return is_nan(a) || less(a, b) ? a : b;
}

}  // namespace cudrive
