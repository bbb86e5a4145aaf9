// Times kernels and copies on the device for the trace, with an event on each side of the call.
#pragma once

#include <array>
#include <memory>
#include <type_traits>

#include "driver/table.hpp"

namespace cudrive::trace {

// Set by CUDRIVE_TRACE_DEVICE.
inline constinit std::atomic<bool> times_device{false};

// What the arguments of any driver call say about its work, gathered by their types.
struct CallFacts {
  CUstream stream = nullptr;
  CUfunction kernel = nullptr;
  CUcontext context = nullptr;
  CUdevice device = 0;
  std::array<unsigned, 7> shape{};  // A launch's grid, block and dynamic shared bytes.
  std::size_t shape_count = 0;
  std::uint64_t size = 0;  // The last two sizes among the arguments.
  std::uint64_t size_before = 0;

  void take(CUstream value) { stream = value; }
  void take(CUfunction value) { kernel = value; }
  void take(CUcontext value) { context = value; }
  void take(CUdevice value) { device = value; }
  void take(unsigned value);
  void take(const CUlaunchConfig* launch);
  void take(const CUDA_MEMCPY2D* box) { size = box->WidthInBytes * box->Height; }
  void take(const CUDA_MEMCPY3D* box) { size = box->WidthInBytes * box->Height * box->Depth; }
  void take(const CUDA_MEMCPY3D_PEER* box) { size = box->WidthInBytes * box->Height * box->Depth; }

  template <class Other>
  void take(const Other& value) {
    if constexpr (std::is_integral_v<Other> && sizeof(Other) == 8) {
      size_before = size;
      size = static_cast<std::uint64_t>(value);
    }
  }
};

struct ContextClock;

// Made just before a driver call. A timer never waits for the device, except as a context ends, and
// a failure of its own only costs the timing.
class DeviceTimer {
 public:
  template <class... Arguments>
  explicit DeviceTimer(const char* call, const Arguments&... arguments) : call_(call) {
    if (!times_device.load(std::memory_order_relaxed)) return;
    (facts_.take(arguments), ...);
    start();
  }

  void finish(CUresult status);

 private:
  void start();

  const char* call_;
  CallFacts facts_;
  std::shared_ptr<ContextClock> clock_;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
};

}  // namespace cudrive::trace
