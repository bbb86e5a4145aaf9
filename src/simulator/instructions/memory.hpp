// Modifiers that loads, stores and atomics have in common.
#pragma once

#include "simulator/ptx/decoder.hpp"

namespace cudrive::sim::engine {

// Takes the memory order and scope, and says whether other threads are meant to see the access.
// One instruction runs at a time, so every order is already met.
bool take_memory_order(Decoder& decoder);

// Takes cache operators and hints, which change nothing here. A policy would be operand `position`.
void take_cache_hints(Decoder& decoder, std::size_t position);

}  // namespace cudrive::sim::engine
