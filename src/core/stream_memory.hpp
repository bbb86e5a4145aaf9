// Device memory from the driver's stream-ordered pool. Neither allocating nor freeing it waits.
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

bool has_stream_ordered_memory(CUdevice device);

// The block is ready for work that is queued on that stream from now on.
Block allocate_on_stream(const Current& context, std::size_t size,
                         std::shared_ptr<const FreeingStream> on);

}  // namespace cudrive::core
