// The two formats of eight bits. E4M3 has no infinity, and one NaN of each sign.
#pragma once

#include "simulator/numeric/types.hpp"

namespace cudrive::sim::engine {

enum Float8 : u8 { kE4m3, kE5m2 };

double widen_float8(u64 bits, Float8 format);

// Rounds to nearest. What is too large becomes the largest finite number.
u64 narrow_to_float8(double value, Float8 format);

}  // namespace cudrive::sim::engine
