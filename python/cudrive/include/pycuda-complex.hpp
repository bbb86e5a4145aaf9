// pycuda::complex<T>: a complex number for device code, laid out as NumPy's complex64 and
// complex128 are. It needs no other header.
#ifndef PYCUDA_COMPLEX_HPP
#define PYCUDA_COMPLEX_HPP

extern "C++" {
namespace pycuda {

#define __PYCUDA_INLINE __host__ __device__ inline
#define __PYCUDA_CONSTEXPR __host__ __device__ constexpr

// Macros named T, N or the like are common in generated source, hence the reserved names.
template <class _Tp>
struct complex {
  typedef _Tp value_type;

  // Public, because kernels written for PyCUDA use them by these names.
  _Tp _M_re, _M_im;

  __PYCUDA_CONSTEXPR complex(_Tp __re = 0, _Tp __im = 0) : _M_re(__re), _M_im(__im) {}
  template <class _Up>
  __PYCUDA_CONSTEXPR complex(const complex<_Up>& __z) : _M_re(__z._M_re), _M_im(__z._M_im) {}

  __PYCUDA_CONSTEXPR _Tp real() const { return _M_re; }
  __PYCUDA_CONSTEXPR _Tp imag() const { return _M_im; }
  __PYCUDA_INLINE void real(_Tp __re) { _M_re = __re; }
  __PYCUDA_INLINE void imag(_Tp __im) { _M_im = __im; }

#define __PYCUDA_ASSIGNMENT(__assign, __op)                                              \
  __PYCUDA_INLINE complex& operator __assign(_Tp __x) { return *this = *this __op __x; } \
  template <class _Up>                                                                   \
  __PYCUDA_INLINE complex& operator __assign(const complex<_Up>& __z) {                  \
    return *this = *this __op complex(__z);                                              \
  }
  __PYCUDA_ASSIGNMENT(+=, +)
  __PYCUDA_ASSIGNMENT(-=, -)
  __PYCUDA_ASSIGNMENT(*=, *)
  __PYCUDA_ASSIGNMENT(/=, /)
#undef __PYCUDA_ASSIGNMENT

  // For reductions in volatile shared memory. A template, so that the type stays trivial to copy.
  template <class _Up = _Tp>
  __PYCUDA_INLINE void operator=(const complex<typename complex<_Up>::value_type>& __z) volatile {
    _M_re = __z._M_re;
    _M_im = __z._M_im;
  }
};

// Declaring sqrt and the rest here would otherwise hide the real ones from this namespace.
// clang-format off
using ::abs; using ::sqrt; using ::exp; using ::log; using ::log10; using ::pow;
using ::sin; using ::cos; using ::tan; using ::sinh; using ::cosh; using ::tanh;
// clang-format on

#define __PYCUDA_FUNCTION \
  template <class _Tp>    \
  __PYCUDA_INLINE
#define __PYCUDA_COMPLEX const complex<_Tp>&
// The type is not deduced from a real operand, so `2 * z` and `z / 3.0` work for complex<float>.
#define __PYCUDA_REAL typename complex<_Tp>::value_type

__PYCUDA_FUNCTION _Tp real(__PYCUDA_COMPLEX __z) { return __z._M_re; }
__PYCUDA_FUNCTION _Tp imag(__PYCUDA_COMPLEX __z) { return __z._M_im; }
__PYCUDA_FUNCTION _Tp abs(__PYCUDA_COMPLEX __z) { return ::hypot(__z._M_re, __z._M_im); }
__PYCUDA_FUNCTION _Tp arg(__PYCUDA_COMPLEX __z) { return ::atan2(__z._M_im, __z._M_re); }
__PYCUDA_FUNCTION _Tp norm(__PYCUDA_COMPLEX __z) {
  return __z._M_re * __z._M_re + __z._M_im * __z._M_im;
}
__PYCUDA_FUNCTION complex<_Tp> conj(__PYCUDA_COMPLEX __z) { return {__z._M_re, -__z._M_im}; }
__PYCUDA_FUNCTION complex<_Tp> polar(const _Tp& __radius, __PYCUDA_REAL __angle = 0) {
  return {__radius * ::cos(__angle), __radius * ::sin(__angle)};
}

__PYCUDA_FUNCTION complex<_Tp> operator+(__PYCUDA_COMPLEX __z) { return __z; }
__PYCUDA_FUNCTION complex<_Tp> operator-(__PYCUDA_COMPLEX __z) { return {-__z._M_re, -__z._M_im}; }

__PYCUDA_FUNCTION complex<_Tp> operator+(__PYCUDA_COMPLEX __a, __PYCUDA_COMPLEX __b) {
  return {__a._M_re + __b._M_re, __a._M_im + __b._M_im};
}
__PYCUDA_FUNCTION complex<_Tp> operator-(__PYCUDA_COMPLEX __a, __PYCUDA_COMPLEX __b) {
  return {__a._M_re - __b._M_re, __a._M_im - __b._M_im};
}
__PYCUDA_FUNCTION complex<_Tp> operator*(__PYCUDA_COMPLEX __a, __PYCUDA_COMPLEX __b) {
  return {__a._M_re * __b._M_re - __a._M_im * __b._M_im,
          __a._M_re * __b._M_im + __a._M_im * __b._M_re};
}
// Smith's method: dividing through by the larger part avoids squaring it, which could overflow.
__PYCUDA_FUNCTION complex<_Tp> operator/(__PYCUDA_COMPLEX __a, __PYCUDA_COMPLEX __b) {
  if (::fabs(__b._M_re) >= ::fabs(__b._M_im)) {
    if (__b._M_re == 0) return {__a._M_re / ::fabs(__b._M_re), __a._M_im / ::fabs(__b._M_re)};
    const _Tp __ratio = __b._M_im / __b._M_re, __scale = __b._M_re + __b._M_im * __ratio;
    return {(__a._M_re + __a._M_im * __ratio) / __scale,
            (__a._M_im - __a._M_re * __ratio) / __scale};
  }
  const _Tp __ratio = __b._M_re / __b._M_im, __scale = __b._M_re * __ratio + __b._M_im;
  return {(__a._M_re * __ratio + __a._M_im) / __scale, (__a._M_im * __ratio - __a._M_re) / __scale};
}

__PYCUDA_FUNCTION complex<_Tp> operator+(__PYCUDA_COMPLEX __z, __PYCUDA_REAL __x) {
  return {__z._M_re + __x, __z._M_im};
}
__PYCUDA_FUNCTION complex<_Tp> operator-(__PYCUDA_COMPLEX __z, __PYCUDA_REAL __x) {
  return {__z._M_re - __x, __z._M_im};
}
__PYCUDA_FUNCTION complex<_Tp> operator*(__PYCUDA_COMPLEX __z, __PYCUDA_REAL __x) {
  return {__z._M_re * __x, __z._M_im * __x};
}
__PYCUDA_FUNCTION complex<_Tp> operator/(__PYCUDA_COMPLEX __z, __PYCUDA_REAL __x) {
  return {__z._M_re / __x, __z._M_im / __x};
}
__PYCUDA_FUNCTION complex<_Tp> operator+(__PYCUDA_REAL __x, __PYCUDA_COMPLEX __z) {
  return __z + __x;
}
__PYCUDA_FUNCTION complex<_Tp> operator-(__PYCUDA_REAL __x, __PYCUDA_COMPLEX __z) {
  return {__x - __z._M_re, -__z._M_im};
}
__PYCUDA_FUNCTION complex<_Tp> operator*(__PYCUDA_REAL __x, __PYCUDA_COMPLEX __z) {
  return __z * __x;
}
__PYCUDA_FUNCTION complex<_Tp> operator/(__PYCUDA_REAL __x, __PYCUDA_COMPLEX __z) {
  return complex<_Tp>(__x) / __z;
}

#define __PYCUDA_VOLATILE(__op)                                                        \
  __PYCUDA_FUNCTION complex<_Tp> operator __op(const volatile complex<_Tp>& __a,       \
                                               const volatile complex<_Tp>& __b) {     \
    return complex<_Tp>(__a._M_re, __a._M_im) __op complex<_Tp>(__b._M_re, __b._M_im); \
  }
__PYCUDA_VOLATILE(+)
__PYCUDA_VOLATILE(-)
__PYCUDA_VOLATILE(*)
__PYCUDA_VOLATILE(/)
#undef __PYCUDA_VOLATILE

__PYCUDA_FUNCTION bool operator==(__PYCUDA_COMPLEX __a, __PYCUDA_COMPLEX __b) {
  return __a._M_re == __b._M_re && __a._M_im == __b._M_im;
}
__PYCUDA_FUNCTION bool operator==(__PYCUDA_COMPLEX __z, __PYCUDA_REAL __x) {
  return __z._M_re == __x && __z._M_im == 0;
}
__PYCUDA_FUNCTION bool operator==(__PYCUDA_REAL __x, __PYCUDA_COMPLEX __z) { return __z == __x; }
__PYCUDA_FUNCTION bool operator!=(__PYCUDA_COMPLEX __a, __PYCUDA_COMPLEX __b) {
  return !(__a == __b);
}
__PYCUDA_FUNCTION bool operator!=(__PYCUDA_COMPLEX __z, __PYCUDA_REAL __x) { return !(__z == __x); }
__PYCUDA_FUNCTION bool operator!=(__PYCUDA_REAL __x, __PYCUDA_COMPLEX __z) { return !(__z == __x); }

// The larger part of the root is found first, and the other by division, so nothing cancels.
__PYCUDA_FUNCTION complex<_Tp> sqrt(__PYCUDA_COMPLEX __z) {
  const _Tp __re = __z._M_re, __im = __z._M_im;
  if (__re == 0 && __im == 0) return {0, __im};
  if (::isinf(__im)) return {::fabs(__im), __im};
  const bool __large = ::fabs(__re) > 1 || ::fabs(__im) > 1;
  const _Tp __scale = __large ? _Tp(0.25) : _Tp(4);
  const _Tp __sum = ::fabs(__re * __scale) + ::hypot(__re * __scale, __im * __scale);
  const _Tp __major = ::sqrt(__sum / 2) * (__large ? _Tp(2) : _Tp(0.5));
  const _Tp __minor = ::fabs(__im) / (2 * __major);
  if (__re >= 0) return {__major, ::copysign(__minor, __im)};
  return {__minor, ::copysign(__major, __im)};
}

__PYCUDA_FUNCTION complex<_Tp> exp(__PYCUDA_COMPLEX __z) {
  if (__z._M_im == 0) return {::exp(__z._M_re), __z._M_im};  // Infinity times zero is no number.
  return polar(_Tp(::exp(__z._M_re)), __z._M_im);
}
__PYCUDA_FUNCTION complex<_Tp> log(__PYCUDA_COMPLEX __z) { return {::log(abs(__z)), arg(__z)}; }
__PYCUDA_FUNCTION complex<_Tp> log10(__PYCUDA_COMPLEX __z) {
  return log(__z) * _Tp(0.434294481903251827651);
}

__PYCUDA_FUNCTION complex<_Tp> pow(__PYCUDA_COMPLEX __base, __PYCUDA_COMPLEX __power) {
  // Small whole powers are multiplied out, which is exact where the logarithm is not.
  const _Tp __size = ::fabs(__power._M_re);
  if (__power._M_im == 0 && __size < 100 && __size == ::floor(__size)) {
    complex<_Tp> __result(1), __square = __base;
    for (int __bits = (int)__size; __bits; __bits >>= 1, __square *= __square) {
      if (__bits & 1) __result *= __square;
    }
    return __power._M_re < 0 ? 1 / __result : __result;
  }
  if (__base == 0 && __power._M_re > 0) return 0;
  return exp(__power * log(__base));
}
__PYCUDA_FUNCTION complex<_Tp> pow(__PYCUDA_COMPLEX __base, __PYCUDA_REAL __power) {
  return pow(__base, complex<_Tp>(__power));
}
__PYCUDA_FUNCTION complex<_Tp> pow(__PYCUDA_REAL __base, __PYCUDA_COMPLEX __power) {
  return pow(complex<_Tp>(__base), __power);
}

__PYCUDA_FUNCTION complex<_Tp> sinh(__PYCUDA_COMPLEX __z) {
  return {::sinh(__z._M_re) * ::cos(__z._M_im), ::cosh(__z._M_re) * ::sin(__z._M_im)};
}
__PYCUDA_FUNCTION complex<_Tp> cosh(__PYCUDA_COMPLEX __z) {
  return {::cosh(__z._M_re) * ::cos(__z._M_im), ::sinh(__z._M_re) * ::sin(__z._M_im)};
}
__PYCUDA_FUNCTION complex<_Tp> tanh(__PYCUDA_COMPLEX __z) {
  const _Tp __sin = ::sin(__z._M_im), __cos = ::cos(__z._M_im);
  if (::fabs(__z._M_re) > 20) {  // Here sinh and cosh are equal, and soon overflow.
    return {::copysign(_Tp(1), __z._M_re), 4 * __sin * __cos * ::exp(-2 * ::fabs(__z._M_re))};
  }
  const _Tp __sinh = ::sinh(__z._M_re), __scale = __sinh * __sinh + __cos * __cos;
  return {__sinh * ::cosh(__z._M_re) / __scale, __sin * __cos / __scale};
}

// The circular functions are the hyperbolic ones of iz.
__PYCUDA_FUNCTION complex<_Tp> sin(__PYCUDA_COMPLEX __z) {
  const complex<_Tp> __turned = sinh(complex<_Tp>(-__z._M_im, __z._M_re));
  return {__turned._M_im, -__turned._M_re};
}
__PYCUDA_FUNCTION complex<_Tp> cos(__PYCUDA_COMPLEX __z) {
  return cosh(complex<_Tp>(-__z._M_im, __z._M_re));
}
__PYCUDA_FUNCTION complex<_Tp> tan(__PYCUDA_COMPLEX __z) {
  const complex<_Tp> __turned = tanh(complex<_Tp>(-__z._M_im, __z._M_re));
  return {__turned._M_im, -__turned._M_re};
}

#undef __PYCUDA_REAL
#undef __PYCUDA_COMPLEX
#undef __PYCUDA_FUNCTION
#undef __PYCUDA_CONSTEXPR
#undef __PYCUDA_INLINE

}  // namespace pycuda
}

#endif
