// Lets Ctrl-C stop a running kernel.
#pragma once

#include <atomic>

namespace cudrive::sim {

// While it lives, Ctrl-C raises the flag and then reaches the process's own handler as usual.
// Only one may exist at a time.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  const std::atomic<bool>* flag() const;

 private:
  bool installed_ = false;
};

}  // namespace cudrive::sim
