// nvcc packs a member only if its type is plain by the rules of C++03, and NVRTC packs any.
#pragma once

namespace __cudrive {
template <class _Tp>
struct __padded {
  _Tp __member;
  char __last;
};
// A derived class takes over the padding of its base only if the base is not plain.
template <class _Tp>
struct __in_padding : __padded<_Tp> {
  char __more;
};

template <class _Tp>
struct __packs {
  static const bool __value =
      alignof(_Tp) == 1 || ((__is_aggregate(_Tp) || !__is_class(_Tp)) &&
                            sizeof(__in_padding<_Tp>) > sizeof(__padded<_Tp>));
};
template <class _Tp, decltype(sizeof 0) _Count>
struct __packs<_Tp[_Count]> : __packs<_Tp> {};
}  // namespace __cudrive
