#include "core/memory/block.hpp"

#include <algorithm>

#include "core/contexts/postponed.hpp"
#include "core/memory/array_cache.hpp"
#include "core/memory/pool.hpp"
#include "core/memory/stream_memory.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

std::string describe_bytes(std::size_t size) {
  return concat(size, " bytes (", size >> 20, " MiB)");
}

std::string explain_shortage(std::string_view call, std::size_t size) {
  if (call.starts_with("cuMemHost")) {
    return concat("Asked for ", describe_bytes(size), " of page-locked host memory.");
  }
  std::size_t free = 0;
  std::size_t total = 0;
  driver::attempt(cu::memGetInfo, &free, &total);
  return concat("Asked for ", describe_bytes(size), "; the device has ", describe_bytes(free),
                " free of ", total >> 20, " MiB. Free what is unused, or work in smaller pieces.");
}

Block own_device_memory(const Current& context, const char* kind, CUdeviceptr address,
                        std::size_t size, bool host_visible) {
  const auto release = [address] { driver::clean_up(cu::memFree, address); };
  return {address, size, {context.shared(), {kind, release, size, host_visible, true}}};
}

}  // namespace

void give_back_idle_memory(Context& context) {
  ArrayCache::empty(context);
  trim_stream_ordered_memory(context);
}

void allocate_with_retry(const Current& context, const char* call, std::size_t size,
                         const std::function<CUresult()>& allocate) {
  CUresult status = allocate();
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    skip_driver_log();
    process::interpreter.collect_garbage();
    for (const auto& other : living_contexts()) {
      Pool::free_all_held(*other);
      if (other->device() != context->device()) continue;
      finish_stream_ordered_frees(*other);
      give_back_idle_memory(*other);
    }
    free_postponed_memory();
    status = allocate();
  }
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw Error(call, status, explain_shortage(call, size));
  if (status != CUDA_SUCCESS) {
    throw Error(call, status, size == 0 ? "An allocation needs at least one byte." : "");
  }
}

Block allocate_device(const Current& context, std::size_t size) {
  CUdeviceptr address = 0;
  const auto allocate = [&] { return driver::attempt(cu::memAlloc, &address, size); };
  allocate_with_retry(context, "cuMemAlloc", size, allocate);
  return own_device_memory(context, "device memory", address, size, false);
}

Block allocate_pitched(const Current& context, std::size_t width, std::size_t height,
                       unsigned access_size, std::size_t& pitch) {
  CUdeviceptr address = 0;
  allocate_with_retry(context, "cuMemAllocPitch", width * height, [&] {
    return driver::attempt(cu::memAllocPitch, &address, &pitch, width, height, access_size);
  });
  return own_device_memory(context, "device memory", address, pitch * height, false);
}

// This and pinned memory stand under NumPy arrays, which may be empty; the driver's may not.
Block allocate_managed(const Current& context, std::size_t size, unsigned flags) {
  CUdeviceptr address = 0;
  allocate_with_retry(context, "cuMemAllocManaged", size, [&] {
    return driver::attempt(cu::memAllocManaged, &address, std::max<std::size_t>(size, 1), flags);
  });
  return own_device_memory(context, "managed memory", address, size, true);
}

Block allocate_pinned(const Current& context, std::size_t size, unsigned flags) {
  void* data = nullptr;
  const auto allocate = [&] {
    return driver::attempt(cu::memHostAlloc, &data, std::max<std::size_t>(size, 1), flags);
  };
  allocate_with_retry(context, "cuMemHostAlloc", size, allocate);
  const auto release = [data] { driver::clean_up(cu::memFreeHost, data); };
  return {reinterpret_cast<CUdeviceptr>(data),
          size,
          {context.shared(), {"page-locked memory", release, size, true}}};
}

Block register_host_memory(const Current& context, void* data, std::size_t size, unsigned flags,
                           std::shared_ptr<void> owner) {
  allocate_with_retry(context, "cuMemHostRegister", size,
                      [&] { return driver::attempt(cu::memHostRegister, data, size, flags); });
  const auto release = [data, pages = std::move(owner)] {
    driver::clean_up(cu::memHostUnregister, data);
  };
  return {reinterpret_cast<CUdeviceptr>(data),
          size,
          {context.shared(), {"registered memory", release, size}}};
}

Block open_ipc_memory(const Current& context, const CUipcMemHandle& handle, unsigned flags) {
  const CUdeviceptr address = driver::query(cu::ipcOpenMemHandle, handle, flags);
  const auto release = [address] { driver::clean_up(cu::ipcCloseMemHandle, address); };
  Block block{address, 0, {context.shared(), {"IPC memory", release}}};
  CUdeviceptr base = 0;
  driver::call(cu::memGetAddressRange, &base, &block.size, address);
  block.size -= address - base;
  return block;
}

}  // namespace cudrive::core
