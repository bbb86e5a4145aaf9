// Large copies of ordinary host memory, through pinned chunks on several threads.
//
// The driver stages such a copy on one thread, at the speed of one core's memcpy and page faults.
//
// Other threads' work can come between the chunks, so they go to or from a temporary twin on the
// device. The user's device memory is touched by one copy on the stream, and the call
// returns when that has finished. The order is thus that of cuMemcpyHtoD and cuMemcpyDtoH.
#pragma once

#include "core/streams/stream.hpp"

namespace cudrive::core {

// Each returns false, having copied nothing, where the driver's own call is the better way.
bool stage_to_device(const Current& context, CUdeviceptr target, const void* source,
                     std::size_t size, const Stream* stream);
bool stage_to_host(const Current& context, void* target, CUdeviceptr source, std::size_t size,
                   const Stream* stream);

// For a small copy to pageable memory: `copy_into` fills page-locked memory and waits, and the host
// moves the bytes on to `target`. Returns false, having done nothing, if that does not apply.
bool receive_small(const Current& context, void* target, std::size_t size,
                   const std::function<void(void*)>& copy_into);

}  // namespace cudrive::core
