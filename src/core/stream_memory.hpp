// Device memory from one of the driver's stream-ordered pools. Neither allocating nor freeing it
// waits.
#pragma once

#include "core/block.hpp"
#include "core/stream.hpp"

namespace cudrive::core {

// The stream on which a block will be freed. It may be changed until then.
struct FreeingStream {
  CUstream handle = nullptr;
  std::shared_ptr<const Stream> stream;  // Null unless it is cudrive's own.
  std::shared_ptr<void> owner;           // Keeps another library's stream alive.
};

// Gives the idle memory of the context's pool back to the device.
void trim_stream_ordered_memory(Context& context);

// The block is ready for work that is queued on that stream from now on.
Block allocate_on_stream(const Current& context, std::size_t size,
                         std::shared_ptr<const FreeingStream> on);

}  // namespace cudrive::core
