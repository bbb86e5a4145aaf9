// A register or a constant, for each lane of a warp.
#pragma once

#include "simulator/program/instruction.hpp"

namespace cudrive::sim::engine {

using Words = std::array<u32, kWarpSize>;

// Bits above a value's width mean nothing, so readers truncate. The values' halves are kept apart,
// so that an instruction on 32 bits can run through the low words and leave the high ones alone.
struct alignas(64) Register {
  // One lane's value, which can be assigned.
  struct Lane {
    operator u64() const { return u64{high} << 32 | low; }
    void operator=(u64 value) const {
      low = static_cast<u32>(value);
      high = static_cast<u32>(value >> 32);
    }
    void operator=(const Lane& other) const { *this = static_cast<u64>(other); }

    u32& low;
    u32& high;
  };

  u64 operator[](std::size_t lane) const { return u64{high[lane]} << 32 | low[lane]; }
  Lane operator[](std::size_t lane) { return {low[lane], high[lane]}; }

  void fill(u64 value) {
    low.fill(static_cast<u32>(value));
    high.fill(static_cast<u32>(value >> 32));
  }

  Words low;
  Words high;
};

}  // namespace cudrive::sim::engine
