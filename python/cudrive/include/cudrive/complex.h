// <complex>, on pycuda::complex, which has its interface and compiles far sooner than CUDA's.
#pragma once

#include <pycuda-complex.hpp>

extern "C++" {
namespace std {
// clang-format off
using pycuda::complex; using pycuda::real; using pycuda::imag; using pycuda::abs; using pycuda::arg;
using pycuda::norm; using pycuda::conj; using pycuda::polar; using pycuda::exp; using pycuda::log;
using pycuda::log10; using pycuda::sqrt; using pycuda::pow; using pycuda::sin; using pycuda::cos;
using pycuda::tan; using pycuda::sinh; using pycuda::cosh; using pycuda::tanh;
// clang-format on
}  // namespace std
}
