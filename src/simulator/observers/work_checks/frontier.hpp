// The order of work on streams. Work runs as it is submitted, so this is all that says what a GPU
// could have run at the same time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace cudrive::sim::checks {

// A stream, or a branch of a graph: work that runs in order, numbered from 1.
struct Timeline {
  std::string name;
  std::uint64_t submitted = 0;
  std::uint64_t awaited = 0;  // The host has waited for this much, so all later work follows it.
};

struct Moment {
  std::shared_ptr<Timeline> timeline;
  std::uint64_t number = 0;

  bool is_awaited() const { return number <= timeline->awaited; }
};

// The work that must finish before something can start.
class Frontier {
 public:
  bool includes(const Moment& moment) const {
    const auto found = latest_.find(moment.timeline);
    return moment.is_awaited() || (found != latest_.end() && moment.number <= found->second);
  }

  void join(const Frontier& other) {
    for (const auto& [timeline, number] : other.latest_) {
      std::uint64_t& own = latest_[timeline];
      own = std::max(own, number);
    }
    std::erase_if(latest_, [](const auto& entry) { return entry.second <= entry.first->awaited; });
  }

  // Adds the timeline's next piece of work.
  Moment advance(const std::shared_ptr<Timeline>& timeline) {
    return {timeline, latest_[timeline] = ++timeline->submitted};
  }

  bool is_awaited() const {
    return std::ranges::all_of(
        latest_, [](const auto& entry) { return entry.second <= entry.first->awaited; });
  }

  void mark_awaited() const {
    for (const auto& [timeline, number] : latest_)
      timeline->awaited = std::max(timeline->awaited, number);
  }

 private:
  std::map<std::shared_ptr<Timeline>, std::uint64_t> latest_;
};

}  // namespace cudrive::sim::checks
