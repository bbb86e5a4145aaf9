// <utility>, from CUDA's C++ library.
#pragma once

extern "C++" {
#include <cuda/std/utility>

namespace std {
// clang-format off
using ::cuda::std::pair; using ::cuda::std::make_pair; using ::cuda::std::swap;
using ::cuda::std::declval; using ::cuda::std::get; using ::cuda::std::integer_sequence;
using ::cuda::std::index_sequence; using ::cuda::std::make_integer_sequence;
using ::cuda::std::make_index_sequence;
// clang-format on
}  // namespace std
}
