// <complex>, from CUDA's C++ library.
#pragma once

extern "C++" {
#include <cuda/std/complex>

namespace std {
// clang-format off
using ::cuda::std::complex; using ::cuda::std::real; using ::cuda::std::imag;
using ::cuda::std::abs; using ::cuda::std::arg; using ::cuda::std::norm; using ::cuda::std::conj;
using ::cuda::std::polar; using ::cuda::std::exp; using ::cuda::std::log; using ::cuda::std::sqrt;
using ::cuda::std::pow; using ::cuda::std::sin; using ::cuda::std::cos; using ::cuda::std::tan;
using ::cuda::std::sinh; using ::cuda::std::cosh; using ::cuda::std::tanh;
// clang-format on
}  // namespace std
}
