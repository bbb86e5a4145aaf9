// Host functions that run in a stream's order.
#pragma once

#include <functional>

#include "core/streams/stream.hpp"

namespace cudrive::core {

// `callback` runs on a thread of the driver's, once, or at each replay if `stream` is captured.
// It is told whether it may run again, and must not throw.
void add_callback(const Stream& stream, std::function<void(bool again)> callback);

// A callback may drop a resource, but cannot call the driver. Inside one, this takes `ownership`
// until release_dropped_by_callbacks(). Elsewhere it returns false, and takes nothing.
bool release_after_callback(Ownership& ownership);
void release_dropped_by_callbacks();

}  // namespace cudrive::core
