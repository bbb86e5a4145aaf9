#include "core/contexts/postponed.hpp"

#include <condition_variable>
#include <list>
#include <utility>

#include "driver/process.hpp"

namespace cudrive::core {
namespace {

struct Postponed {
  std::mutex mutex;
  int holds = 0;
  std::condition_variable unheld;
  std::list<Ownership> ownerships;
};

Postponed& postponed() { return process::leaked<Postponed>(); }

}  // namespace

void count_capture() {
  const process::Unlocked unlocked;
  std::unique_lock lock(postponed().mutex);
  ++open_captures;
  postponed().unheld.wait(lock, [] { return postponed().holds == 0; });
}

void uncount_capture() {
  if (--open_captures == 0) release_postponed();
}

NoCapture::NoCapture(Ownership* dropped) {
  const std::lock_guard lock(postponed().mutex);
  is_held_ = open_captures == 0 && !process::in_host_callback();
  if (is_held_) {
    ++postponed().holds;
  } else if (dropped) {
    postponed().ownerships.push_back(std::move(*dropped));
  }
}

NoCapture::~NoCapture() {
  if (!is_held_) return;
  const std::lock_guard lock(postponed().mutex);
  if (--postponed().holds == 0) postponed().unheld.notify_all();
}

void release_postponed() {
  if (process::forked) return;
  std::unique_lock lock(postponed().mutex);
  std::list<Ownership> doomed = std::exchange(postponed().ownerships, {});
  lock.unlock();
  // One that still cannot be released puts itself back.
  while (!doomed.empty()) doomed.pop_front();
}

void free_postponed_memory() {
  std::list<Ownership> doomed;
  {
    const std::lock_guard lock(postponed().mutex);
    std::list<Ownership>& all = postponed().ownerships;
    for (auto next = all.begin(); next != all.end();) {
      const auto entry = next++;
      if (entry->spares_captures()) doomed.splice(doomed.end(), all, entry);
    }
  }
  for (Ownership& ownership : doomed) ownership.release_now();
}

}  // namespace cudrive::core
