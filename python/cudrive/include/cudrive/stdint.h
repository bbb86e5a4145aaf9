// <stdint.h>. Its unsigned types are not in the prelude: nvcc leaves those names to the user.
#pragma once

#include <cudrive/prelude.h>

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
#ifndef CUDRIVE_OWN_uint64_t
typedef unsigned __CUDRIVE_INT64 uint64_t;
#endif
typedef __CUDRIVE_INT64 intptr_t, intmax_t, int_least64_t, int_fast64_t;
typedef unsigned __CUDRIVE_INT64 uintptr_t, uintmax_t, uint_least64_t, uint_fast64_t;
typedef int8_t int_least8_t, int_fast8_t;
typedef uint8_t uint_least8_t, uint_fast8_t;
typedef int16_t int_least16_t;
typedef uint16_t uint_least16_t;
typedef int32_t int_least32_t;
typedef uint32_t uint_least32_t;

// These follow the host's C library, as they do under nvcc.
#if defined(__LP64__) && !defined(CUDRIVE_WITH_CUDA_INTEGERS)
typedef long int_fast16_t, int_fast32_t;
typedef unsigned long uint_fast16_t, uint_fast32_t;
#define INT64_C(__value) __value##L
#define UINT64_C(__value) __value##UL
#else
#ifndef CUDRIVE_WITH_CUDA_INTEGERS
typedef int int_fast16_t, int_fast32_t;
typedef unsigned uint_fast16_t, uint_fast32_t;
#endif
#define INT64_C(__value) __value##LL
#define UINT64_C(__value) __value##ULL
#endif

#define INT8_C(__value) __value
#define INT16_C(__value) __value
#define INT32_C(__value) __value
#define UINT8_C(__value) __value
#define UINT16_C(__value) __value
#define UINT32_C(__value) __value##U

#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-INT32_MAX - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define INT64_MIN (-INT64_MAX - 1)
#define INT64_MAX INT64_C(9223372036854775807)
#define UINT64_MAX UINT64_C(18446744073709551615)
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX

#define PRId32 "d"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "lld"
#define PRIu64 "llu"
#define PRIx64 "llx"

namespace std {
typedef __CUDRIVE_INT64 int64_t;
typedef unsigned __CUDRIVE_INT64 uint64_t;
// clang-format off
using ::int8_t; using ::int16_t; using ::int32_t; using ::uint8_t; using ::uint16_t;
using ::uint32_t; using ::intptr_t; using ::uintptr_t; using ::intmax_t; using ::uintmax_t;
// clang-format on
}  // namespace std
