#include "core/work/graph.hpp"

#include <condition_variable>
#include <list>

#include "core/memory/array_cache.hpp"
#include "core/streams/producers.hpp"
#include "core/work/recording.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

struct Captures {
  std::mutex mutex;
  int pauses = 0;
  std::condition_variable unpaused;
  std::vector<std::shared_ptr<Recording>> recordings;
  std::list<Ownership> postponed;
};

std::optional<cuuint64_t> capture_id(const Stream& stream) {
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  driver::call(cu::streamGetCaptureInfo, stream.handle(), &status, &id, nullptr, nullptr, nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? std::optional(id) : std::nullopt;
}

}  // namespace

Graph::Pause::Pause(Ownership* to_release) {
  Captures& captures = process::leaked<Captures>();
  const std::lock_guard lock(captures.mutex);
  is_held_ = captures_ == 0;
  if (is_held_) {
    ++captures.pauses;
  } else if (to_release) {
    captures.postponed.push_back(std::move(*to_release));
  }
}

Graph::Pause::~Pause() {
  if (!is_held_) return;
  Captures& captures = process::leaked<Captures>();
  const std::lock_guard lock(captures.mutex);
  if (--captures.pauses == 0) captures.unpaused.notify_all();
}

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
  recording_ = std::make_shared<Recording>();
  enlist();
  // Relaxed, so that the block can allocate memory and load kernels, as arrays do on first use.
  const CUresult status =
      driver::attempt(cu::streamBeginCapture, handle, CU_STREAM_CAPTURE_MODE_RELAXED);
  if (status != CUDA_SUCCESS) {
    delist();
    driver::throw_failure(cu::streamBeginCapture.index, status);
  }
  state_ = State::capturing;
  recording_->id = capture_id(*stream_).value_or(0);
}

void Graph::enlist() {
  Captures& captures = process::leaked<Captures>();
  const process::Unlocked unlocked;
  std::unique_lock lock(captures.mutex);
  captures.recordings.push_back(recording_);
  ++captures_;
  captures.unpaused.wait(lock, [&captures] { return captures.pauses == 0; });
}

void Graph::delist() {
  Captures& captures = process::leaked<Captures>();
  std::unique_lock lock(captures.mutex);
  std::erase(captures.recordings, recording_);
  if (--captures_ > 0) return;
  std::list<Ownership> doomed = std::exchange(captures.postponed, {});
  lock.unlock();
  while (!doomed.empty()) doomed.pop_front();
}

CUresult Graph::stop_capturing(CUgraph& captured) {
  if (state_.exchange(State::failed) != State::capturing) return CUDA_ERROR_ILLEGAL_STATE;
  CUresult status = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  try {
    const Context::Use use(stream_->context(), "The stream");
    status = driver::attempt(cu::streamEndCapture, stream_->handle(), &captured);
  } catch (const Error&) {
    // After a detach or a fork there is no capture in the driver, but the list still has this one.
  }
  delist();
  return status;
}

void Graph::free_postponed_memory() {
  Captures& captures = process::leaked<Captures>();
  std::list<Ownership> doomed;
  {
    const std::lock_guard lock(captures.mutex);
    for (auto next = captures.postponed.begin(); next != captures.postponed.end();) {
      const auto entry = next++;
      if (entry->spares_captures()) doomed.splice(doomed.end(), captures.postponed, entry);
    }
  }
  for (Ownership& ownership : doomed) ownership.release_now();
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

std::shared_ptr<Recording> Graph::recording_of(const Stream* stream) {
  if (!any_capturing() || id_of(stream) == default_stream_id) return nullptr;
  const std::optional<cuuint64_t> id = capture_id(*stream);
  Captures& captures = process::leaked<Captures>();
  const std::lock_guard lock(captures.mutex);
  for (const auto& recording : captures.recordings) {
    if (id == recording->id.load()) return recording;
  }
  return nullptr;
}

void Graph::keep(std::shared_ptr<const void> used, const Stream* stream) {
  if (const auto recording = recording_of(stream)) recording->keep(std::move(used));
}

}  // namespace cudrive::core
