#include "core/work/recording.hpp"

namespace cudrive::core {

void Recording::keep(std::shared_ptr<const void> used) {
  const std::lock_guard lock(mutex_);
  kept_.insert(used);
}

void Recording::add(const Touch& touch) {
  const std::lock_guard lock(mutex_);
  touches_.try_emplace({touch.span, touch.access}, touch.memory);
}

void Recording::add_producer(const void* array, FindProducer find) {
  const std::lock_guard lock(mutex_);
  producers_.try_emplace(array, std::move(find));
}

std::shared_ptr<Timeline> Recording::timeline_of(const Stream& stream) {
  const CUstream handle = stream.handle();
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Timeline>& branch = branches_[handle];
  if (!branch)
    branch = std::make_shared<Timeline>(stream.context(), handle, Timeline::Kind::captured);
  return branch;
}

void Recording::describe(Work& launch) {
  // The touches are always noted together, so one stamp stands for them all.
  if (launch.has_noted(stamp_, {})) return;
  for (const auto& [touch, memory] : touches_)
    launch.add({memory, touch.first, touch.second, &stamp_});
}

}  // namespace cudrive::core
