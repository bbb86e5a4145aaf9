// A vector clock over all the threads of a grid: for each, the time before which its accesses are
// known. Threads that it says nothing of have time 0.
//
// It is an immutable binary tree over the threads' numbers. A range with one time is one leaf,
// equal halves are one node, and clocks share what they have in common. So a clock that knows of a
// million blocks which behaved alike is small, and joining it with its predecessor is quick.
#pragma once

#include <memory>
#include <span>

#include "simulator/numeric/types.hpp"

namespace cudrive::sim::checks {

class Clock {
 public:
  struct Node;

  Clock() = default;

  // `count`, like the size of `times`, is a power of two that divides `first`.
  static Clock of(engine::u64 first, engine::u64 count, engine::u32 time);
  static Clock of(engine::u64 first, std::span<const engine::u32> times);

  engine::u32 at(engine::u64 thread) const;
  bool is_empty() const { return !root_; }
  bool is_shared_with(const Clock& other) const {
    return root_ == other.root_ && height_ == other.height_;
  }

  // Takes the later time for each thread.
  void join(const Clock& other);

 private:
  Clock(std::shared_ptr<const Node> subtree, int height, engine::u64 first);
  void raise_to(int height);

  std::shared_ptr<const Node> root_;
  int height_ = 0;
};

}  // namespace cudrive::sim::checks
