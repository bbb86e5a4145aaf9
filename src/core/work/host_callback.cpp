#include "core/work/host_callback.hpp"

#include <deque>
#include <utility>

#include "core/work/graph.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

struct Callback {
  std::function<void(bool)> function;
  bool replayed;
};

struct Dropped {
  std::mutex mutex;
  std::deque<Ownership> ownerships;
};

void CUDA_CB run_callback(void* data) {
  auto* const callback = static_cast<Callback*>(data);
  ++process::host_callbacks;
  process::runs_host_callback() = true;
  callback->function(callback->replayed);
  if (!callback->replayed) delete callback;
  process::runs_host_callback() = false;
  --process::host_callbacks;
}

}  // namespace

void add_callback(const Stream& stream, std::function<void(bool)> function) {
  const Context::Use use(stream.context(), "The stream");
  stream.context().runs_kernels = true;  // So that the process waits for the callback at exit.
  const bool replayed = stream.is_capturing();
  auto callback = std::make_unique<Callback>(Callback{std::move(function), replayed});
  driver::call(cu::launchHostFunc, handle_of(&stream), run_callback, callback.get());
  Callback* const queued = callback.release();
  // Another library's graph does not say when it ends, so its callback is kept for good.
  if (!replayed || !Graph::recording_of(&stream)) return;
  // A replay may still be running when its graph is dropped.
  const auto release = [held = std::shared_ptr<Callback>(queued)] {
    driver::clean_up(cu::ctxSynchronize);
  };
  Graph::keep(std::make_shared<Ownership>(stream.context().shared_from_this(),
                                          Resource{"host callback", release}),
              &stream);
}

bool release_after_callback(Ownership& ownership) {
  if (!process::in_host_callback()) return false;
  Dropped& dropped = process::leaked<Dropped>();
  const std::lock_guard lock(dropped.mutex);
  dropped.ownerships.push_back(std::move(ownership));
  return true;
}

void release_dropped_by_callbacks() {
  if (process::forked || process::in_host_callback()) return;
  Dropped& dropped = process::leaked<Dropped>();
  std::unique_lock lock(dropped.mutex);
  std::deque<Ownership> doomed = std::exchange(dropped.ownerships, {});
  lock.unlock();
  while (!doomed.empty()) doomed.pop_front();
}

}  // namespace cudrive::core
