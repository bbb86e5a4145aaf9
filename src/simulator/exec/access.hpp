// Checked access to memory, in any state space, by generic address.
#pragma once

#include <cstddef>

#include "simulator/exec/instruction.hpp"

namespace cudrive::sim::engine {

enum class Access : u8 { read, write, atomic };

// Accesses of one size and kind. It remembers the last range, which the next lane usually shares.
class Accessor {
 public:
  Accessor(Warp& warp, Access access, u32 bytes) : warp_(warp), access_(access), bytes_(bytes) {}

  // Raises a fault unless the lane may make this access.
  std::byte* at(u64 address, int lane) {
    if (address - range_.base >= range_.starts || (address & (bytes_ - 1))) {
      range_ = find(warp_, access_, bytes_, address, lane);
    }
    return range_.host + (address - range_.base) +
           static_cast<std::size_t>(lane) * range_.lane_stride;
  }

 private:
  struct Range {
    u64 base = 0;
    u64 starts = 0;  // How many addresses from `base` an access can start at.
    std::byte* host = nullptr;
    std::size_t lane_stride = 0;
  };

  static Range find(Warp& warp, Access access, u32 bytes, u64 address, int lane);

  Warp& warp_;
  Access access_;
  u32 bytes_;
  Range range_;
};

inline u64 resolve(const Address& address, u64 base) {
  return ((base + address.offset) & address.width_mask) + address.window;
}

}  // namespace cudrive::sim::engine
