// How a driver call fails: it throws a Refusal, which the gate turns into a status and a log entry.
#pragma once

#include <cuda.h>

#include "driver/text.hpp"

namespace cudrive::sim::driver {

struct Refusal {
  CUresult status;
  std::string reason;  // For the driver log; empty when the status is an ordinary answer.
};

[[noreturn]] void refuse(CUresult status, const auto&... reason) {
  throw Refusal{status, concat(reason...)};
}

void require(bool condition, const auto&... reason) {
  if (!condition) refuse(CUDA_ERROR_INVALID_VALUE, reason...);
}

inline void require_flags(unsigned long long flags, unsigned long long known) {
  require((flags & ~known) == 0, "the flags ", Hex{flags & ~known}, " mean nothing here");
}

// What a pointer argument points to.
template <class T>
T& pointee(T* pointer) {
  require(pointer != nullptr, "a pointer argument is null");
  return *pointer;
}

}  // namespace cudrive::sim::driver
