// The C library under its std:: names. Read only by a source that mentions std.
#pragma once

#include <cudrive/algorithm.h>

extern "C++" {
namespace std {
typedef decltype(nullptr) nullptr_t;
// clang-format off
using ::size_t; using ::ptrdiff_t; using ::printf; using ::malloc; using ::free; using ::memcpy;
using ::memset; using ::abs; using ::labs; using ::llabs; using ::fabs; using ::sqrt; using ::cbrt;
using ::exp; using ::exp2; using ::expm1; using ::log; using ::log2; using ::log10; using ::log1p;
using ::logb; using ::ilogb; using ::pow; using ::sin; using ::cos; using ::tan; using ::asin;
using ::acos; using ::atan; using ::atan2; using ::sinh; using ::cosh; using ::tanh; using ::asinh;
using ::acosh; using ::atanh; using ::erf; using ::erfc; using ::tgamma; using ::lgamma;
using ::floor; using ::ceil; using ::trunc; using ::round; using ::rint; using ::nearbyint;
using ::lround; using ::llround; using ::lrint; using ::llrint; using ::isnan; using ::isinf;
using ::isfinite; using ::signbit; using ::hypot; using ::fmod; using ::fmin; using ::fmax;
using ::fdim; using ::fma; using ::copysign; using ::remainder; using ::remquo; using ::nextafter;
using ::ldexp; using ::frexp; using ::modf; using ::scalbn; using ::nan; using ::nanf;
using ::fabsf; using ::sqrtf; using ::expf; using ::logf; using ::log2f; using ::log10f;
using ::powf; using ::sinf; using ::cosf; using ::tanf; using ::atan2f; using ::tanhf;
using ::floorf; using ::ceilf; using ::roundf; using ::fminf; using ::fmaxf; using ::fmodf;
using ::fmaf;
// clang-format on
}  // namespace std
}
