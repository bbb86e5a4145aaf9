// Streams and events.
#pragma once

#include <optional>

#include "core/context_stack.hpp"
#include "core/turns.hpp"

namespace cudrive::core {

class Event;

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(unsigned flags);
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
