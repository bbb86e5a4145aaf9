#include "core/work/host_callback.hpp"

#include <utility>

#include "core/work/recording.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

struct Callback {
  std::function<void(bool)> function;
  bool replayed;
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
  if (!replayed || !Recording::of(&stream)) return;
  // A replay may still be running when its graph is dropped.
  const auto release = [held = std::shared_ptr<Callback>(queued)] {
    driver::clean_up(cu::ctxSynchronize);
  };
  keep_for_replay(std::make_shared<Ownership>(stream.context().shared_from_this(),
                                              Resource{"host callback", release}),
                  &stream);
}

}  // namespace cudrive::core
