#include "simulator/device/memory.hpp"

#include "simulator/memory/allocations.hpp"
#include "simulator/report/refusal.hpp"

namespace cudrive::sim::driver {
namespace {

const char* role_of(Access access) {
  return access == Access::read ? "the source " : "the destination ";
}

}  // namespace

std::uint64_t checked_size(std::uint64_t count, std::uint64_t size, std::uint64_t extra) {
  require(size == 0 || count <= (UINT64_MAX - extra) / size, "the size overflows 64 bits");
  return count * size + extra;
}

std::byte* device_bytes(std::uint64_t address, std::uint64_t bytes, Access access) {
  Allocation* allocation = Allocations::all().find(address);
  std::byte* host = allocation ? allocation->region().translate(address, bytes) : nullptr;
  if (!host) {
    refuse(CUDA_ERROR_INVALID_VALUE, role_of(access), Hex{address}, " ",
           Allocations::all().explain(address, bytes));
  }
  if (access == Access::write && allocation->read_only) {
    refuse(CUDA_ERROR_INVALID_VALUE, allocation->describe(), " is read-only");
  }
  return host;
}

std::byte* host_bytes(std::uint64_t address, std::uint64_t bytes, Access access) {
  require(address != 0 && address < kDeviceStart && bytes < kDeviceStart, role_of(access),
          Hex{address}, " is not host memory");
  if (Allocations::all().find(address)) return device_bytes(address, bytes, access);
  return reinterpret_cast<std::byte*>(address);
}

}  // namespace cudrive::sim::driver
