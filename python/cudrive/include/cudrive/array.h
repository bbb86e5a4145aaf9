// <array>, from CUDA's C++ library.
#pragma once

extern "C++" {
#include <cuda/std/array>

namespace std {
// clang-format off
using ::cuda::std::array; using ::cuda::std::get;
// clang-format on
}  // namespace std
}
