// The driver table, as the functions that the simulator must define.
#pragma once

#include <cstddef>
#include <string>
#include <tuple>

#include "driver/table.hpp"
#include "simulator/host/message.hpp"

namespace cudrive::sim::driver {

template <class Pointer>
struct Signature;

template <class... Parameters>
struct Signature<CUresult(CUDAAPI*)(Parameters...)> {
  using Body = void(Parameters...);
  template <std::size_t n>
  using Parameter = std::tuple_element_t<n, std::tuple<Parameters...>>;
};

// One function a row, with the parameters of the row's typedef. It returns on success and throws
// a Refusal otherwise. A definition with other parameters does not compile.
namespace api {
#define CUDRIVE_ENTRY(id, name, call, version, need, policy) \
  Signature<PFN_##call##_v##version>::Body id;
#include "driver/entry_points.inc"
#undef CUDRIVE_ENTRY
}  // namespace api

struct Refusal {
  CUresult status;
  std::string reason;  // For the driver log; empty when the status is an ordinary answer.
};

[[noreturn]] void refuse(CUresult status, const auto&... reason) {
  throw Refusal{status, message(reason...)};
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
