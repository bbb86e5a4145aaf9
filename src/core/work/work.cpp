#include "core/work/work.hpp"

#include "core/work/recording.hpp"

namespace cudrive::core {

Work::Work(Context& context, const Stream* stream) : context_(context), stream_(stream) {
  if (!stream || stream->id() == default_stream_id) {
    timeline_ = context.default_timeline.get();
  } else if (stream->own_timeline() && !any_capturing()) {
    timeline_ = stream->own_timeline().get();
  } else {
    recording_ = Recording::of(stream);
    if (recording_) {
      held_timeline_ = recording_->timeline_of(*stream);
    } else if (!stream->is_capturing()) {
      held_timeline_ = stream->timeline();
    }
    timeline_ = held_timeline_.get();
  }
  if (timeline_) stretch_ = timeline_->open_stretch();
}

void Work::add(Touch touch) {
  if (!timeline_ || touch.span.start >= touch.span.end) return;
  if (recording_) {
    recording_->add(touch);
  } else if (!touch.memory && !foreign_history_) {
    foreign_history_ = context_.attached<History>(Context::Attachment::foreign_history,
                                                  [] { return std::make_shared<History>(); });
  }
  touches_.push_back(std::move(touch));
}

bool Work::add_allocation_at(CUdeviceptr address, Access access) {
  std::shared_ptr<Memory> memory = Memory::containing(address);
  if (!memory) return false;
  const Span span{memory->address(), memory->address() + memory->size()};
  add({std::move(memory), span, access});
  return true;
}

History& Work::history_of(const Touch& touch) const {
  if (recording_) return recording_->history;
  return touch.memory ? touch.memory->history() : *foreign_history_;
}

std::vector<Moment> Work::find_conflicts() const {
  std::vector<Moment> awaited;
  for (const Touch& touch : touches_) {
    history_of(touch).find_conflicts(*timeline_, touch.span, touch.access, awaited);
    // Nothing was noted while there was one stream, so any array may have been written on it.
    const bool is_array =
        touch.access.worker == Worker::arrays || (touch.memory && touch.memory->is_cached());
    const auto& first = (touch.memory ? *touch.memory->context() : context_).default_timeline;
    if (is_array && !recording_ && !timeline_->follows(*first, first_stretch)) {
      add_awaited(awaited, *timeline_, {first, first_stretch});
    }
  }
  return awaited;
}

void Work::wait_and_note() {
  const bool is_foreign = timeline_->kind() == Timeline::Kind::foreign;
  if (is_foreign) timeline_->resume();
  std::vector<Moment> awaited;
  std::vector<Moment> newly_awaited;
  auto lock = lock_order();
  awaited = find_conflicts();
  if (!awaited.empty()) {
    lock.unlock();
    if (!recording_ && stream_ && stream_->is_capturing()) {
      timeline_ = nullptr;
      return;
    }
    for (const Moment& moment : awaited) timeline_->wait_for(moment);
    lock.lock();
    // Another thread may have noted work meanwhile. This work is concurrent with it, but the next
    // piece must wait for it, and so must not be let through by a stamp.
    newly_awaited = find_conflicts();
  }
  if (!is_foreign) note(std::move(lock), newly_awaited.empty());
}

bool Work::after_queueing() {
  if (!timeline_) return true;
  if (timeline_->kind() != Timeline::Kind::foreign) return timeline_->open_stretch() == stretch_;
  note();
  return true;
}

void Work::note() {
  if (touches_.empty()) return;
  if (timeline_->kind() == Timeline::Kind::foreign) timeline_->mark();
  note(lock_order(), false);
}

void Work::note(std::unique_lock<std::mutex> lock, bool may_stamp) {
  History::Chores chores;
  std::shared_ptr<Timeline> left;
  const Stretch stretch = timeline_->open(left);
  for (const Touch& touch : touches_) {
    history_of(touch).add({timeline_->shared_from_this(), stretch}, touch.span, touch.access,
                          chores);
    if (may_stamp && touch.stamp) touch.stamp->add(stretch, touch.access);
  }
  lock.unlock();
  // Memory that a stamp let through is noted only in the stretch that was open at the start, so
  // after_queueing() must compare with that one.
  if (stretch_ == 0) stretch_ = stretch;
  if (left) left->mark_if_wanted();
  for (const auto& timeline : chores.to_poll) timeline->poll();
}

}  // namespace cudrive::core
