// Device memory from one of the driver's stream-ordered pools. Neither allocating nor freeing it
// waits.
#pragma once

#include "core/memory/memory.hpp"
#include "core/streams/stream.hpp"

namespace cudrive::core {

// The stream on which a block will be freed. It may be changed until then.
struct FreeingStream {
  CUstream handle = nullptr;
  std::shared_ptr<Timeline> timeline;  // Keeps a stream of cudrive's own alive.
  std::shared_ptr<void> owner;         // Keeps another library's stream alive.
};

// Frees one block on a stream, after the work on other streams that uses it.
struct StreamOrderedRelease : BlockSink {
  void take_back(Block block, const Memory&) override { history = std::move(block.history); }

  FreeingStream on;
  History history;
};

// Waits until the pool has back all the memory that has been dropped.
void finish_stream_ordered_frees(Context& context);
// Gives the idle memory of the context's pool back to the device.
void trim_stream_ordered_memory(Context& context);

// The memory is ready for work that is queued from now on, on the stream that `release` names.
std::shared_ptr<Memory> allocate_on_stream(const Current& context, std::size_t size,
                                           const std::shared_ptr<StreamOrderedRelease>& release);

}  // namespace cudrive::core
