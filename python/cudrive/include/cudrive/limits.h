// <limits>, with no need of CUDA's C++ library.
#pragma once

extern "C++" {
namespace __cudrive {
template <class _Tp>
struct __integer_limits {
  static constexpr bool is_specialized = true, is_integer = true, is_exact = true;
  static constexpr bool is_iec559 = false, has_infinity = false, has_quiet_NaN = false;
  static constexpr bool is_signed = (long long)_Tp(-1) < 0 && _Tp(-1) < _Tp(1);
  static constexpr int radix = 2;
  static constexpr int digits = _Tp(2) == _Tp(1) ? 1 : (int)sizeof(_Tp) * 8 - is_signed;
  static constexpr int digits10 = digits * 3 / 10;
  __device__ static constexpr _Tp(max)() { return _Tp(~0ULL >> (64 - digits)); }
  __device__ static constexpr _Tp(min)() { return _Tp(is_signed ? ~0ULL << (digits % 64) : 0); }
  __device__ static constexpr _Tp lowest() { return (min)(); }
  __device__ static constexpr _Tp epsilon() { return 0; }
  __device__ static constexpr _Tp infinity() { return 0; }
  __device__ static constexpr _Tp quiet_NaN() { return 0; }
};

template <class _Tp>
struct __real_limits {
  static constexpr bool __single = sizeof(_Tp) == 4;
  static constexpr bool is_specialized = true, is_integer = false, is_exact = false;
  static constexpr bool is_iec559 = true, has_infinity = true, has_quiet_NaN = true;
  static constexpr bool is_signed = true;
  static constexpr int radix = 2, digits = __single ? 24 : 53;
  static constexpr int digits10 = __single ? 6 : 15, max_digits10 = __single ? 9 : 17;
  static constexpr int min_exponent = __single ? -125 : -1021;
  static constexpr int max_exponent = __single ? 128 : 1024;
  __device__ static constexpr _Tp(max)() {
    return _Tp(__single ? 3.4028234663852886e38 : 1.7976931348623157e308);
  }
  __device__ static constexpr _Tp(min)() {
    return _Tp(__single ? 1.1754943508222875e-38 : 2.2250738585072014e-308);
  }
  __device__ static constexpr _Tp epsilon() {
    return _Tp(__single ? 1.1920928955078125e-7 : 2.220446049250313e-16);
  }
  __device__ static constexpr _Tp denorm_min() {
    return _Tp(__single ? 1.401298464324817e-45 : 4.9406564584124654e-324);
  }
  __device__ static constexpr _Tp lowest() { return -(max)(); }
  __device__ static constexpr _Tp infinity() { return __builtin_bit_cast(float, 0x7f800000); }
  __device__ static constexpr _Tp quiet_NaN() { return __builtin_bit_cast(float, 0x7fc00000); }
};
}  // namespace __cudrive

namespace std {
template <class _Tp>
struct numeric_limits {
  static constexpr bool is_specialized = false;
};
template <class _Tp>
struct numeric_limits<const _Tp> : numeric_limits<_Tp> {};
template <class _Tp>
struct numeric_limits<volatile _Tp> : numeric_limits<_Tp> {};
template <class _Tp>
struct numeric_limits<const volatile _Tp> : numeric_limits<_Tp> {};
// This is the host's to say. Left incomplete, it gives an error and not a wrong value.
template <>
struct numeric_limits<long double>;

#define __CUDRIVE_LIMITS(__kind, __type) \
  template <>                            \
  struct numeric_limits<__type> : __cudrive::__kind<__type> {};
__CUDRIVE_LIMITS(__integer_limits, bool)
__CUDRIVE_LIMITS(__integer_limits, char)
__CUDRIVE_LIMITS(__integer_limits, signed char)
__CUDRIVE_LIMITS(__integer_limits, unsigned char)
__CUDRIVE_LIMITS(__integer_limits, wchar_t)
__CUDRIVE_LIMITS(__integer_limits, char16_t)
__CUDRIVE_LIMITS(__integer_limits, char32_t)
__CUDRIVE_LIMITS(__integer_limits, short)
__CUDRIVE_LIMITS(__integer_limits, unsigned short)
__CUDRIVE_LIMITS(__integer_limits, int)
__CUDRIVE_LIMITS(__integer_limits, unsigned)
__CUDRIVE_LIMITS(__integer_limits, long)
__CUDRIVE_LIMITS(__integer_limits, unsigned long)
__CUDRIVE_LIMITS(__integer_limits, long long)
__CUDRIVE_LIMITS(__integer_limits, unsigned long long)
__CUDRIVE_LIMITS(__real_limits, float)
__CUDRIVE_LIMITS(__real_limits, double)
#undef __CUDRIVE_LIMITS
}  // namespace std
}
