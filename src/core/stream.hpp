// Streams and events.
#pragma once

#include <optional>

#include "core/context_stack.hpp"
#include "core/turns.hpp"

namespace cudrive::core {

class Event;

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  // A lower priority runs sooner. The driver brings it into the device's range.
  explicit Stream(unsigned flags, int priority = 0);
  // Another library's stream, which is not owned.
  explicit Stream(CUstream foreign);

  // Throws if its context was detached.
  CUstream handle() const {
    context_->check_alive("The stream");
    return handle_;
  }
  Context& context() const { return *context_; }
  StreamId id() const { return id_; }

  void synchronize() const;
  bool is_done() const;
  void wait_for(const Event& event) const;
  int priority() const;
  bool is_capturing() const;

 private:
  std::shared_ptr<Context> context_;
  CUstream handle_ = nullptr;
  const StreamId id_ = new_stream_id();
  std::optional<Ownership> ownership_;
};

// A null Stream stands for the default stream.
inline StreamId id_of(const Stream* stream) { return stream ? stream->id() : default_stream_id; }

// All that queues work gets its handle here, so that the array cache knows of it.
inline CUstream handle_of(const Stream* stream) {
  take_turn(id_of(stream));
  return stream ? stream->handle() : nullptr;
}

// Orders later work on `stream` after the work now on another library's stream.
void wait_for_stream(CUstream producer, const Stream* stream);

// Makes a stream this thread's current one: the stream of the work that names none.
//
// Work inside the scope follows the earlier work of the enclosing stream, and that stream's later
// work follows it, just as if there were no scope.
class StreamScope {
 public:
  static void enter(std::shared_ptr<const Stream> stream);
  static void leave(const Stream& stream);
  // Null outside every scope.
  static const Stream* current() {
    return open_.load(std::memory_order_relaxed) > 0 ? innermost() : nullptr;
  }

 private:
  static const Stream* innermost();

  // In all threads. A program with no scope never pays to find its thread's own.
  static inline constinit std::atomic<int> open_{0};
};

inline const Stream* current_stream() { return StreamScope::current(); }

// For the driver's calls that take no stream: keeps `call` in order with the current one.
template <class Call>
void in_current_order(Call call) {
  const Stream* const stream = current_stream();
  if (stream) wait_for_stream(stream->handle(), nullptr);
  call();
  if (stream) wait_for_stream(nullptr, stream);
}

class Event {
 public:
  explicit Event(unsigned flags);
  explicit Event(const CUipcEventHandle& shared);

  CUevent handle() const;
  void record(const Stream* stream) const;
  void synchronize() const;
  bool is_done() const;
  float milliseconds_since(const Event& start) const;
  CUipcEventHandle ipc_handle() const;

 private:
  void own(const Current& context, CUevent handle);
  Context& context() const { return *ownership_->context(); }

  CUevent handle_ = nullptr;
  std::optional<Ownership> ownership_;
};

}  // namespace cudrive::core
