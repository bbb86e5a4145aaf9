#include "core/stream.hpp"

#include "core/array_cache.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

bool is_legacy_default(CUstream stream) { return !stream || stream == CU_STREAM_LEGACY; }

template <class Entry, class Handle>
bool has_finished(Entry entry, Handle handle) {
  const CUresult status = driver::attempt(entry, handle);
  if (status == CUDA_ERROR_NOT_READY) return false;
  if (status != CUDA_SUCCESS) driver::throw_failure(entry.index, status);
  return true;
}

struct OpenScope {
  std::shared_ptr<const Stream> stream;
  OpenScope* outer;
};

// A plain pointer: a thread-local destructor must not call the driver.
constinit thread_local OpenScope* innermost_scope = nullptr;

unsigned flags_of(const Stream& stream) {
  unsigned flags = 0;
  driver::call(cu::streamGetFlags, stream.handle(), &flags);
  return flags;
}

bool keeps_order_with_default(const Stream& stream) {
  return is_legacy_default(stream.handle()) || (flags_of(stream) & CU_STREAM_NON_BLOCKING) == 0;
}

// Whether an event must order the two streams at the edge of a scope. A null `outer` is the
// default.
bool needs_event_between(const Stream& inner, const Stream* outer) {
  Context& context = inner.context();
  if (context.dead() || (outer && &outer->context() != &context)) return false;
  // Captured work does not run now. An event from an outer capture brings `inner` into it.
  if (inner.is_capturing()) return outer && outer->is_capturing();
  return outer || !keeps_order_with_default(inner);
}

}  // namespace

Stream::Stream(unsigned flags, int priority) {
  const Current context("cuStreamCreate");
  ArrayCache::expect_streams(context);
  context_ = context.shared();
  handle_ = priority == 0 ? driver::query(cu::streamCreate, flags)
                          : driver::query(cu::streamCreateWithPriority, flags, priority);
  const auto release = [handle = handle_] { driver::clean_up(cu::streamDestroy, handle); };
  ownership_.emplace(context_, Resource{"stream", release});
}

Stream::Stream(CUstream foreign)
    : handle_(foreign), id_(is_legacy_default(foreign) ? default_stream_id : unknown_stream_id) {
  const Current context("cuStreamQuery");
  if (!is_legacy_default(foreign)) ArrayCache::expect_streams(context);
  context_ = context.shared();
}

void Stream::synchronize() const {
  const Context::Use use(*context_, "The stream");
  driver::call(cu::streamSynchronize, handle_);
}

bool Stream::is_done() const {
  const Context::Use use(*context_, "The stream");
  return has_finished(cu::streamQuery, handle_);
}

void Stream::wait_for(const Event& event) const {
  const Context::Use use(*context_, "The stream");
  driver::call(cu::streamWaitEvent, handle_, event.handle(), 0);
}

int Stream::priority() const {
  const Context::Use use(*context_, "The stream");
  int priority = 0;
  driver::call(cu::streamGetPriority, handle_, &priority);
  return priority;
}

bool Stream::is_capturing() const {
  if (is_legacy_default(handle_)) return false;
  const Context::Use use(*context_, "The stream");
  CUstreamCaptureStatus status{};
  driver::call(cu::streamIsCapturing, handle_, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

const Stream* StreamScope::innermost() {
  return innermost_scope ? innermost_scope->stream.get() : nullptr;
}

void StreamScope::enter(std::shared_ptr<const Stream> stream) {
  const Context::Use use(stream->context(), "The stream");
  if (const std::string cause = explain_wrong_context(stream->context(), "The stream");
      !cause.empty()) {
    throw Error(ErrorKind::logic, cause);
  }
  if (needs_event_between(*stream, current())) wait_for_stream(handle_of(current()), stream.get());
  innermost_scope = new OpenScope{std::move(stream), innermost_scope};
  ++open_;
}

void StreamScope::leave(const Stream& stream) {
  // Generators and coroutines may leave their scopes in any order.
  OpenScope** link = &innermost_scope;
  while (*link && (*link)->stream.get() != &stream) link = &(*link)->outer;
  if (!*link) {
    throw Error(ErrorKind::logic, "A stream's `with` block must end in the thread that began it.");
  }
  const std::unique_ptr<OpenScope> left(*link);
  *link = left->outer;
  --open_;
  const Stream* const outer = left->outer ? left->outer->stream.get() : nullptr;
  if (process::forked || !needs_event_between(stream, outer)) return;
  const Pushed pushed(stream.context());
  wait_for_stream(stream.handle(), outer);
}

void wait_for_stream(CUstream producer, const Stream* stream) {
  const CUstream consumer = handle_of(stream);
  if (producer == consumer || (is_legacy_default(producer) && is_legacy_default(consumer))) return;
  const Event event(CU_EVENT_DISABLE_TIMING);
  driver::call(cu::eventRecord, event.handle(), producer);
  driver::call(cu::streamWaitEvent, consumer, event.handle(), 0);
}

Event::Event(unsigned flags) {
  const Current context("cuEventCreate");
  own(context, driver::query(cu::eventCreate, flags));
}

Event::Event(const CUipcEventHandle& shared) {
  const Current context("cuIpcOpenEventHandle");
  own(context, driver::query(cu::ipcOpenEventHandle, shared));
}

void Event::own(const Current& context, CUevent handle) {
  handle_ = handle;
  const auto release = [handle] { driver::clean_up(cu::eventDestroy, handle); };
  ownership_.emplace(context.shared(), Resource{"event", release});
}

CUevent Event::handle() const {
  context().check_alive("The event");
  return handle_;
}

void Event::record(const Stream* stream) const {
  const Context::Use use(context(), "The event");
  const CUresult status = driver::attempt(cu::eventRecord, handle_, handle_of(stream));
  if (status == CUDA_SUCCESS) return;
  std::string cause = explain_wrong_context(context(), "The event");
  if (cause.empty() && stream) cause = explain_wrong_context(stream->context(), "The stream");
  throw Error("cuEventRecord", status, cause);
}

void Event::synchronize() const {
  const Context::Use use(context(), "The event");
  driver::call(cu::eventSynchronize, handle_);
}

bool Event::is_done() const {
  const Context::Use use(context(), "The event");
  return has_finished(cu::eventQuery, handle_);
}

float Event::milliseconds_since(const Event& start) const {
  const Context::Use use(context(), "The event");
  float elapsed = 0;
  const CUresult status = driver::attempt(cu::eventElapsedTime, &elapsed, start.handle(), handle_);
  if (status == CUDA_SUCCESS) return elapsed;
  throw Error("cuEventElapsedTime", status,
              "Both events must be recorded, finished (call synchronize()), of one context, and "
              "made without DISABLE_TIMING.");
}

CUipcEventHandle Event::ipc_handle() const {
  const Context::Use use(context(), "The event");
  CUipcEventHandle shared{};
  const CUresult status = driver::attempt(cu::ipcGetEventHandle, &shared, handle_);
  if (status == CUDA_SUCCESS) return shared;
  throw Error("cuIpcGetEventHandle", status,
              "A shared event needs the flags INTERPROCESS and DISABLE_TIMING.");
}

}  // namespace cudrive::core
