#include "core/work/graph.hpp"

#include "core/memory/array_cache.hpp"
#include "core/streams/producers.hpp"
#include "core/work/recording.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {

Graph::~Graph() { abandon_capture(); }

void Graph::begin_capture() {
  const Context::Use use(stream_->context(), "The stream");
  State expected = State::fresh;
  if (!state_.compare_exchange_strong(expected, State::failed)) {
    throw Error(ErrorKind::logic, "A graph is captured once. Call stream.capture() again.");
  }
  ArrayCache::expect_capture(stream_->context());
  const CUstream handle = stream_->handle();
  Timeline::mark_all(stream_->context());
  count_capture();
  // Relaxed, so that the block can allocate memory and load kernels, as arrays do on first use.
  const CUresult status =
      driver::attempt(cu::streamBeginCapture, handle, CU_STREAM_CAPTURE_MODE_RELAXED);
  if (status != CUDA_SUCCESS) {
    uncount_capture();
    driver::throw_failure(cu::streamBeginCapture.index, status);
  }
  state_ = State::capturing;
  recording_ = Recording::start(*stream_);
}

CUresult Graph::stop_capturing(CUgraph& captured) {
  if (state_.exchange(State::failed) != State::capturing) return CUDA_ERROR_ILLEGAL_STATE;
  CUresult status = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  try {
    const Context::Use use(stream_->context(), "The stream");
    status = driver::attempt(cu::streamEndCapture, stream_->handle(), &captured);
  } catch (const Error&) {
    // After a detach or a fork there is no capture in the driver, but this one is still counted.
  }
  uncount_capture();
  return status;
}

void Graph::end_capture() {
  CUgraph captured = nullptr;
  CUresult status = stop_capturing(captured);
  const Context::Use use(stream_->context(), "The stream");
  if (status != CUDA_SUCCESS) driver::throw_failure(cu::streamEndCapture.index, status);
  status = driver::attempt(cu::graphInstantiateWithFlags, &executable_, captured, 0);
  driver::clean_up(cu::graphDestroy, captured);
  if (status != CUDA_SUCCESS) driver::throw_failure(cu::graphInstantiateWithFlags.index, status);
  const auto release = [handle = executable_] { driver::clean_up(cu::graphExecDestroy, handle); };
  ownership_.emplace(stream_->context().shared_from_this(), Resource{"graph", release});
  state_ = State::ready;
}

void Graph::abandon_capture() {
  if (state_ != State::capturing) return;
  CUgraph captured = nullptr;
  if (stop_capturing(captured) == CUDA_SUCCESS) driver::clean_up(cu::graphDestroy, captured);
  recording_.reset();
}

void Graph::launch(const Stream* stream) const {
  if (state_ != State::ready) {
    throw Error(
        ErrorKind::logic,
        "The graph cannot be launched: its `with` block has not ended, or ended in an error.");
  }
  const Context::Use use(stream_->context(), "The graph");
  Producers producers;
  for (const auto& entry : recording_->producers()) {
    if (const auto producer = entry.second()) producers.follow(*producer, stream);
  }
  in_order(
      stream_->context(), stream, [this](Work& work) { recording_->describe(work); },
      [&] { driver::call(cu::graphLaunch, executable_, handle_of(stream)); });
}

}  // namespace cudrive::core
