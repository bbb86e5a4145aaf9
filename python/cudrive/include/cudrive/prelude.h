// What nvcc makes visible in every source, by way of the host's C library, and NVRTC does not.
// Every compilation reads this, so it stays small.
#pragma once

// NVRTC refuses a function marked only __host__. Unmarked, it is compiled and then dropped.
#undef __host__
#define __host__

#define __asm__ asm
#define __volatile__ volatile
#define __typeof__(...) typename __cudrive::__value<decltype(__VA_ARGS__)>::__type
#define __typeof(...) __typeof__(__VA_ARGS__)
#define typeof(...) __typeof__(__VA_ARGS__)
// C++17 dropped this hint, and nvcc still takes it.
#define register

#define offsetof(__type, __member) ((size_t)__INTADDR__(&((__type*)0)->__member))

#define M_E 2.718281828459045235360
#define M_LOG2E 1.442695040888963407360
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.302585092994045684018
#define M_PI 3.141592653589793238463
#define M_PI_2 1.570796326794896619231
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.128379167095512573896
#define M_SQRT2 1.414213562373095048802
#define M_SQRT1_2 0.707106781186547524401
#define INFINITY (__builtin_bit_cast(float, 0x7f800000))
#define NAN (__builtin_bit_cast(float, 0x7fc00000))
#define HUGE_VALF (__builtin_bit_cast(float, 0x7f800000))
#define HUGE_VAL (__builtin_bit_cast(double, 0x7ff0000000000000))
#define MAXFLOAT 3.4028234663852886e38f

#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)
#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LONG_MIN (-LONG_MAX - 1L)
#define LLONG_MIN (-LLONG_MAX - 1LL)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#ifdef __LP64__
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define RAND_MAX 2147483647
#undef NULL
#define NULL 0L  // As wide as a pointer, like GCC's.
#define CLOCKS_PER_SEC 1000000L
#else
#define LONG_MAX 2147483647L
#define ULONG_MAX 4294967295UL
#define RAND_MAX 32767
#define CLOCKS_PER_SEC 1000L
#endif
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

// Under NVRTC, CUDA's C++ library declares int64_t itself, as long long.
#if defined(__LP64__) && !defined(CUDRIVE_WITH_CUDA_INTEGERS)
#define __CUDRIVE_INT64 long
#else
#define __CUDRIVE_INT64 long long
#endif

namespace __cudrive {
template <class _Tp>
struct __value {
  typedef _Tp __type;
};
template <class _Tp>
struct __value<_Tp&> : __value<_Tp> {};
template <class _Tp>
struct __value<_Tp&&> : __value<_Tp> {};

typedef long __long;
typedef unsigned long __ulong;

// Takes the place of host code that NVRTC cannot compile. It is never defined.
template <int>
struct __left_out;
}  // namespace __cudrive

// <cmath>'s rule: an integer argument, or a mix of types, is computed in double. These are
// templates, so CUDA's own overloads and the user's are preferred wherever they match exactly.
namespace __cudrive {
template <class _Tp>
struct __number {};
#define __CUDRIVE_NUMBER(__type) \
  template <>                    \
  struct __number<__type> {      \
    typedef double __as_double;  \
  };
__CUDRIVE_NUMBER(bool)
__CUDRIVE_NUMBER(char)
__CUDRIVE_NUMBER(signed char)
__CUDRIVE_NUMBER(unsigned char)
__CUDRIVE_NUMBER(short)
__CUDRIVE_NUMBER(unsigned short)
__CUDRIVE_NUMBER(int)
__CUDRIVE_NUMBER(unsigned)
__CUDRIVE_NUMBER(long)
__CUDRIVE_NUMBER(unsigned long)
__CUDRIVE_NUMBER(long long)
__CUDRIVE_NUMBER(unsigned long long)
__CUDRIVE_NUMBER(float)
__CUDRIVE_NUMBER(double)
#undef __CUDRIVE_NUMBER
}  // namespace __cudrive

#define __CUDRIVE_IF_NUMBER(__type) class = typename __cudrive::__number<__type>::__as_double
#define __CUDRIVE_UNARY(__result, __name)        \
  template <class _Tp, __CUDRIVE_IF_NUMBER(_Tp)> \
  __device__ inline __result __name(_Tp __x) {   \
    return __name((double)__x);                  \
  }
#define __CUDRIVE_BINARY(__name)                                                      \
  template <class _Tp, class _Up, __CUDRIVE_IF_NUMBER(_Tp), __CUDRIVE_IF_NUMBER(_Up)> \
  __device__ inline double __name(_Tp __x, _Up __y) {                                 \
    return __name((double)__x, (double)__y);                                          \
  }

// clang-format off
#define __CUDRIVE_REAL(__name) __CUDRIVE_UNARY(double, __name)
__CUDRIVE_REAL(sqrt) __CUDRIVE_REAL(rsqrt) __CUDRIVE_REAL(cbrt) __CUDRIVE_REAL(fabs)
__CUDRIVE_REAL(exp) __CUDRIVE_REAL(exp2) __CUDRIVE_REAL(exp10) __CUDRIVE_REAL(expm1)
__CUDRIVE_REAL(log) __CUDRIVE_REAL(log2) __CUDRIVE_REAL(log10) __CUDRIVE_REAL(log1p)
__CUDRIVE_REAL(sin) __CUDRIVE_REAL(cos) __CUDRIVE_REAL(tan) __CUDRIVE_REAL(logb)
__CUDRIVE_REAL(asin) __CUDRIVE_REAL(acos) __CUDRIVE_REAL(atan) __CUDRIVE_REAL(erf)
__CUDRIVE_REAL(sinh) __CUDRIVE_REAL(cosh) __CUDRIVE_REAL(tanh) __CUDRIVE_REAL(erfc)
__CUDRIVE_REAL(asinh) __CUDRIVE_REAL(acosh) __CUDRIVE_REAL(atanh) __CUDRIVE_REAL(tgamma)
__CUDRIVE_REAL(floor) __CUDRIVE_REAL(ceil) __CUDRIVE_REAL(trunc) __CUDRIVE_REAL(lgamma)
__CUDRIVE_REAL(round) __CUDRIVE_REAL(rint) __CUDRIVE_REAL(nearbyint)
__CUDRIVE_UNARY(long, lround) __CUDRIVE_UNARY(long long, llround) __CUDRIVE_UNARY(int, ilogb)
__CUDRIVE_UNARY(long, lrint) __CUDRIVE_UNARY(long long, llrint)
__CUDRIVE_UNARY(bool, isnan) __CUDRIVE_UNARY(bool, isinf)
__CUDRIVE_UNARY(bool, isfinite) __CUDRIVE_UNARY(bool, signbit)
__CUDRIVE_BINARY(pow) __CUDRIVE_BINARY(atan2) __CUDRIVE_BINARY(hypot) __CUDRIVE_BINARY(fmod)
__CUDRIVE_BINARY(fmin) __CUDRIVE_BINARY(fmax) __CUDRIVE_BINARY(fdim) __CUDRIVE_BINARY(copysign)
__CUDRIVE_BINARY(remainder) __CUDRIVE_BINARY(nextafter)

template <class _Tp, __CUDRIVE_IF_NUMBER(_Tp)>
__device__ inline double ldexp(_Tp __x, int __n) { return ldexp((double)__x, __n); }
template <class _Tp, __CUDRIVE_IF_NUMBER(_Tp)>
__device__ inline double scalbn(_Tp __x, int __n) { return scalbn((double)__x, __n); }
template <class _Tp, __CUDRIVE_IF_NUMBER(_Tp)>
__device__ inline double scalbln(_Tp __x, long __n) { return scalbln((double)__x, __n); }
template <class _Tp, __CUDRIVE_IF_NUMBER(_Tp)>
__device__ inline double frexp(_Tp __x, int* __n) { return frexp((double)__x, __n); }
template <class _Tp, class _Up, __CUDRIVE_IF_NUMBER(_Tp), __CUDRIVE_IF_NUMBER(_Up)>
__device__ inline double remquo(_Tp __x, _Up __y, int* __n) {
  return remquo((double)__x, (double)__y, __n);
}
template <class _Tp, class _Up, class _Vp,
          __CUDRIVE_IF_NUMBER(_Tp), __CUDRIVE_IF_NUMBER(_Up), __CUDRIVE_IF_NUMBER(_Vp)>
__device__ inline double fma(_Tp __x, _Up __y, _Vp __z) {
  return fma((double)__x, (double)__y, (double)__z);
}
// clang-format on

#undef __CUDRIVE_REAL
#undef __CUDRIVE_UNARY
#undef __CUDRIVE_BINARY
#undef __CUDRIVE_IF_NUMBER
