#include "simulator/exec/cluster.hpp"

#include <algorithm>

#include "simulator/exec/fault.hpp"
#include "simulator/exec/grid.hpp"
#include "simulator/program/windows.hpp"

namespace cudrive::sim::engine {
namespace {

// A kernel may give up on an mbarrier by itself, so a deadlock is reported only after both limits.
constexpr u64 kMostWaitingRounds = 1024;
constexpr std::chrono::seconds kLongestWait{1};

u64 span_of_slots(const Grid& grid) { return grid.shared_layout.size() * kSharedSlotSize; }

}  // namespace

Cluster::Cluster(Grid& owner) : grid(owner) {
  for (u32 rank = 0; rank < grid.blocks_per_cluster(); ++rank) blocks.emplace_back(*this, rank);
}

void Cluster::start(const Dim3& position) {
  index = position;
  waiting_rounds_ = 0;
  if (grid.observer && grid.kernel.target >= 90) grid.observer->reset(this);
  const auto [width, height, depth] = grid.launch.cluster;
  for (Block& block : blocks) {
    block.start({index[0] * width + block.rank % width,
                 index[1] * height + block.rank / width % height,
                 index[2] * depth + block.rank / width / height});
  }
}

bool Cluster::run_round() {
  const u64 progress = grid.exits + grid.arrivals;
  bool works = false;
  for (Block& block : blocks) works |= block.run_round();
  release_barrier_if_complete();
  const auto unfinished = std::ranges::find_if(blocks, &Block::is_live);
  if (unfinished == blocks.end()) return false;
  if (std::ranges::none_of(blocks, &Block::can_run)) {
    raise_stall(
        *unfinished, FaultKind::deadlock,
        "deadlock: every unfinished thread of the block waits for threads that cannot come");
  }
  watch_for_endless_waits(!works && progress == grid.exits + grid.arrivals);
  return true;
}

// As with a block's barriers, threads that have exited are not waited for.
void Cluster::release_barrier_if_complete() {
  Mask anyone = 0;
  for (const Block& block : blocks) {
    for (const Warp& warp : block.warps) {
      if (warp.live() & ~block.cluster_arrivals[warp.index].waiting) return;
      anyone |= warp.live();
    }
  }
  if (!anyone) return;
  if (grid.observer) grid.observer->complete_phase(this);
  for (Block& block : blocks) {
    for (Warp& warp : block.warps) {
      block.cluster_arrivals[warp.index].waiting = 0;
      warp.leave_barrier(kClusterBarrier);
    }
  }
}

// Only the cluster's own threads can complete its mbarriers, so starting more blocks cannot help.
void Cluster::watch_for_endless_waits(bool only_waits) {
  if (!only_waits) {
    waiting_rounds_ = 0;
    return;
  }
  ++grid.waiting_rounds;
  const auto now = std::chrono::steady_clock::now();
  if (waiting_rounds_++ == 0) waiting_since_ = now;
  if (waiting_rounds_ < kMostWaitingRounds || now - waiting_since_ < kLongestWait) return;
  const Block& block = *std::ranges::find_if(blocks, &Block::can_run);
  raise_stall(block, FaultKind::deadlock,
              concat("deadlock: threads wait for an mbarrier that still expects ",
                     block.awaited.arrivals, " arrivals and ", block.awaited.bytes < 0 ? "-" : "",
                     std::abs(block.awaited.bytes), " bytes, and no thread can bring them"));
}

u32 owner_of(const Block& block, u64 address) {
  const auto repetition = static_cast<u32>(address % kWindowSize / span_of_slots(block.grid));
  return repetition ? repetition - 1 : block.rank;
}

u64 address_in_block(const Warp& warp, int lane, u64 address, u32 rank) {
  const u64 blocks = warp.grid.blocks_per_cluster(), span = span_of_slots(warp.grid);
  if (rank >= blocks) {
    raise_fault(warp, lane, FaultKind::illegal_address,
                {"a cluster of ", blocks, " blocks has none of rank ", rank});
  }
  if (blocks == 1) return address;
  if (span * (blocks + 1) > kWindowSize) {
    raise_fault(warp, lane, FaultKind::trap,
                {"the module has more shared variables than the simulator can give a cluster"});
  }
  const u64 offset = address % kWindowSize;
  return address - offset + offset % span + (rank + 1) * span;
}

}  // namespace cudrive::sim::engine
