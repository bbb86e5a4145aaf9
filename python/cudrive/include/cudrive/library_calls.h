// NVRTC's pow(float, int), pow(double, int), isnan and its like are not the standard's, and
// cannot be declared anew. compiler/_rules/library_calls.py wraps calls to them in __converted.
#pragma once

namespace __cudrive {
// Only the library's overloads take a __question and give a __library back. Where a name means
// anything else, the compiler's error shows the number of the call.
template <int>
struct __question {};
struct __library {};
template <int, class>
struct __answer {};
template <int _Call>
struct __answer<_Call, __library> {
  typedef void __type;
};

// An int that stands for a power. The second kind is for a source with a pow of its own.
struct __exponent {
  __device__ explicit constexpr __exponent(int __n) : __power(__n) {}
  int __power;
};
struct __contested_exponent {
  __device__ explicit constexpr __contested_exponent(int) {}
};

template <class _Tp>
struct __plain {
  typedef _Tp __type;
};
template <class _Tp>
struct __plain<const _Tp> : __plain<_Tp> {};
template <class _Tp>
struct __plain<volatile _Tp> : __plain<_Tp> {};
template <class _Tp>
struct __plain<const volatile _Tp> : __plain<_Tp> {};

// _To, if _First is a real number and _Tp is int.
template <class _First, class _Tp, class _To>
struct __beside_real {
  typedef _Tp __type;
};
template <class _To>
struct __beside_real<float, int, _To> {
  typedef _To __type;
};
template <class _To>
struct __beside_real<double, int, _To> {
  typedef _To __type;
};

template <class _Answer, class _First, class _To, class _Tp,
          class _Real = typename __plain<typename __value<_First>::__type>::__type,
          class _Result = typename __beside_real<_Real, _Tp, _To>::__type>
__device__ constexpr _Result __converted(_Tp __x) {
  return static_cast<_Result>(__x);
}
}  // namespace __cudrive

template <int _Call>
__device__ __cudrive::__library pow(__cudrive::__question<_Call>, __cudrive::__question<_Call>);
template <int _Call>
__device__ __cudrive::__library isnan(__cudrive::__question<_Call>);
template <int _Call>
__device__ __cudrive::__library isinf(__cudrive::__question<_Call>);
template <int _Call>
__device__ __cudrive::__library isfinite(__cudrive::__question<_Call>);
template <int _Call>
__device__ __cudrive::__library signbit(__cudrive::__question<_Call>);

__device__ inline double pow(float __x, __cudrive::__exponent __n) {
  return pow((double)__x, (double)__n.__power);
}
__device__ inline double pow(double __x, __cudrive::__exponent __n) {
  return pow(__x, (double)__n.__power);
}
__device__ double pow(float, __cudrive::__contested_exponent) = delete;
__device__ double pow(double, __cudrive::__contested_exponent) = delete;
