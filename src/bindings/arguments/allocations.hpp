// The kinds of allocation that both their own bindings and the pools make.
#pragma once

#include <memory>
#include <utility>

#include "bindings/arguments/convert.hpp"
#include "driver/gate.hpp"

namespace cudrive::bindings {

struct PooledDeviceAllocation : DeviceAllocation {
  using DeviceAllocation::DeviceAllocation;
};

// What stands under a NumPy array of special host memory. The bytes last as long as it does.
struct HostPointer {
  explicit HostPointer(std::shared_ptr<core::Memory> memory)
      : allocation(std::move(memory)), data(allocation.host_pointer()), size(allocation.size()) {}
  HostPointer(std::shared_ptr<core::Memory> memory, py::object owner, const HostBuffer& buffer)
      : base(std::move(owner)),
        allocation(std::move(memory)),
        data(buffer.data()),
        size(buffer.size()) {}
  virtual ~HostPointer() = default;

  template <class Entry, class... Arguments>
  auto query(Entry entry, Arguments... arguments) const {
    const core::Current context(driver::call_name(entry));
    allocation.address();
    return driver::query(entry, data, arguments...);
  }

  py::object base = py::none();
  core::Allocation allocation;
  void* data;
  std::size_t size;
};
struct PagelockedAllocation : HostPointer {
  using HostPointer::HostPointer;
};
struct PooledHostAllocation : PagelockedAllocation {
  using PagelockedAllocation::PagelockedAllocation;
};

// `as_address`, for memory that a copy or a fill writes. Refuses an array that is read-only.
CUdeviceptr as_target(py::handle object, const char* name,
                      const StreamArgument* consumer = nullptr);

inline py::buffer_info bytes_at(void* data, std::size_t size) {
  return {static_cast<unsigned char*>(data), static_cast<py::ssize_t>(size)};
}

}  // namespace cudrive::bindings
