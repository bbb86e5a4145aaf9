// Host functions that run in a stream's order.
#pragma once

#include <functional>

#include "core/streams/stream.hpp"

namespace cudrive::core {

// `callback` runs on a thread of the driver's, once, or at each replay if `stream` is captured.
// It is told whether it may run again, and must not throw.
void add_callback(const Stream& stream, std::function<void(bool again)> callback);

}  // namespace cudrive::core
