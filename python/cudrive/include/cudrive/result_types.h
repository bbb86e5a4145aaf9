// NVRTC's pow(float, int), pow(double, int), isnan and its like are not the standard's, and
// cannot be declared anew. Calls to them are wrapped in these, which leave other overloads alone.
#pragma once

namespace __cudrive {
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
template <class _First, class _To>
struct __beside_real<const _First, int, _To> : __beside_real<_First, int, _To> {};
template <class _First, class _To>
struct __beside_real<volatile _First, int, _To> : __beside_real<_First, int, _To> {};
template <class _First, class _To>
struct __beside_real<const volatile _First, int, _To> : __beside_real<_First, int, _To> {};

template <class _First, class _To, class _Tp>
__device__ constexpr typename __beside_real<typename __value<_First>::__type, _Tp, _To>::__type
__converted(_Tp __x) {
  return __x;
}
}  // namespace __cudrive
