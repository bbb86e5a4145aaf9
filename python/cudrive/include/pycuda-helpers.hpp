// Textures and surfaces of types that the hardware lacks: double and the complex numbers.
// Each function takes a reference or an object. For a texture object, name the element type:
//
//   double x = fp_tex1Dfetch<double>(texture, i);
//
// Give the texture or the array two 32-bit integer channels for double and complex<float>, and four
// for complex<double>. A float is one float channel.
#pragma once

#include <pycuda-complex.hpp>

typedef float fp_tex_float;
typedef int2 fp_tex_double;
typedef uint2 fp_tex_cfloat;
typedef int4 fp_tex_cdouble;

extern "C++" {
namespace pycuda {
template <class _Tp>
struct __texel;
template <>
struct __texel<float> {
  typedef fp_tex_float type;
};
template <>
struct __texel<double> {
  typedef fp_tex_double type;
};
template <>
struct __texel<complex<float>> {
  typedef fp_tex_cfloat type;
};
template <>
struct __texel<complex<double>> {
  typedef fp_tex_cdouble type;
};

template <class _Texel>
struct __element;
template <>
struct __element<fp_tex_float> {
  typedef float type;
};
template <>
struct __element<fp_tex_double> {
  typedef double type;
};
template <>
struct __element<fp_tex_cfloat> {
  typedef complex<float> type;
};
template <>
struct __element<fp_tex_cdouble> {
  typedef complex<double> type;
};

template <class _To, class _From>
__device__ inline _To __same_bits(const _From& __from) {
  _To __to;
  memcpy(&__to, &__from, sizeof __to);
  return __to;
}
}  // namespace pycuda

#define __PYCUDA_TEXEL typename pycuda::__texel<_Tp>::type

#define __PYCUDA_TEXTURE_READ(__name)                                                              \
  template <class _Tp, class... _Index>                                                            \
  __device__ inline _Tp fp_##__name(cudaTextureObject_t __from, _Index... __at) {                  \
    return pycuda::__same_bits<_Tp>(__name<__PYCUDA_TEXEL>(__from, __at...));                      \
  }                                                                                                \
  template <template <class, int, int> class _Reference, class _Texel, int _Type, int _Mode,       \
            class... _Index>                                                                       \
  __device__ inline typename pycuda::__element<_Texel>::type fp_##__name(                          \
      const _Reference<_Texel, _Type, _Mode>& __from, _Index... __at) {                            \
    return pycuda::__same_bits<typename pycuda::__element<_Texel>::type>(__name(__from, __at...)); \
  }
__PYCUDA_TEXTURE_READ(tex1Dfetch)
__PYCUDA_TEXTURE_READ(tex2D)
__PYCUDA_TEXTURE_READ(tex3D)
#undef __PYCUDA_TEXTURE_READ

// Unlike CUDA's own functions, these count x in elements, not in bytes.
#define __PYCUDA_SURFACE_ACCESS(__name)                                                       \
  template <class _Tp, class _Surface, class... _Rest>                                        \
  __device__ inline void fp_##__name##read(_Tp* __value, const _Surface& __from, int __x,     \
                                           _Rest... __rest) {                                 \
    __PYCUDA_TEXEL __stored;                                                                  \
    __name##read(&__stored, __from, __x * (int)sizeof(_Tp), __rest...);                       \
    *__value = pycuda::__same_bits<_Tp>(__stored);                                            \
  }                                                                                           \
  template <class _Tp, class _Surface, class... _Rest>                                        \
  __device__ inline void fp_##__name##write(_Tp __value, const _Surface& __to, int __x,       \
                                            _Rest... __rest) {                                \
    __name##write(pycuda::__same_bits<__PYCUDA_TEXEL>(__value), __to, __x * (int)sizeof(_Tp), \
                  __rest...);                                                                 \
  }
__PYCUDA_SURFACE_ACCESS(surf2D)
__PYCUDA_SURFACE_ACCESS(surf2DLayered)
__PYCUDA_SURFACE_ACCESS(surf3D)
#undef __PYCUDA_SURFACE_ACCESS
#undef __PYCUDA_TEXEL
}
