// Appended to a user's source, so that the mangled name of one variable spells out a kernel's
// parameters. The user's macros are still defined here, so every name is a reserved one.

// A parameter's type; then the size and the alignment of what it holds or points to, and the one
// scalar type that fills that, or void.
template <class, unsigned long long, unsigned long long, class>
struct __cudrive_parameter;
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

template <class _T>
struct __is {
  typedef _T __type;
};
template <bool, class _Then, class _Else>
struct __if : _Then {};
template <class _Then, class _Else>
struct __if<false, _Then, _Else> : _Else {};

template <class _T>
struct __element : __is<_T> {};
template <class _T, decltype(sizeof 0) _N>
struct __element<_T[_N]> : __element<_T> {};
template <class _T>
struct __target : __is<_T> {};
template <class _T>
struct __target<_T*> : __element<_T> {};

// Converts to _S alone, so an aggregate takes one of these for each leading member of that type.
template <class _S>
struct __only {
  template <class _T, class = decltype(static_cast<__is<_S>*>((__is<_T>*)0))>
  __device__ operator _T() const;
};
template <class _T, class... _Members>
__device__ auto __takes(_Members... __members) -> decltype(void(_T{__members...}), char());
template <class>
__device__ int __takes(...);

// _S, if _T begins with _N members of that type.
template <class _T, class _S, int _N, class... _Members>
struct __counted : __counted<_T, _S, _N - 1, __only<_S>, _Members...> {};
template <class _T, class _S, class... _Members>
struct __counted<_T, _S, 0, _Members...>
    : __if<sizeof(__takes<_T>(_Members()...)) == 1, __is<_S>, __is<void>> {};

template <class _T, class... _Candidates>
struct __filling : __is<void> {};
template <class _T, class _S, class... _Rest>
struct __filling<_T, _S, _Rest...>
    : __if<sizeof(__takes<_T>(__only<_S>())) == 1 && sizeof(_T) % sizeof(_S) == 0,
           __counted<_T, _S, sizeof(_T) / sizeof(_S)>, __filling<_T, _Rest...>> {};

// A constructor may store anything, and a union has no one type, so only plain structs are probed.
template <class _T, bool = __is_enum(_T)>
struct __scalar : __if<__is_aggregate(_T) && !__is_union(_T) && sizeof(_T) <= 64,
                       __filling<_T, float, double, int, unsigned, long, unsigned long, long long,
                                 unsigned long long, short, unsigned short, char, signed char,
                                 unsigned char, bool>,
                       __is<void>> {};
template <class _T>
struct __scalar<_T, true> : __is<__underlying_type(_T)> {};

template <class _P, class _T, decltype(sizeof 0) _Size = sizeof(_T)>
__device__ __cudrive_parameter<_P, _Size, alignof(_T), typename __scalar<_T>::__type>* __facts(int);
template <class _P, class _T>
__device__ __cudrive_parameter<_P, 0, 0, void>* __facts(long);

template <class... _P>
__device__ __cudrive_list<decltype(__facts<_P, typename __target<_P>::__type>(0))...>* __describe(
    void (*)(_P...));
// For a name expression that is no kernel.
__device__ void __describe(...);

}  // namespace __cudrive
