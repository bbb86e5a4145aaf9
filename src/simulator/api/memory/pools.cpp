// Stream-ordered allocation. A pool here keeps no freed memory for reuse.
#include "simulator/api/entries.hpp"
#include "simulator/device/streams.hpp"
#include "simulator/memory/allocations.hpp"

namespace cudrive::sim::driver {
namespace {

struct MemoryPool : Resource {
  static constexpr const char* kKind = "memory pool";
};

Stream& uncaptured_stream(CUstream handle) {
  Stream& stream = stream_of(handle);
  check_not_capturing(stream, "the simulator cannot capture a stream-ordered allocation or free");
  check_legacy_use(stream);
  return stream;
}

}  // namespace

void api::memPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  const CUmemLocation& location = pointee(properties).location;
  require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
              location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
              location.id == current_context().device,
          "the simulator has pools only on the current context's device");
  publish(handle, std::make_shared<MemoryPool>());
}

void api::memPoolDestroy(CUmemoryPool handle) { destroy<MemoryPool>(handle); }

void api::memPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  resource<MemoryPool>(handle);
  require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value,
          "the simulator's pools have only a release threshold");
}

void api::memPoolTrimTo(CUmemoryPool handle, std::size_t) { resource<MemoryPool>(handle); }

void api::memAllocFromPoolAsync(CUdeviceptr* address, std::size_t size, CUmemoryPool pool,
                                CUstream handle) {
  resource<MemoryPool>(pool);
  Stream& stream = uncaptured_stream(handle);
  pointee(address) = 0;
  if (size == 0) return;
  memAlloc(address, size);
  submit(stream, [&] { checks::note_whole_use("its allocation", *address); });
}

void api::memFreeAsync(CUdeviceptr address, CUstream handle) {
  Stream& stream = uncaptured_stream(handle);
  if (address == 0) return;
  const Allocation* allocation = Allocations::all().find(address);
  require(allocation && allocation->base == address && allocation->kind == MemoryKind::device,
          "address ", Hex{address}, " is not the start of an allocation of device memory");
  submit(stream, [address] { checks::note_whole_use("its release", address); });
  Allocations::all().remove(address);
}

}  // namespace cudrive::sim::driver
