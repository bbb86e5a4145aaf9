// Resources that were dropped when the driver could not be asked to release them.
//
// Releasing one may synchronise, or queue work on a stream, and either would make a graph capture
// fail, in any thread. A host callback may not call the driver at all.
#pragma once

#include "core/contexts/context.hpp"

namespace cudrive::core {

// How many of cudrive's captures are open, in the whole process.
inline constinit std::atomic<int> open_captures{0};
inline bool any_capturing() { return open_captures.load(std::memory_order_relaxed) > 0; }
// Count a capture from just before it begins. The first waits until no NoCapture is held.
void count_capture();
void uncount_capture();

// For a call that would make a capture fail. It is false if one is open. Otherwise none begins
// while it lives.
class NoCapture {
 public:
  // If this is false, or is made in a host callback, it postpones the release of `dropped`.
  explicit NoCapture(Ownership* dropped = nullptr);
  ~NoCapture();
  NoCapture(const NoCapture&) = delete;
  NoCapture& operator=(const NoCapture&) = delete;
  explicit operator bool() const { return is_held_; }

 private:
  bool is_held_;
};

// Releases whatever can be released by now.
void release_postponed();
// For a shortage, which cannot wait for the captures to end.
void free_postponed_memory();

}  // namespace cudrive::core
