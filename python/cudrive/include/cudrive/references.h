// Texture and surface references, which CUDA 12 removed, over texture and surface objects.
// A reference is a __constant__ variable, and driver/_references.py writes its binding there.
#pragma once

extern "C++" {
namespace __cudrive {

// driver/_references.py has the same layout, and finds references in an image by the mark.
template <int _Format, int _Channels, int _Type, bool _Normalized>
struct __reference {
  unsigned long long __object = 0;
  unsigned* __was_used_unbound = nullptr;
  unsigned char __format = _Format, __channels = _Channels, __type = _Type;
  bool __normalized = _Normalized;
  char __mark[12] = {'c', 'u', 'd', 'r', 'i', 'v', 'e', '-', 'r', 'e', 'f', '1'};

  __device__ bool __is_bound() const {
    if (!__object) atomicExch(__was_used_unbound, 1u);
    return __object != 0;
  }
};

// For each element type: its CUarray_format, and the types that a normalized read and a gather
// give.
template <class _Tp>
struct __texel;
#define __CUDRIVE_TEXEL(__element, __code, __count, __floats, __four) \
  template <>                                                         \
  struct __texel<__element> {                                         \
    static constexpr int __format = __code, __channels = __count;     \
    typedef __floats __normalized;                                    \
    typedef __four __gathered;                                        \
  };
#define __CUDRIVE_TEXELS(__scalar, __vector, __code)           \
  __CUDRIVE_TEXEL(__scalar, __code, 1, float, __vector##4)     \
  __CUDRIVE_TEXEL(__vector##1, __code, 1, float1, __vector##4) \
  __CUDRIVE_TEXEL(__vector##2, __code, 2, float2, __vector##4) \
  __CUDRIVE_TEXEL(__vector##4, __code, 4, float4, __vector##4)
__CUDRIVE_TEXELS(unsigned char, uchar, 0x01)
__CUDRIVE_TEXELS(unsigned short, ushort, 0x02)
__CUDRIVE_TEXELS(unsigned, uint, 0x03)
__CUDRIVE_TEXELS(signed char, char, 0x08)
__CUDRIVE_TEXELS(short, short, 0x09)
__CUDRIVE_TEXELS(int, int, 0x0a)
__CUDRIVE_TEXELS(float, float, 0x20)
__CUDRIVE_TEXEL(char, 0x08, 1, float, char4)
#undef __CUDRIVE_TEXELS
#undef __CUDRIVE_TEXEL

// The compiler's rule makes each of these two names global, if the source has no other use for it.
template <class _Tp, int _Type = cudaTextureType1D, int _Mode = cudaReadModeElementType>
struct texture : __reference<__texel<_Tp>::__format, __texel<_Tp>::__channels, _Type,
                             _Mode == cudaReadModeNormalizedFloat> {};

template <class _Tp, int _Type = cudaSurfaceType1D>
struct surface : __reference<0, 0, _Type, false> {};

template <class _Tp, int _Mode>
struct __read {
  typedef _Tp __type;
};
template <class _Tp>
struct __read<_Tp, cudaReadModeNormalizedFloat> {
  typedef typename __texel<_Tp>::__normalized __type;
};

}  // namespace __cudrive

#define __CUDRIVE_READ(__name, __kind, __element)                                           \
  template <class _Tp, int _Mode, class... _At,                                             \
            class _Result = typename __cudrive::__read<__element, _Mode>::__type>           \
  __device__ inline _Result __name(                                                         \
      const __cudrive::texture<_Tp, cudaTextureType##__kind, _Mode>& __from, _At... __at) { \
    return __from.__is_bound() ? __name<_Result>(__from.__object, __at...) : _Result();     \
  }
#define __CUDRIVE_READS(__kind)                 \
  __CUDRIVE_READ(tex##__kind, __kind, _Tp)      \
  __CUDRIVE_READ(tex##__kind##Lod, __kind, _Tp) \
  __CUDRIVE_READ(tex##__kind##Grad, __kind, _Tp)

#define __CUDRIVE_SURFACE(__kind)                                                                 \
  template <class _Tp, class _Void, class... _At>                                                 \
  __device__ inline _Tp surf##__kind##read(                                                       \
      const __cudrive::surface<_Void, cudaSurfaceType##__kind>& __from, _At... __at) {            \
    return __from.__is_bound() ? surf##__kind##read<_Tp>(__from.__object, __at...) : _Tp();       \
  }                                                                                               \
  template <class _Tp, class _Void, class... _At>                                                 \
  __device__ inline void surf##__kind##read(                                                      \
      _Tp* __value, const __cudrive::surface<_Void, cudaSurfaceType##__kind>& __from,             \
      _At... __at) {                                                                              \
    *__value = surf##__kind##read<_Tp>(__from, __at...);                                          \
  }                                                                                               \
  template <class _Tp, class _Void, class... _At>                                                 \
  __device__ inline void surf##__kind##write(                                                     \
      _Tp __value, const __cudrive::surface<_Void, cudaSurfaceType##__kind>& __to, _At... __at) { \
    if (__to.__is_bound()) surf##__kind##write(__value, __to.__object, __at...);                  \
  }

// clang-format off
__CUDRIVE_READ(tex1Dfetch, 1D, _Tp)
__CUDRIVE_READ(tex2Dgather, 2D, typename __cudrive::__texel<_Tp>::__gathered)
__CUDRIVE_READS(1D) __CUDRIVE_READS(1DLayered) __CUDRIVE_SURFACE(1D) __CUDRIVE_SURFACE(1DLayered)
__CUDRIVE_READS(2D) __CUDRIVE_READS(2DLayered) __CUDRIVE_SURFACE(2D) __CUDRIVE_SURFACE(2DLayered)
__CUDRIVE_READS(3D) __CUDRIVE_SURFACE(3D)
__CUDRIVE_READS(Cubemap) __CUDRIVE_READS(CubemapLayered)
__CUDRIVE_SURFACE(Cubemap) __CUDRIVE_SURFACE(CubemapLayered)
// clang-format on

#undef __CUDRIVE_SURFACE
#undef __CUDRIVE_READS
#undef __CUDRIVE_READ
}
