// Streams and events.
#pragma once

#include <optional>

#include "core/context_stack.hpp"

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

  void synchronize() const;
  bool is_done() const;
  void wait_for(const Event& event) const;

 private:
  std::shared_ptr<Context> context_;
  CUstream handle_ = nullptr;
  std::optional<Ownership> ownership_;
};

// A null Stream stands for the default stream.
inline CUstream handle_of(const Stream* stream) { return stream ? stream->handle() : nullptr; }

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
