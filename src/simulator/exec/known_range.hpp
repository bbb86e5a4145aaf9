// The memory that an instruction last accessed. Its next access is usually near, and can then be
// checked with no search, by comparing its base register with two bounds.
#pragma once

#include "simulator/exec/observer.hpp"

namespace cudrive::sim::engine {

inline constexpr u32 kKnownRanges = 128;  // For each block. Instructions share them in turn.

struct KnownRange {
  // Takes the area of the first active lane. Raises a fault unless that lane may make its access.
  void learn(Warp& warp, const Instruction& user, Access access, u32 bytes);

  const Instruction* instruction = nullptr;  // Null if the range may not hold for a later access.

  // A base register of `start + offset` reaches `host + offset`, for offsets up to `last`. The sum
  // never carries into the register's high word, and the offsets fit in 31 bits.
  u64 start = 0;
  u32 last = 0;
  u32 first_offset = 0;  // That of the lane from which it was learnt.
  std::byte* host = nullptr;
  Area area;
};

}  // namespace cudrive::sim::engine
