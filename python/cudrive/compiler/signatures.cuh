// Appended to a user's source, so that the mangled name of one variable spells out a kernel's
// parameters. The user's macros are still defined here, so every name is a reserved one.

// A parameter's type; then the size, the alignment and the members of what it holds or points to.
template <class, unsigned long long, unsigned long long, class>
struct __cudrive_parameter;
// The __traits of each number in a type, in the order of memory.
template <int...>
struct __cudrive_members;
template <class...>
struct __cudrive_list;
#if __cplusplus >= 201402L
template <class>
__device__ char __cudrive_signature;
#else
template <class>
__global__ void __cudrive_signature() {}
#endif

namespace __cudrive {
namespace __probes {

template <class _T>
struct __is {
  typedef _T __type;
};
template <int _N>
struct __number {
  static constexpr int __value = _N;
};

template <class _T>
struct __element : __is<_T> {};
template <class _T, decltype(sizeof 0) _N>
struct __element<_T[_N]> : __element<_T> {};
template <class _T>
struct __target : __is<_T> {};
template <class _T>
struct __target<_T*> : __element<_T> {};

// Codes for the types of number, which driver/_parameters.py reads. 0 is a plain struct, whose
// members can be probed. 15 is a union or a class with a constructor, which may store anything.
template <class _T>
struct __integer
    : __number<(_T(-1) < _T(1) ? 4 : 8) + (sizeof(_T) > 1) + (sizeof(_T) > 2) + (sizeof(_T) > 4)> {
};
template <class _T, class = decltype(_T() % 2)>
__device__ __integer<_T> __if_integer(int);
template <class>
__device__ __number<15> __if_integer(long);
template <class _T, bool = __is_enum(_T),
          bool = __is_class(_T) || __is_union(_T) || (sizeof(_T) > 8)>
struct __unqualified_code : __number<__is_aggregate(_T) && !__is_union(_T) ? 0 : 15> {};
template <class _T>
struct __unqualified_code<_T, false, false> : decltype(__if_integer<_T>(0)) {};
template <class _T>
struct __unqualified_code<_T, true, false> : __integer<__underlying_type(_T)> {};
template <class _T>
struct __code : __unqualified_code<_T> {};
template <class _T>
struct __code<const _T> : __code<_T> {};
template <class _T>
struct __code<volatile _T> : __code<_T> {};
template <class _T>
struct __code<const volatile _T> : __code<_T> {};
template <class _T>
struct __code<_T*> : __number<12> {};
template <>
struct __code<float> : __number<1> {};
template <>
struct __code<double> : __number<2> {};
template <>
struct __code<bool> : __number<3> {};
template <>
struct __code<char> : __number<char(-1) < char(1) ? 4 : 13> {};

// The code, and above it one bit for each of the alignments 2, 4, 8 and 16 that the type needs.
template <class _T>
struct __traits : __number<__code<_T>::__value | ((alignof(_T) - 1) & 15) << 4> {};

// Converts to any type that has one of the _Bits, or the _Code. An aggregate's initialiser hands it
// to the next member, or else to the first member of that, and so on inwards.
template <int _Bits, int _Code = -1>
struct __having {
  template <class _T,
            class = char[__traits<_T>::__value & _Bits || __code<_T>::__value == _Code ? 1 : -1]>
  __device__ operator _T() const;
};
template <class _T, class... _Members>
__device__ auto __takes(_Members... __members) -> decltype(void(_T{__members...}), char());
template <class>
__device__ int __takes(...);

// Whether the number that follows those _Found in _T can be made from a _Probe.
template <class _T, class _Probe, int... _Found>
struct __fits : __number<sizeof(__takes<_T>(__having<(_Found | 15) & 15>()..., _Probe())) == 1> {};

// Which of the _Bits that number has, or a struct that begins with it. They are asked one by one.
template <class _T, int _Bits, int... _Found>
struct __ask : __number<__fits<_T, __having<_Bits & -_Bits>, _Found...>::__value*(_Bits & -_Bits) |
                        __ask<_T, _Bits&(_Bits - 1), _Found...>::__value> {};
template <class _T, int... _Found>
struct __ask<_T, 0, _Found...> : __number<0> {};

// The traits of that number, with the alignment of the outermost struct that begins with it. Each
// question takes the compiler's time, so the code of the _Last number is tried first, and only the
// alignments between the number's own and that of _T are asked for.
template <class _T, int _Last, int... _Found>
struct __next {
  // A class whose constructor takes anything also fits the probe that converts to nothing.
  static constexpr bool __repeats = __fits<_T, __having<0, _Last>, _Found...>::__value &&
                                    !__fits<_T, __having<0>, _Found...>::__value;
  static constexpr int __c = __ask < _T, __repeats ? 0 : 15,
                       _Found... > ::__value + __repeats *_Last;
  static constexpr int __size = __c == 1                ? 4
                                : __c == 2 || __c == 12 ? 8
                                : __c > 3 && __c < 12   ? 1 << __c % 4
                                                        : 1;
  static constexpr int __own = (__size - 1) << 4;
  static constexpr int __wider = __c ? __traits<_T>::__value & ~__own : 0;
  static constexpr int __value = __c | __own | __ask<_T, __wider, _Found...>::__value;
};

// Each step costs more than the one before, so only the first 32 numbers are found.
template <class _T, int _Next, int... _Found>
struct __walk;
template <class _T, bool _IsFull, int _Last, int... _Found>
struct __step : __walk<_T, __next<_T, _Last, _Found...>::__value, _Found...> {};
template <class _T, int _Last, int... _Found>
struct __step<_T, true, _Last, _Found...> : __walk<_T, 0, _Found...> {};
template <class _T, int _Next, int... _Found>
struct __walk : __step<_T, sizeof...(_Found) == 31, _Next & 15, _Found..., _Next> {};
template <class _T, int... _Found>
struct __walk<_T, 0, _Found...> : __is<__cudrive_members<_Found...>> {};

template <class _T, bool = __code<_T>::__value == 0>
struct __members : __is<__cudrive_members<__traits<_T>::__value>> {};
template <class _T>
struct __members<_T, true> : __step<_T, false, 1> {};

template <class _P, class _T, decltype(sizeof 0) _Size = sizeof(_T)>
__device__ __cudrive_parameter<_P, _Size, alignof(_T), typename __members<_T>::__type>* __facts(
    int);
template <class _P, class _T>
__device__ __cudrive_parameter<_P, 0, 0, __cudrive_members<>>* __facts(long);

template <class... _P>
__device__ __cudrive_list<decltype(__facts<_P, typename __target<_P>::__type>(0))...>* __describe(
    void (*)(_P...));
// For a name expression that is no kernel.
__device__ void __describe(...);

}  // namespace __probes
using __probes::__describe;
}  // namespace __cudrive
