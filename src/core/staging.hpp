// Large copies of ordinary host memory, through pinned chunks on several threads.
//
// The driver stages such a copy on one thread, at the speed of one core's memcpy and page faults.
// Here every transfer is on the default stream, and the call returns when all have finished, so
// the order is that of cuMemcpyHtoD and cuMemcpyDtoH.
#pragma once

#include "core/context_stack.hpp"

namespace cudrive::core {

// Each returns false, having copied nothing, where the driver's own call is the better way.
bool stage_to_device(const Current& context, CUdeviceptr target, const void* source,
                     std::size_t size);
bool stage_to_host(const Current& context, void* target, CUdeviceptr source, std::size_t size);

}  // namespace cudrive::core
