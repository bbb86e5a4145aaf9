// A block of threads: its warps, shared memory and barriers. One object runs many blocks in turn.
#pragma once

#include <vector>

#include "simulator/exec/known_range.hpp"
#include "simulator/exec/warp.hpp"

namespace cudrive::sim::engine {

class Cluster;

inline constexpr u32 kBarrierCount = 16;

class Block {
 public:
  Block(Cluster& parent, u32 its_rank);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(const std::array<u32, 3>& position);

  // Gives each warp a turn. Returns false if they did nothing but wait for mbarriers.
  bool run_round();
  bool can_run() const;
  bool is_live() const;

  // `threads` is how many the barrier waits for, or 0 for all that have not exited.
  void arrive(const Warp& warp, Mask lanes, Mask votes, u32 barrier, u32 threads);

  // A warp's lanes at the cluster's barrier, which has one instruction to arrive and one to wait.
  struct ClusterArrivals {
    Mask arrived = 0;  // Until they have waited.
    Mask waiting = 0;  // Until everyone has arrived.
  };

  // The arrivals and bytes that an mbarrier lacked at the last failed wait, to report a deadlock.
  struct Awaited {
    u64 tries = 0;
    u32 arrivals = 0;
    s32 bytes = 0;
  };

  Grid& grid;
  Cluster& cluster;
  const u32 rank;
  std::array<u32, 3> index{};
  std::vector<Warp> warps;
  std::vector<std::byte> shared;
  std::array<ClusterArrivals, 32> cluster_arrivals{};
  Awaited awaited;
  std::array<KnownRange, kKnownRanges> known_ranges{};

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
