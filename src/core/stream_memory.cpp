#include "core/stream_memory.hpp"

#include "core/graph.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

// The device's default pool gives its memory back at every synchronisation, and takes over 10 ms to
// get some again. Its settings belong to the whole process, so each context has a pool of its own.
struct StreamPool {
  explicit StreamPool(const Current& context) {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = context->device();
    handle = driver::query(cu::memPoolCreate, &properties);
    // The driver puts this off until the last of the pool's memory is freed.
    const auto release = [pool = handle] { driver::clean_up(cu::memPoolDestroy, pool); };
    ownership.emplace(context.shared(), Resource{"memory pool", release});
    cuuint64_t kept = driver::query(cu::deviceTotalMem, context->device()) / 16;
    driver::call(cu::memPoolSetAttribute, handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
  }

  CUmemoryPool handle = nullptr;
  std::optional<Ownership> ownership;
};

bool has_pools(CUdevice device) {
  return driver::query(cu::deviceGetAttribute, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device);
}

}  // namespace

void trim_stream_ordered_memory(Context& context) {
  const auto pool = context.attachment(Context::Attachment::stream_pool);
  if (pool) driver::clean_up(cu::memPoolTrimTo, static_cast<StreamPool*>(pool.get())->handle, 0);
}

Block allocate_on_stream(const Current& context, std::size_t size,
                         std::shared_ptr<const FreeingStream> on) {
  // A captured allocation would exist only while its graph runs. Ordinary memory keeps every
  // promise of stream-ordered memory, and the graph keeps it alive.
  if (size == 0 || Graph::any_capturing() || !has_pools(context->device())) {
    return allocate_device(context, size);
  }
  const auto pool = context->attached<StreamPool>(
      Context::Attachment::stream_pool, [&] { return std::make_shared<StreamPool>(context); });
  CUdeviceptr address = 0;
  allocate_with_retry(context, "cuMemAllocFromPoolAsync", size, [&] {
    return driver::attempt(cu::memAllocFromPoolAsync, &address, size, pool->handle, on->handle);
  });
  const auto release = [address, on = std::move(on), &owner = *context.shared()] {
    // A detached context's streams may have gone first, and this memory would outlive it.
    if (owner.dead()) {
      driver::clean_up(cu::ctxSynchronize);
      return driver::clean_up(cu::memFree, address);
    }
    driver::clean_up(cu::memFreeAsync, address, on->handle);
  };
  return {address, size, {context.shared(), {"stream-ordered memory", release, size}}};
}

}  // namespace cudrive::core
