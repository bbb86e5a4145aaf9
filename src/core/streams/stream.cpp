#include "core/streams/stream.hpp"

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

template <class Entry, class Handle>
bool has_finished(Entry entry, Handle handle) {
  const CUresult status = driver::attempt(entry, handle);
  if (status == CUDA_ERROR_NOT_READY) return false;
  if (status != CUDA_SUCCESS) driver::throw_failure(entry.index, status);
  return true;
}

// What the host or an event learns about a stream saves later waits. Another library's stream is
// left out, as its handle may come to mean another stream.
std::shared_ptr<Timeline> known_timeline(const Stream* stream) {
  if (!orders_streams) return nullptr;
  if (id_of(stream) != default_stream_id) return stream->own_timeline();
  const std::shared_ptr<Context> context = current_context();
  return context ? context->default_timeline : nullptr;
}

// All the work that has been noted for `timeline`, which may be null.
Moment end_of(std::shared_ptr<Timeline> timeline) {
  if (!timeline) return {};
  const auto lock = lock_order();
  const Stretch stretch = timeline->close();
  return {std::move(timeline), stretch};
}

void note_finished(const Moment& moment) {
  if (!moment.timeline) return;
  const auto lock = lock_order();
  moment.timeline->note_finished(moment.stretch);
}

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

bool is_capturing(CUstream stream) {
  if (is_legacy_default(stream)) return false;
  CUstreamCaptureStatus status{};
  driver::call(cu::streamIsCapturing, stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void expect_streams(const Current& context) {
  context->uses_streams = true;
  if (!context->relied_on_default_stream) return;
  driver::call(cu::streamSynchronize, nullptr);
  context->relied_on_default_stream = false;
}

Stream::Stream(unsigned flags, int priority) {
  const Current context("cuStreamCreate");
  expect_streams(context);
  context_ = context.shared();
  handle_ = priority == 0 ? driver::query(cu::streamCreate, flags)
                          : driver::query(cu::streamCreateWithPriority, flags, priority);
  const auto release = [handle = handle_] { driver::clean_up(cu::streamDestroy, handle); };
  timeline_ = Timeline::create(handle_, flags, {context_, Resource{"stream", release}});
  orders_streams = true;
  context_->default_timeline->mark_if_wanted();
}

Stream::Stream(CUstream foreign)
    : handle_(foreign), id_(is_legacy_default(foreign) ? default_stream_id : unknown_stream_id) {
  const Current context("cuStreamQuery");
  context_ = context.shared();
  if (is_legacy_default(foreign)) return;
  expect_streams(context);
  timeline_ = Timeline::find(*context_, foreign);
  orders_streams = true;
}

void Stream::synchronize() const {
  const Context::Use use(*context_, "The stream");
  const Moment end = end_of(known_timeline(this));
  driver::call(cu::streamSynchronize, handle_);
  note_finished(end);
}

bool Stream::is_done() const {
  const Context::Use use(*context_, "The stream");
  const Moment end = end_of(known_timeline(this));
  if (!has_finished(cu::streamQuery, handle_)) return false;
  note_finished(end);
  return true;
}

void Stream::wait_for(const Event& event) const {
  const Context::Use use(*context_, "The stream");
  const Moment awaited = event.moment();
  driver::call(cu::streamWaitEvent, handle_, event.handle(), 0);
  const std::shared_ptr<Timeline> timeline = known_timeline(this);
  if (!awaited.timeline || !timeline || is_capturing()) return;
  const auto lock = lock_order();
  timeline->note_followed(*awaited.timeline, awaited.stretch);
}

int Stream::priority() const {
  const Context::Use use(*context_, "The stream");
  int priority = 0;
  driver::call(cu::streamGetPriority, handle_, &priority);
  return priority;
}

bool Stream::is_capturing() const {
  const Context::Use use(*context_, "The stream");
  return core::is_capturing(handle_);
}

void synchronize_default_stream(const Current& context) {
  const Moment end = end_of(orders_streams ? context->default_timeline : nullptr);
  driver::call(cu::streamSynchronize, nullptr);
  note_finished(end);
}

void synchronize_context(const Current& context) {
  const Stretch end = orders_streams ? Timeline::close_all() : 0;
  driver::call(cu::ctxSynchronize);
  const auto lock = lock_order();
  context->default_timeline->note_context_finished(end);
}

void enter_stream_scope(const Stream& inner, const Stream* outer) {
  const Context::Use use(inner.context(), "The stream");
  if (const std::string cause = explain_wrong_context(inner.context(), "The stream");
      !cause.empty()) {
    throw Error(ErrorKind::logic, cause);
  }
  if (needs_event_between(inner, outer)) wait_for_stream(handle_of(outer), &inner);
}

void leave_stream_scope(const Stream& inner, const Stream* outer) {
  if (process::forked || !needs_event_between(inner, outer)) return;
  const Pushed pushed(inner.context());
  wait_for_stream(inner.handle(), outer);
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
  const bool is_captured = any_capturing() && stream && stream->is_capturing();
  const Moment end = is_captured ? Moment{} : end_of(known_timeline(stream));
  const CUresult status = driver::attempt(cu::eventRecord, handle_, handle_of(stream));
  if (status == CUDA_SUCCESS) {
    const auto lock = lock_order();
    recorded_on_ = end.timeline;
    recorded_after_ = end.stretch;
    return;
  }
  std::string cause = explain_wrong_context(context(), "The event");
  if (cause.empty() && stream) cause = explain_wrong_context(stream->context(), "The stream");
  throw Error("cuEventRecord", status, cause);
}

void Event::synchronize() const {
  const Context::Use use(context(), "The event");
  const Moment awaited = moment();
  driver::call(cu::eventSynchronize, handle_);
  note_finished(awaited);
}

bool Event::is_done() const {
  const Context::Use use(context(), "The event");
  const Moment awaited = moment();
  if (!has_finished(cu::eventQuery, handle_)) return false;
  note_finished(awaited);
  return true;
}

Moment Event::moment() const {
  const auto lock = lock_order();
  return {recorded_on_.lock(), recorded_after_};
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
