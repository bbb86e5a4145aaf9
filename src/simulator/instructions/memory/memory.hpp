// Modifiers that loads, stores and atomics have in common.
#pragma once

#include "simulator/decode/decoder.hpp"

namespace cudrive::sim::engine {

// Takes the memory order and scope. One instruction runs at a time, so every order is already met,
// and they matter only to the checks.
Ordering take_memory_order(Decoder& decoder, Ordering::Order otherwise = Ordering::weak);

// Takes cache operators and hints, which change nothing here. A policy would be operand `position`.
void take_cache_hints(Decoder& decoder, std::size_t position);

}  // namespace cudrive::sim::engine
