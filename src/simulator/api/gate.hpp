// The way into the simulator: every exported function passes through enter().
//
// A call that the table does not mark `quick` holds the driver's one lock throughout, even while
// its kernel runs. So work never overlaps, and only what quick calls touch has locks of its own.
#pragma once

#include <mutex>
#include <type_traits>

#include "simulator/api/entries.hpp"

#ifdef _WIN32
#define CUDRIVE_EXPORT extern "C"  // A .def file exports them, as cuda.h declares them without.
#else
#define CUDRIVE_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace cudrive::sim::driver {

using Entry = cudrive::driver::EntryIndex;

std::unique_lock<std::mutex> lock_driver();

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
