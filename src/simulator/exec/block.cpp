#include "simulator/exec/block.hpp"

#include <algorithm>

#include "simulator/exec/fault.hpp"
#include "simulator/exec/grid.hpp"

namespace cudrive::sim::engine {

Block::Block(Cluster& parent, u32 its_rank)
    : grid(parent.grid), cluster(parent), rank(its_rank), shared(grid.shared_bytes) {
  const u32 count = (grid.threads_per_block() + kWarpSize - 1) / kWarpSize;
  warps.reserve(count);
  for (u32 number = 0; number < count; ++number) warps.emplace_back(grid, *this, number);
}

void Block::start(const std::array<u32, 3>& position) {
  index = position;
  std::ranges::fill(shared, std::byte{kPoison});
  for (const int number : Lanes{barriers_in_use_}) barriers_[number] = {};
  barriers_in_use_ = 0;
  std::fill_n(cluster_arrivals.begin(), warps.size(), ClusterArrivals{});
  for (Warp& warp : warps) warp.start();
}

bool Block::run_round() {
  const std::atomic<bool>* interrupt = grid.launch.interrupt;
  bool works = false;
  for (Warp& warp : warps) {
    if (interrupt && interrupt->load(std::memory_order_relaxed)) {
      raise_stall(*this, FaultKind::interrupted, "interrupted");
    }
    if (!warp.can_run()) continue;
    const u64 tries = awaited.tries;
    warp.run_turn();
    works |= awaited.tries == tries;
  }
  for (const int number : Lanes{barriers_in_use_}) release_if_complete(static_cast<u32>(number));
  return works;
}

bool Block::can_run() const { return std::ranges::any_of(warps, &Warp::can_run); }
bool Block::is_live() const { return std::ranges::any_of(warps, &Warp::live); }

void Block::arrive(const Warp& warp, Mask lanes, Mask votes, u32 number, u32 threads) {
  Barrier& barrier = barriers_[number];
  barrier.arrived[warp.index] |= lanes;
  barrier.votes += static_cast<u32>(std::popcount(votes));
  barrier.expected = threads;
  barriers_in_use_ |= 1u << number;
  ++grid.arrivals;
  // A barrier with a thread count opens at once, as other warps may reuse it in this round.
  if (threads) release_if_complete(number);
}

// As on a GPU, a warp counts as 32 threads once all of its unfinished threads have arrived.
void Block::release_if_complete(u32 number) {
  Barrier& barrier = barriers_[number];
  u32 whole_warps = 0, threads = 0;
  for (const Warp& warp : warps) {
    const Mask arrived = barrier.arrived[warp.index];
    if (warp.live() & ~arrived) {
      if (barrier.expected == 0) return;
    } else if (arrived) {
      whole_warps |= 1u << warp.index;
      threads += static_cast<u32>(std::popcount(arrived));
    }
  }
  if (static_cast<u32>(std::popcount(whole_warps)) * kWarpSize < barrier.expected) return;
  for (const int position : Lanes{whole_warps}) {
    Warp& warp = warps[static_cast<std::size_t>(position)];
    barrier.arrived[warp.index] = 0;
    warp.barrier_threads = threads;
    warp.barrier_votes = barrier.votes;
    warp.leave_barrier(number);
  }
  barrier.votes = 0;
  if (barrier.arrived == decltype(barrier.arrived){}) barriers_in_use_ &= ~(1u << number);
}

}  // namespace cudrive::sim::engine
