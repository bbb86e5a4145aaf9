// The operations by which warps, vector atomics and bulk copies combine two values.
#pragma once

#include "simulator/numeric/types.hpp"

namespace cudrive::sim::engine {

class Decoder;

struct Reduction {
  enum Operation : u8 { add, min, max, both, either, differ, increment, decrement };

  Operation operation = add;
  Type type;
  bool flushes = false;  // Subnormal numbers.

  u64 operator()(u64 old, u64 value) const;
};

Reduction::Operation take_operation(Decoder& decoder);

// With the type, which is one of `types`.
Reduction take_reduction(Decoder& decoder, std::string_view types);

}  // namespace cudrive::sim::engine
