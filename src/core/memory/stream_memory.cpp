#include "core/memory/stream_memory.hpp"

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

constexpr Span everywhere{0, UINT64_MAX};

void wait_for_users(const StreamOrderedRelease& release) try {
  std::vector<Moment> users;
  {
    const auto lock = lock_order();
    release.history.find_conflicts(*release.on.timeline, everywhere, {true, Worker::arrays}, users);
  }
  for (const Moment& user : users) release.on.timeline->wait_for(user);
} catch (const Error& error) {
  process::interpreter.warn(error.what());
}

}  // namespace

void finish_stream_ordered_frees(Context& context) {
  if (!context.attachment(Context::Attachment::stream_pool)) return;
  const process::Unlocked unlocked;
  const NoCapture no_capture;
  if (!no_capture) return;
  const Pushed pushed(context);
  driver::attempt(cu::ctxSynchronize);
}

void trim_stream_ordered_memory(Context& context) {
  const auto pool = context.attachment(Context::Attachment::stream_pool);
  if (pool) driver::clean_up(cu::memPoolTrimTo, static_cast<StreamPool*>(pool.get())->handle, 0);
}

std::shared_ptr<Memory> allocate_on_stream(const Current& context, std::size_t size,
                                           const std::shared_ptr<StreamOrderedRelease>& release) {
  if (size == 0 || !has_pools(context->device())) {
    return Memory::make(MemoryKind::device, allocate_device(context, size));
  }
  const auto pool = context->attached<StreamPool>(
      Context::Attachment::stream_pool, [&] { return std::make_shared<StreamPool>(context); });
  CUdeviceptr address = 0;
  allocate_with_retry(context, "cuMemAllocFromPoolAsync", size, [&] {
    return driver::attempt(cu::memAllocFromPoolAsync, &address, size, pool->handle,
                           release->on.handle);
  });
  const auto give_back = [address, release, &owner = *context.shared()] {
    // A detached context's streams may have gone first, and this memory would outlive it.
    if (owner.dead()) {
      driver::clean_up(cu::ctxSynchronize);
      return driver::clean_up(cu::memFree, address);
    }
    wait_for_users(*release);
    driver::clean_up(cu::memFreeAsync, address, release->on.handle);
  };
  Block block{address, size, {context.shared(), {"stream-ordered memory", give_back, size}}};
  return Memory::make(MemoryKind::device, std::move(block), {release, address, size});
}

}  // namespace cudrive::core
