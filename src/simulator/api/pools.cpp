// Stream-ordered allocation, from a pool that holds nothing back.
#include "simulator/api/streams.hpp"
#include "simulator/memory/allocations.hpp"

namespace cudrive::sim::driver {
namespace {

Stream& uncaptured_stream(CUstream handle) {
  Stream& stream = stream_of(handle);
  check_not_capturing(stream, "the simulator cannot capture a stream-ordered allocation or free");
  check_legacy_use(stream);
  return stream;
}

}  // namespace

void api::memAllocAsync(CUdeviceptr* address, std::size_t size, CUstream handle) {
  uncaptured_stream(handle);
  pointee(address) = 0;
  if (size > 0) memAlloc(address, size);
}

void api::memFreeAsync(CUdeviceptr address, CUstream handle) {
  Stream& stream = uncaptured_stream(handle);
  if (address == 0) return;
  const Allocation* allocation = Allocations::all().find(address);
  require(allocation && allocation->base == address && allocation->kind == MemoryKind::device,
          "address ", Hex{address}, " is not the start of an allocation of device memory");
  submit(stream, [address] { Allocations::all().remove(address); });
}

}  // namespace cudrive::sim::driver
