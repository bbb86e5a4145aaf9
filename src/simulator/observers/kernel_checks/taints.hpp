// Which bits of a warp's registers come from unwritten memory or absent lanes, and how statements
// pass them on.
#pragma once

#include "simulator/observers/kernel_checks/kernel_check.hpp"

namespace cudrive::sim::checks {

struct Taint {
  // Padding may be copied anywhere. Once something is computed from it, it is padding no more.
  enum Kind : u8 { padding, moved, computed };

  u64 bits = 0;
  Kind kind = padding;
  const Instruction* origin = nullptr;  // The read, or the shuffle.
  ThreadId reader;
  Place place;
  int absent_lane = -1;
};

class Taints {
 public:
  Mask lanes(const Warp& warp, Operand operand) const {
    const u32 row = warp.frame() + operand.row;
    return operand.bank == kRegisters && row < lanes_.size() ? lanes_[row] : 0;
  }

  // With only the bits that the statement uses.
  Taint of(const Warp& warp, const Use& use, int lane) const;
  void set(Warp& warp, Operand operand, int lane, const Taint& taint);
  void clear(const Warp& warp, Operand operand, Mask cleared);
  void clear_from(u32 first_row, Mask cleared);

  // Gives the results of a statement that is about to run the taints of its inputs. Results that
  // come from memory or other lanes are cleared, to be tainted when they arrive.
  void propagate(Warp& warp, const Statement& statement);

  // What each lane offered to the warp operation that it last reached.
  std::array<Taint, kWarpSize> posted;

 private:
  std::vector<Mask> lanes_;  // By row, over all frames.
  std::unordered_map<u32, std::array<Taint, kWarpSize>> rows_;
};

}  // namespace cudrive::sim::checks
