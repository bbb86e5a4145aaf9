#include "core/streams/fences.hpp"

#include <algorithm>

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

// More would only pile up behind one long kernel.
constexpr std::size_t most_pending_fences = 64;

}  // namespace

bool Fences::can_record() { return driver::provides(cu::ctxRecordEvent); }

bool Fences::record(const Context& context, std::uint64_t now) {
  if (!can_record()) return false;
  const process::Unlocked unlocked;
  const NoCapture no_capture;
  const std::lock_guard lock(mutex_);
  if (!no_capture || pending_.size() >= most_pending_fences) return false;
  if (spare_.empty()) spare_.push_back(std::make_shared<Event>(CU_EVENT_DISABLE_TIMING));
  driver::call(cu::ctxRecordEvent, context.handle(), spare_.back()->handle());
  pending_.push_back({std::move(spare_.back()), now});
  spare_.pop_back();
  return true;
}

void Fences::poll() {
  const process::Unlocked unlocked;
  const std::lock_guard lock(mutex_);
  while (!pending_.empty() && pending_.front().event->is_done()) {
    pass(pending_.front().moment);
    spare_.push_back(std::move(pending_.front().event));
    pending_.pop_front();
  }
}

void Fences::wait_for(const Context& context, std::uint64_t moment, std::uint64_t now) {
  const process::Unlocked unlocked;
  const auto first_after_moment = [&] {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        pending_, [moment](const Fence& fence) { return fence.moment >= moment; });
    return found == pending_.end() ? nullptr : found->event;
  };
  std::shared_ptr<Event> event = first_after_moment();
  if (!event && record(context, now)) event = first_after_moment();
  if (event) {
    event->synchronize();
    return poll();
  }
  const NoCapture no_capture;
  if (!no_capture || passed_ >= moment) return;
  driver::call(cu::ctxSynchronize);
  const std::lock_guard lock(mutex_);
  pass(now);
}

void Fences::pass(std::uint64_t moment) { passed_ = std::max(passed_.load(), moment); }

}  // namespace cudrive::core
