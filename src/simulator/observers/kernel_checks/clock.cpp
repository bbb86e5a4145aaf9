#include "simulator/observers/kernel_checks/clock.hpp"

#include <algorithm>
#include <bit>

namespace cudrive::sim::checks {

using engine::u32;
using engine::u64;

// A null node is a leaf with time 0.
struct Clock::Node {
  u32 least = 0;
  u32 most = 0;
  u64 fingerprint = 0;  // Of the contents. Nodes with the same one are taken to be equal.
  std::shared_ptr<const Node> low, high;

  bool is_leaf() const { return least == most; }
};

namespace {

using Tree = std::shared_ptr<const Clock::Node>;

u32 least_of(const Tree& tree) { return tree ? tree->least : 0; }
u32 most_of(const Tree& tree) { return tree ? tree->most : 0; }
u64 fingerprint_of(const Tree& tree) { return tree ? tree->fingerprint : 0; }
bool are_equal(const Tree& a, const Tree& b) { return fingerprint_of(a) == fingerprint_of(b); }

u64 scramble(u64 bits) {
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  return bits ^ bits >> 32;
}

Tree leaf(u32 time) {
  if (time == 0) return nullptr;
  return std::make_shared<Clock::Node>(Clock::Node{time, time, scramble(time), {}, {}});
}

Tree fork_of(Tree low, Tree high) {
  if (are_equal(low, high)) {
    if (!low || low->is_leaf()) return low;
    high = low;
  }
  return std::make_shared<Clock::Node>(
      Clock::Node{std::min(least_of(low), least_of(high)), std::max(most_of(low), most_of(high)),
                  scramble(scramble(~fingerprint_of(low)) + fingerprint_of(high)), std::move(low),
                  std::move(high)});
}

Tree tree_of(std::span<const u32> times) {
  if (std::ranges::all_of(times, [&](u32 time) { return time == times[0]; })) return leaf(times[0]);
  return fork_of(tree_of(times.first(times.size() / 2)), tree_of(times.last(times.size() / 2)));
}

Tree later_of(const Tree& a, const Tree& b) {
  if (most_of(b) <= least_of(a) || are_equal(a, b)) return a;
  if (most_of(a) <= least_of(b)) return b;
  const Tree &a_low = a->is_leaf() ? a : a->low, &a_high = a->is_leaf() ? a : a->high;
  const Tree &b_low = b->is_leaf() ? b : b->low, &b_high = b->is_leaf() ? b : b->high;
  Tree low = later_of(a_low, b_low);
  Tree high = a_low == a_high && b_low == b_high ? low : later_of(a_high, b_high);
  if (are_equal(low, a_low) && are_equal(high, a_high)) return a;
  if (are_equal(low, b_low) && are_equal(high, b_high)) return b;
  return fork_of(std::move(low), std::move(high));
}

}  // namespace

Clock::Clock(Tree subtree, int height, u64 first) : root_(std::move(subtree)), height_(height) {
  for (; root_ && first >> height_; ++height_) {
    root_ = first >> height_ & 1 ? fork_of(nullptr, root_) : fork_of(root_, nullptr);
  }
}

Clock Clock::of(u64 first, u64 count, u32 time) {
  return {leaf(time), std::countr_zero(count), first};
}

Clock Clock::of(u64 first, std::span<const u32> times) {
  return {tree_of(times), std::countr_zero(times.size()), first};
}

u32 Clock::at(u64 thread) const {
  if (thread >> height_) return 0;
  const Node* node = root_.get();
  for (int bit = height_ - 1; node && !node->is_leaf(); --bit) {
    node = (thread >> bit & 1 ? node->high : node->low).get();
  }
  return node ? node->least : 0;
}

void Clock::raise_to(int height) {
  for (; height_ < height; ++height_) root_ = fork_of(root_, nullptr);
}

void Clock::join(const Clock& other) {
  if (!other.root_ || is_shared_with(other)) return;
  Clock raised = other;
  raised.raise_to(height_);
  raise_to(raised.height_);
  root_ = later_of(raised.root_, root_);
}

}  // namespace cudrive::sim::checks
