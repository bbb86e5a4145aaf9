#include "core/stream_memory.hpp"

#include "core/graph.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {

bool has_stream_ordered_memory(CUdevice device) {
  return driver::query(cu::deviceGetAttribute, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device);
}

Block allocate_on_stream(const Current& context, std::size_t size,
                         std::shared_ptr<const FreeingStream> on) {
  // A captured allocation would exist only while its graph runs. Ordinary memory keeps every
  // promise of stream-ordered memory, and the graph keeps it alive.
  if (size == 0 || Graph::any_capturing() || !has_stream_ordered_memory(context->device())) {
    return allocate_device(context, size);
  }
  CUdeviceptr address = 0;
  allocate_with_retry(context, "cuMemAllocAsync", size, [&] {
    return driver::attempt(cu::memAllocAsync, &address, size, on->handle);
  });
  const auto release = [address, on = std::move(on), &owner = *context.shared()] {
    // A detached context's streams may have gone first, and the pool outlives the context.
    if (owner.dead()) {
      driver::clean_up(cu::ctxSynchronize);
      return driver::clean_up(cu::memFree, address);
    }
    driver::clean_up(cu::memFreeAsync, address, on->handle);
  };
  return {address, size, {context.shared(), {"stream-ordered memory", release, size}}};
}

}  // namespace cudrive::core
