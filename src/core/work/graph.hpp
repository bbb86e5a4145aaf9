// A stream's work, captured once and replayed.
#pragma once

#include <atomic>

#include "core/streams/stream.hpp"

namespace cudrive::core {

class Recording;

class Graph {
 public:
  // For a call that would spoil a capture, in any thread. While this lives, none begins. It is
  // false if one is under way; `to_release` is then taken, and dropped when no capture is left.
  class Pause {
   public:
    explicit Pause(Ownership* to_release = nullptr);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    explicit operator bool() const { return is_held_; }

   private:
    bool is_held_;
  };

  explicit Graph(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  ~Graph();

  void begin_capture();
  void end_capture();
  // Ends the capture after an error, and keeps nothing.
  void abandon_capture();
  void launch(const Stream* stream) const;

  static bool any_capturing() { return captures_.load(std::memory_order_relaxed) > 0; }
  // Null unless the work of `stream` is going into a Graph.
  static std::shared_ptr<Recording> recording_of(const Stream* stream);
  // That graph, if there is one, keeps `used` alive.
  static void keep(std::shared_ptr<const void> used, const Stream* stream);
  // For a shortage, which cannot wait for the captures to end.
  static void free_postponed_memory();

 private:
  enum class State { fresh, capturing, ready, failed };

  void enlist();
  void delist();
  CUresult stop_capturing(CUgraph& captured);

  static inline constinit std::atomic<int> captures_{0};
  const std::shared_ptr<Stream> stream_;
  std::atomic<State> state_{State::fresh};
  std::shared_ptr<Recording> recording_;
  CUgraphExec executable_ = nullptr;
  std::optional<Ownership> ownership_;
};

}  // namespace cudrive::core
