#include "core/work/recording.hpp"

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

// By the driver's number for each capture, which it never reuses.
struct Recordings {
  std::mutex mutex;
  std::map<cuuint64_t, std::weak_ptr<Recording>> by_id;
};

std::optional<cuuint64_t> capture_id(const Stream& stream) {
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  driver::call(cu::streamGetCaptureInfo, stream.handle(), &status, &id, nullptr, nullptr, nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? std::optional(id) : std::nullopt;
}

}  // namespace

std::shared_ptr<Recording> Recording::start(const Stream& stream) {
  auto recording = std::make_shared<Recording>();
  const std::optional<cuuint64_t> id = capture_id(stream);
  Recordings& all = process::leaked<Recordings>();
  const std::lock_guard lock(all.mutex);
  std::erase_if(all.by_id, [](const auto& entry) { return entry.second.expired(); });
  if (id) all.by_id[*id] = recording;
  return recording;
}

std::shared_ptr<Recording> Recording::of(const Stream* stream) {
  if (!any_capturing() || id_of(stream) == default_stream_id) return nullptr;
  const std::optional<cuuint64_t> id = capture_id(*stream);
  Recordings& all = process::leaked<Recordings>();
  const std::lock_guard lock(all.mutex);
  const auto found = id ? all.by_id.find(*id) : all.by_id.end();
  return found == all.by_id.end() ? nullptr : found->second.lock();
}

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
