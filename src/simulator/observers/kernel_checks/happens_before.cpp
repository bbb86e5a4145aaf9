#include "simulator/observers/kernel_checks/happens_before.hpp"

#include <algorithm>

namespace cudrive::sim::checks {
namespace {

using LaneTimes = std::array<u32, kWarpSize>;

constexpr std::size_t kWidestScope = static_cast<std::size_t>(Scope::gpu);

u64 id_of(const BlockOrder& block, u32 agent) { return u64{block.number} << kAgentBits | agent; }
u32 thread_in(u32 warp, int lane) { return warp * kWarpSize + static_cast<u32>(lane); }
u32 agent_of(u32 number, Completion::Kind kind) { return (kind + 1u) * kThreadAgents + number; }

// What the counters say that these lanes know, with their own accesses before `own_time`.
Clock counted_history(const BlockOrder& block, u32 warp, Mask lanes, u32 own_time) {
  const LaneOrder& order = block.synchronised[warp];
  LaneTimes times;
  times.fill(order.known_to_all());
  for (const int lane : Lanes{lanes}) {
    times[lane] = std::max(times[lane], own_time);
    for (u32 other = 0; order.differs_by_lane() && other < kWarpSize; ++other) {
      times[other] = std::max(times[other], order.known(static_cast<u32>(lane), other));
    }
  }
  Clock history = Clock::of(id_of(block, warp * kWarpSize), times);
  history.join(Clock::of(id_of(block, 0), kThreadAgents, block.barrier_time));
  return history;
}

}  // namespace

void LaneOrder::meet(Mask lanes, u32 now) {
  if (lanes == kAllLanes) {
    all_ = now;
    return;
  }
  if (!pairs_) pairs_ = std::make_unique<decltype(pairs_)::element_type>();
  LaneTimes times{};
  for (const int lane : Lanes{lanes}) {
    for (int other = 0; other < kWarpSize; ++other)
      times[other] = std::max(times[other], (*pairs_)[lane][other]);
    times[lane] = now;
  }
  for (const int lane : Lanes{lanes}) (*pairs_)[lane] = times;
}

void Knowledge::join(const Knowledge& other) {
  known.join(other.known);
  for (std::size_t scope = 0; scope <= kWidestScope; ++scope) {
    observed[scope].join(other.observed[scope]);
    released[scope].join(other.released[scope]);
  }
}

bool BlockOrder::has_observed(const Stamp& earlier, u32 thread) const {
  return !threads.empty() && std::ranges::any_of(threads[thread].observed, [&](const Clock& clock) {
    return knows(clock, earlier);
  });
}

const Clock* Flag::find(const BlockOrder& block, std::size_t scope) const {
  for (const Release& release : releases_) {
    if (release.scope == scope && release.domain == block.domains[scope]) return &release.clock;
  }
  return nullptr;
}

void Flag::add(const BlockOrder& block, std::size_t scope, const Clock& clock) {
  // What a finished block or cluster released within itself can no longer be acquired.
  std::erase_if(releases_, [](const Release& r) { return r.block->domains[r.scope] != r.domain; });
  for (Release& release : releases_) {
    if (release.scope == scope && release.domain == block.domains[scope])
      return release.clock.join(clock);
  }
  releases_.push_back({&block, scope, block.domains[scope], clock});
}

u32 HappensBefore::cluster_of(u32 block) const {
  const Dim3 &shape = grid.launch.grid, &cluster = grid.launch.cluster;
  const u32 x = block % shape[0], y = block / shape[0] % shape[1], z = block / shape[0] / shape[1];
  return x / cluster[0] + shape[0] * (y / cluster[1] + shape[1] * (z / cluster[2]));
}

// A cluster of one block adds nothing to the block's scope.
bool HappensBefore::has_scope(std::size_t scope) const {
  return static_cast<Scope>(scope) != Scope::cluster || grid.launch.cluster != Dim3{1, 1, 1};
}

void HappensBefore::start_block(const Block& started) {
  BlockOrder& block = blocks_[started] = {};
  block.number = number_of(started);
  block.domains = {block.number, cluster_of(block.number), 0};
  block.synchronised.resize(started.warps.size());
  block.met.resize(started.warps.size());
}

BlockOrder::Thread& HappensBefore::change(BlockOrder& block, u32 thread) const {
  if (block.threads.empty()) block.threads.resize(block.met.size() * kWarpSize);
  block.threads_differ = true;
  return block.threads[thread];
}

Knowledge HappensBefore::gather(BlockOrder& block, u32 warp, Mask lanes) const {
  Knowledge all;
  if (block.threads.empty()) return all;
  ByScope<LaneTimes> fenced{};
  for (const int lane : Lanes{lanes}) {
    const BlockOrder::Thread& thread = block.threads[thread_in(warp, lane)];
    all.join(thread);
    for (std::size_t scope = 0; scope <= kWidestScope; ++scope)
      fenced[scope][lane] = thread.fenced[scope];
  }
  for (std::size_t scope = 0; scope <= kWidestScope; ++scope) {
    all.released[scope].join(Clock::of(id_of(block, warp * kWarpSize), fenced[scope]));
  }
  return all;
}

// `knowledge` includes what each of the lanes had.
void HappensBefore::share(BlockOrder& block, u32 warp, Mask lanes,
                          const Knowledge& knowledge) const {
  for (const int lane : Lanes{lanes}) change(block, thread_in(warp, lane)) = {knowledge, {}};
}

Knowledge HappensBefore::release(const Warp& warp, Mask lanes) {
  BlockOrder& block = order_of(warp);
  Knowledge all = gather(block, warp.index, lanes);
  all.known.join(counted_history(block, warp.index, lanes, ++block.now));
  return all;
}

void HappensBefore::fence(Warp& warp, Ordering ordering) {
  BlockOrder& block = order_of(warp);
  const auto widest = static_cast<std::size_t>(ordering.scope);
  const u32 now = ++block.now;
  const bool lanes_differ = block.synchronised[warp.index].differs_by_lane();
  // Lanes with equal clocks get equal results, so they share one result.
  const BlockOrder::Thread* previous = nullptr;
  Knowledge before;
  Clock history;
  for (const int lane : Lanes{warp.active()}) {
    BlockOrder::Thread& thread = change(block, thread_in(warp.index, lane));
    if (previous && !lanes_differ && thread.known.is_shared_with(before.known) &&
        std::ranges::equal(thread.observed, before.observed, &Clock::is_shared_with)) {
      thread.known = previous->known;
    } else {
      before = thread;
      for (std::size_t scope = 0; ordering.acquires() && scope <= widest; ++scope) {
        thread.known.join(thread.observed[scope]);
      }
      history = counted_history(block, warp.index, lane_bit(lane), 0);
      history.join(thread.known);
    }
    for (std::size_t scope = 0; ordering.releases() && scope <= widest; ++scope) {
      if (!has_scope(scope)) continue;
      thread.released[scope] = history;
      thread.fenced[scope] = now;
    }
    previous = &thread;
  }
}

void HappensBefore::read_flag(BlockOrder& block, u32 thread, Ordering ordering, const Flag& flag) {
  for (std::size_t scope = 0; scope <= static_cast<std::size_t>(ordering.scope); ++scope) {
    const Clock* carried = flag.find(block, scope);
    if (!carried) continue;
    Knowledge& reader = change(block, thread);
    (ordering.acquires() ? reader.known : reader.observed[scope]).join(*carried);
  }
}

bool HappensBefore::has_release(const BlockOrder& block, u32 thread, Ordering ordering) const {
  return ordering.releases() ||
         (!block.threads.empty() && !block.threads[thread].released[0].is_empty());
}

void HappensBefore::write_flag(BlockOrder& block, u32 thread, Ordering ordering, Flag& flag) {
  const BlockOrder::Thread& writer = change(block, thread);
  Clock carried;
  if (ordering.releases()) {
    carried =
        counted_history(block, thread / kWarpSize, Mask{1} << thread % kWarpSize, ++block.now);
    carried.join(writer.known);
  }
  // What is released to a wide scope is released to the narrower ones too.
  u32 own_time = 0;
  for (auto scope = static_cast<std::size_t>(ordering.scope) + 1; scope-- > 0;) {
    if (!has_scope(scope)) continue;
    carried.join(writer.released[scope]);
    if (writer.fenced[scope] > own_time) {
      own_time = writer.fenced[scope];
      carried.join(Clock::of(id_of(block, thread), 1, own_time));
    }
    if (!carried.is_empty()) flag.add(block, scope, carried);
  }
}

void HappensBefore::arrive_at_barrier(Warp& warp, BarrierArrival arrival) {
  BlockOrder::Barrier& barrier = order_of(warp).barriers[arrival.number];
  barrier.has_arrivals = true;
  barrier.is_counted = arrival.threads != 0;
  if (barrier.is_counted) barrier.gathering.join(release(warp, warp.active()));
}

void HappensBefore::leave_barrier(Warp& warp, Mask waiting, u32 number) {
  BlockOrder& block = order_of(warp);
  BlockOrder::Barrier& barrier = block.barriers[number];
  if (std::exchange(barrier.has_arrivals, false)) {
    if (!barrier.is_counted) return pass_whole_barrier(block);
    barrier.complete = barrier.gathering;
  }
  if (!barrier.is_counted) return;
  Knowledge all = gather(block, warp.index, waiting);
  all.join(barrier.complete);
  share(block, warp.index, waiting, all);
}

// Threads that have exited count as having arrived, as on a GPU.
void HappensBefore::pass_whole_barrier(BlockOrder& block) const {
  block.barrier_time = ++block.now;
  if (!block.threads_differ) return;
  Knowledge all;
  for (u32 warp = 0; warp < block.met.size(); ++warp) all.join(gather(block, warp, kAllLanes));
  for (u32 warp = 0; warp < block.met.size(); ++warp) share(block, warp, kAllLanes, all);
  block.threads_differ = false;
}

void HappensBefore::meet(Warp& warp, Meeting meeting, const std::array<u8, kWarpSize>*) {
  BlockOrder& block = order_of(warp);
  const u32 now = ++block.now;
  for (Mask left = warp.active(); left;) {
    const Mask lanes = warp.members[*Lanes{left}];
    left &= ~lanes;
    block.met[warp.index].meet(lanes, now);
    if (meeting == Meeting::barrier) block.synchronised[warp.index].meet(lanes, now);
    // A lane that waited for a flag may tell the others by a shuffle, and they then wait for it.
    if (block.threads_differ) share(block, warp.index, lanes, gather(block, warp.index, lanes));
  }
}

void HappensBefore::arrive(Warp& warp, Mask lanes, const void* key) {
  keyed_[key].gathering.join(release(warp, lanes));
}

void HappensBefore::complete_phase(const void* key) {
  keyed_[key].complete = keyed_[key].gathering;
}

void HappensBefore::pass(Warp& warp, Mask lanes, const void* key) {
  BlockOrder& block = order_of(warp);
  Knowledge all = gather(block, warp.index, lanes);
  all.join(keyed_[key].complete);
  share(block, warp.index, lanes, all);
}

Stamp HappensBefore::start_copy(BlockOrder& block, u32 thread, const Completion& completion) {
  Stamp stamp{block.number, block.now, agent_of(thread, completion.kind) % (1u << kAgentBits), 0};
  if (completion.kind != Completion::barrier) return stamp;
  // The copies that one barrier tracks are one agent, whoever starts them.
  const auto next = static_cast<u32>(block.barrier_agents.size() % kThreadAgents);
  const u32 agent = agent_of(block.barrier_agents.try_emplace(completion.key, next).first->second,
                             completion.kind);
  stamp.agent = agent % (1u << kAgentBits);
  keyed_[completion.key].gathering.known.join(Clock::of(id_of(block, agent), 1, ++block.now));
  return stamp;
}

void HappensBefore::commit_group(Warp& warp, Completion::Kind kind) {
  BlockOrder& block = order_of(warp);
  ++block.now;
  for (const int lane : Lanes{warp.active()}) {
    block.groups[agent_of(thread_in(warp.index, lane), kind)].push_back(block.now);
  }
}

void HappensBefore::wait_for_groups(Warp& warp, Completion::Kind kind, u32 left_pending) {
  BlockOrder& block = order_of(warp);
  for (const int lane : Lanes{warp.active()}) {
    const u32 thread = thread_in(warp.index, lane), agent = agent_of(thread, kind);
    u32 finished = 0;
    for (std::deque<u32>& groups = block.groups[agent]; groups.size() > left_pending;
         groups.pop_front()) {
      finished = groups.front();
    }
    if (finished) change(block, thread).known.join(Clock::of(id_of(block, agent), 1, finished));
  }
}

void HappensBefore::arrive_after_copies(Warp& warp, const void* key) {
  BlockOrder& block = order_of(warp);
  LaneTimes times{};
  ++block.now;
  for (const int lane : Lanes{warp.active()}) times[lane] = block.now;
  keyed_[key].gathering.known.join(
      Clock::of(id_of(block, agent_of(warp.index * kWarpSize, Completion::group)), times));
}

}  // namespace cudrive::sim::checks
