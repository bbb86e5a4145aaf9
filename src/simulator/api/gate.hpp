// The way into the simulator: every exported function passes through enter().
//
// A call that the table does not mark `quick` holds the driver's one lock throughout, even while
// its kernel runs. So work never overlaps, and only what quick calls touch has locks of its own.
#pragma once

#include <mutex>
#include <span>
#include <string_view>
#include <type_traits>

#include "simulator/api/entries.hpp"

#ifdef _WIN32
#define CUDRIVE_EXPORT extern "C"  // A .def file exports them, as cuda.h declares them without.
#else
#define CUDRIVE_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace cudrive::sim::driver {

enum class Entry {
#define CUDRIVE_ENTRY(id, name, call, version, need, policy) id,
#include "driver/entry_points.inc"
#undef CUDRIVE_ENTRY
};

struct EntryRow {
  std::string_view call;
  int version;
  std::string_view policy;
};

std::span<const EntryRow> entry_rows();

// Applies injected faults and the rules that all calls share, then takes the lock if it is needed.
std::unique_lock<std::mutex> admit(Entry entry);

// Logs the exception being handled, and gives its status.
CUresult report_exception(Entry entry);

template <class... Arguments>
CUresult enter(Entry entry, void (&body)(Arguments...), Arguments... arguments) {
  try {
    const auto lock = admit(entry);
    body(arguments...);
    return CUDA_SUCCESS;
  } catch (...) {
    return report_exception(entry);
  }
}

}  // namespace cudrive::sim::driver
