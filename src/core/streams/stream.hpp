// Streams and events.
#pragma once

#include <optional>

#include "core/contexts/context_stack.hpp"
#include "core/contexts/postponed.hpp"
#include "core/contexts/timeline.hpp"
#include "core/streams/turns.hpp"

namespace cudrive::core {

class Event;

inline bool is_legacy_default(CUstream stream) { return !stream || stream == CU_STREAM_LEGACY; }
bool is_capturing(CUstream stream);

// Call this before the current context gets work on a stream other than the default one.
void expect_streams(const Current& context);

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
  // Null for a default stream, and for another library's.
  const std::shared_ptr<Timeline>& own_timeline() const { return timeline_; }
  // For any stream but a default one.
  std::shared_ptr<Timeline> timeline() const {
    return timeline_ ? timeline_ : Timeline::of_foreign(*context_, handle());
  }

  void synchronize() const;
  bool is_done() const;
  void wait_for(const Event& event) const;
  int priority() const;
  bool is_capturing() const;

 private:
  std::shared_ptr<Context> context_;
  CUstream handle_ = nullptr;
  const StreamId id_ = new_stream_id();
  std::shared_ptr<Timeline> timeline_;  // It owns the handle.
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

// These wait for the current context's default stream, and for all its streams.
void synchronize_default_stream(const Current& context);
void synchronize_context(const Current& context);

// Orders the edges of a block whose work goes on `inner` in place of `outer`. That work follows the
// earlier work of `outer`, whose later work follows it, just as if there were no block.
void enter_stream_scope(const Stream& inner, const Stream* outer);
void leave_stream_scope(const Stream& inner, const Stream* outer);

// How many scopes exist in the process. A program with none never pays to look for its own.
inline constinit std::atomic<int> stream_scopes{0};
// The bindings fill this in, because a scope belongs to a task of the interpreter's.
using FindStream = const Stream* (*)();
inline constinit FindStream find_current_stream = nullptr;

// The stream of the work that names none. Null outside every scope.
inline const Stream* current_stream() {
  return stream_scopes.load(std::memory_order_relaxed) > 0 ? find_current_stream() : nullptr;
}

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
  friend class Stream;

  void own(const Current& context, CUevent handle);
  Context& context() const { return *ownership_->context(); }

  // The work that it was last recorded after, if that was on a stream that cudrive follows.
  Moment moment() const;

  CUevent handle_ = nullptr;
  mutable std::weak_ptr<Timeline> recorded_on_;
  mutable Stretch recorded_after_ = 0;
  std::optional<Ownership> ownership_;
};

}  // namespace cudrive::core
