// All that the work of one capture uses. It is gathered then, and ordered at each launch.
#pragma once

#include <set>

#include "core/work/work.hpp"

namespace cudrive::core {

class Recording {
 public:
  // For a capture that has just begun on `stream`.
  static std::shared_ptr<Recording> start(const Stream& stream);
  // Null unless the work of `stream` is going into a Graph.
  static std::shared_ptr<Recording> of(const Stream* stream);

  // While the capture lasts, any thread may call these.
  void keep(std::shared_ptr<const void> used);
  void add(const Touch& touch);
  // For another library's array. It is asked at each launch, as the stream that it names now may
  // be gone by then.
  using FindProducer = std::function<std::optional<CUstream>()>;
  void add_producer(const void* array, FindProducer find);
  // Events can fork a capture to other streams, and each of those is a branch of the graph.
  std::shared_ptr<Timeline> timeline_of(const Stream& stream);

  // Once it has ended.
  void describe(Work& launch);
  const std::map<const void*, FindProducer>& producers() const { return producers_; }

  // Orders the branches. One serves for all memory.
  History history;

 private:
  std::mutex mutex_;
  std::set<std::shared_ptr<const void>> kept_;
  std::map<std::pair<Span, Access>, std::shared_ptr<Memory>> touches_;
  std::map<const void*, FindProducer> producers_;
  std::map<CUstream, std::shared_ptr<Timeline>> branches_;
  Stamp stamp_;
};

// The graph that is capturing `stream`, if there is one, keeps `used` alive.
inline void keep_for_replay(std::shared_ptr<const void> used, const Stream* stream) {
  if (const auto recording = Recording::of(stream)) recording->keep(std::move(used));
}

}  // namespace cudrive::core
