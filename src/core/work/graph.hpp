// A stream's work, captured once and replayed.
#pragma once

#include <atomic>

#include "core/streams/stream.hpp"

namespace cudrive::core {

class Recording;

class Graph {
 public:
  explicit Graph(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  ~Graph();

  void begin_capture();
  void end_capture();
  // Ends the capture after an error, and keeps nothing.
  void abandon_capture();
  void launch(const Stream* stream) const;

 private:
  enum class State { fresh, capturing, ready, failed };

  CUresult stop_capturing(CUgraph& captured);

  const std::shared_ptr<Stream> stream_;
  std::atomic<State> state_{State::fresh};
  std::shared_ptr<Recording> recording_;
  CUgraphExec executable_ = nullptr;
  std::optional<Ownership> ownership_;
};

}  // namespace cudrive::core
