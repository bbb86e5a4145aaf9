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

}  // namespace

Stream::Stream(unsigned flags) {
  const Current context("cuStreamCreate");
  ArrayCache::expect_streams(context);
  context_ = context.shared();
  handle_ = driver::query(cu::streamCreate, flags);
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
