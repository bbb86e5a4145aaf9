// The part of <algorithm> that nvcc lets device code use.
#pragma once

extern "C++" {
namespace std {
template <class _Tp>
__device__ constexpr const _Tp&(min)(const _Tp& __a, const _Tp& __b) {
  return __b < __a ? __b : __a;
}
template <class _Tp>
__device__ constexpr const _Tp&(max)(const _Tp& __a, const _Tp& __b) {
  return __a < __b ? __b : __a;
}
template <class _Tp>
__device__ constexpr const _Tp&(clamp)(const _Tp& __x, const _Tp& __low, const _Tp& __high) {
  return __x < __low ? __low : __high < __x ? __high : __x;
}
}  // namespace std
}
