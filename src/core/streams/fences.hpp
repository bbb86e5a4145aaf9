// Marks in the work of all of a context's streams, other libraries' included.
#pragma once

#include <deque>

#include "core/streams/stream.hpp"

namespace cudrive::core {

// The user numbers moments in rising order, and learns up to which one all work has finished.
// Call everything but passed() with the context current.
class Fences {
 public:
  // False before CUDA 12.5. Then record() does nothing, and wait_for() synchronises the context.
  static bool can_record();

  // All work that was queued before this moment has finished.
  std::uint64_t passed() const { return passed_; }
  // Waits for nothing. Returns false if it could not record one now, as during a capture.
  bool record(const Context& context, std::uint64_t now);
  // Brings passed() up to date.
  void poll();
  // Waits until `moment` has passed, unless only spoiling a capture could achieve that.
  void wait_for(const Context& context, std::uint64_t moment, std::uint64_t now);

 private:
  struct Fence {
    std::shared_ptr<Event> event;
    std::uint64_t moment;
  };

  void pass(std::uint64_t moment);

  std::atomic<std::uint64_t> passed_{0};
  // Held across driver calls, so only taken outside the interpreter's lock.
  std::mutex mutex_;
  std::deque<Fence> pending_;
  std::vector<std::shared_ptr<Event>> spare_;
};

}  // namespace cudrive::core
