// PTX's memory model: which earlier accesses each thread is ordered after.
//
// Each block counts its own time, which advances when any of its threads synchronises. Barriers of
// the block and of a warp are so common that they have plain counters. All else is in clocks.
#pragma once

#include <deque>
#include <map>

#include "simulator/observers/kernel_checks/clock.hpp"
#include "simulator/observers/kernel_checks/kernel_check.hpp"

namespace cudrive::sim::checks {

// A block's agents are its threads and, from 1024 on, the asynchronous copies of each kind.
inline constexpr u32 kThreadAgents = 1024;
inline constexpr u32 kAgentBits = 12;

// Who made an access, and when. Time 0 stands for no access.
struct Stamp {
  u32 block;
  u32 time;
  u32 agent : kAgentBits;
  u32 site : 32 - kAgentBits;  // For the race check to fill in.
};

// For each lane of a warp, the time before which it knows each other lane's accesses.
class LaneOrder {
 public:
  u32 known(u32 lane, u32 other) const {
    return pairs_ ? std::max(all_, (*pairs_)[lane][other]) : all_;
  }
  u32 known_to_all() const { return all_; }
  bool differs_by_lane() const { return pairs_ != nullptr; }
  void meet(Mask lanes, u32 now);

 private:
  u32 all_ = 0;
  std::unique_ptr<std::array<std::array<u32, kWarpSize>, kWarpSize>> pairs_;
};

template <class T>
using ByScope = std::array<T, 3>;

// What threads share when they meet at a barrier.
struct Knowledge {
  Clock known;
  ByScope<Clock> observed;  // Read from flags, and known after a fence of that scope.
  ByScope<Clock> released;  // Known at the last fence of that scope, for a flag to carry.

  void join(const Knowledge& other);
};

struct BlockOrder {
  struct Thread : Knowledge {
    ByScope<u32> fenced{};  // Its own part of `released`, kept apart so that lanes share the rest.
  };
  struct Phases {
    Knowledge gathering, complete;
  };
  struct Barrier : Phases {
    bool is_counted = false;
    bool has_arrivals = false;
  };

  // Whether `thread` is ordered after an access. After a shuffle or a vote, the other lanes' reads
  // are over, though their writes may not be visible.
  bool orders(const Stamp& earlier, bool was_read, u32 thread) const {
    if (earlier.block == number && earlier.agent < kThreadAgents) {
      if (earlier.time < barrier_time || earlier.agent == thread) return true;
      if (earlier.agent / kWarpSize == thread / kWarpSize) {
        const LaneOrder& lanes = (was_read ? met : synchronised)[thread / kWarpSize];
        if (earlier.time < lanes.known(thread % kWarpSize, earlier.agent % kWarpSize)) return true;
      }
    }
    return earlier.time == 0 || (!threads.empty() && knows(threads[thread].known, earlier));
  }

  // Whether a fence is all that `thread` lacks to be ordered after it.
  bool has_observed(const Stamp& earlier, u32 thread) const;

  static bool knows(const Clock& clock, const Stamp& stamp) {
    return stamp.time < clock.at(u64{stamp.block} << kAgentBits | stamp.agent);
  }

  u32 number = 0;
  ByScope<u32> domains{};  // Which block, cluster and grid it is in.
  u32 now = 1;
  u32 barrier_time = 1;
  std::vector<LaneOrder> synchronised, met;  // By warp.
  std::vector<Thread> threads;               // Empty until one needs more than the counters.
  bool threads_differ = false;
  std::map<u32, Barrier> barriers;
  std::map<u32, std::deque<u32>> groups;  // When each agent's pending groups were committed.
  std::map<const void*, u32> barrier_agents;
};

// What the strong writes to one address have released, for each scope and domain.
class Flag {
 public:
  const Clock* find(const BlockOrder& block, std::size_t scope) const;
  void add(const BlockOrder& block, std::size_t scope, const Clock& clock);

 private:
  struct Release {
    const BlockOrder* block;
    std::size_t scope;
    u32 domain;
    Clock clock;
  };
  std::vector<Release> releases_;
};

class HappensBefore : public KernelCheck {
 public:
  using KernelCheck::KernelCheck;

  void start_block(const Block& block) override;
  void fence(Warp& warp, Ordering ordering) override;
  void arrive_at_barrier(Warp& warp, BarrierArrival arrival) override;
  void leave_barrier(Warp& warp, Mask waiting, u32 number) override;
  void meet(Warp& warp, Meeting meeting, const std::array<u8, kWarpSize>*) override;
  void reset(const void* key) override { keyed_.erase(key); }
  void arrive(Warp& warp, Mask lanes, const void* key) override;
  void complete_phase(const void* key) override;
  void pass(Warp& warp, Mask lanes, const void* key) override;
  void commit_group(Warp& warp, Completion::Kind kind) override;
  void wait_for_groups(Warp& warp, Completion::Kind kind, u32 left_pending) override;
  void arrive_after_copies(Warp& warp, const void* key) override;

 protected:
  BlockOrder& order_of(const Warp& warp) { return blocks_[warp.block]; }
  u32 cluster_of(u32 block) const;

  // The stamp of a thread's asynchronous copy, which stays unordered until it is waited for.
  Stamp start_copy(BlockOrder& block, u32 thread, const Completion& completion);

  // The two halves of an atomic or volatile access. With nothing to release, the flag is unchanged.
  void read_flag(BlockOrder& block, u32 thread, Ordering ordering, const Flag& flag);
  bool has_release(const BlockOrder& block, u32 thread, Ordering ordering) const;
  void write_flag(BlockOrder& block, u32 thread, Ordering ordering, Flag& flag);

 private:
  BlockOrder::Thread& change(BlockOrder& block, u32 thread) const;
  Knowledge gather(BlockOrder& block, u32 warp, Mask lanes) const;
  void share(BlockOrder& block, u32 warp, Mask lanes, const Knowledge& knowledge) const;
  Knowledge release(const Warp& warp, Mask lanes);
  void pass_whole_barrier(BlockOrder& block) const;
  bool has_scope(std::size_t scope) const;

  PerBlock<BlockOrder> blocks_;
  std::map<const void*, BlockOrder::Phases> keyed_;
};

}  // namespace cudrive::sim::checks
