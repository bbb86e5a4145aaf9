// A block of threads: its warps, shared memory and barriers. One object runs many blocks in turn.
#pragma once

#include <vector>

#include "simulator/exec/warp.hpp"

namespace cudrive::sim::engine {

inline constexpr u32 kBarrierCount = 16;

class Block {
 public:
  explicit Block(Grid& owner);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(const std::array<u32, 3>& position);

  // Gives each warp a turn. False once every thread has finished.
  bool run_round();

  // `threads` is how many the barrier waits for, or 0 for all that have not exited.
  void arrive(const Warp& warp, Mask lanes, Mask votes, u32 barrier, u32 threads);

  Grid& grid;
  std::array<u32, 3> index{};
  std::vector<Warp> warps;
  std::vector<std::byte> shared;

 private:
  struct Barrier {
    std::array<Mask, 32> arrived{};  // By warp.
    u32 expected = 0;
    u32 votes = 0;
  };

  void release_if_complete(u32 number);

  std::array<Barrier, kBarrierCount> barriers_{};
  u32 barriers_in_use_ = 0;  // A bit for each.
};

}  // namespace cudrive::sim::engine
