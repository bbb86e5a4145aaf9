#include "core/contexts/timeline.hpp"

#include <algorithm>
#include <thread>

#include "core/contexts/context_stack.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

// Forgetting an older mark or wait costs a longer or a repeated wait, and never a missing one.
constexpr std::size_t most_marks = 16;
constexpr std::size_t most_followed = 64;
// How many marks a stream gets ahead of need, after another has waited for it.
constexpr int marks_after_a_wait = 64;

struct Order {
  std::mutex mutex;
  Stretch last_stretch = first_stretch;
  std::weak_ptr<Timeline> last_given_work;
  std::map<std::pair<std::uint64_t, CUstream>, std::weak_ptr<Timeline>> own;
  // CU_STREAM_PER_THREAD is another stream in each thread.
  std::map<std::tuple<std::uint64_t, CUstream, std::thread::id>, std::weak_ptr<Timeline>> foreign;
};

Order& order() { return process::leaked<Order>(); }

template <class Map>
void enter(Map& timelines, typename Map::key_type key, const std::shared_ptr<Timeline>& timeline) {
  std::erase_if(timelines, [](const auto& entry) { return entry.second.expired(); });
  timelines[key] = timeline;
}

std::uint64_t new_timeline_id() {
  static constinit std::atomic<std::uint64_t> last{0};
  return ++last;
}

// Makes a timeline's context current, unless it has ended and taken its work with it.
class Visit {
 public:
  explicit Visit(const std::weak_ptr<Context>& context) : context_(context.lock()) {
    if (context_ && !context_->dead()) pushed_.emplace(*context_, "The stream");
  }
  explicit operator bool() const { return pushed_.has_value(); }

 private:
  const std::shared_ptr<Context> context_;
  std::optional<Pushed> pushed_;
};

}  // namespace

std::unique_lock<std::mutex> lock_order() {
  // In a forked child, the lock may belong to a thread that does not exist.
  if (process::forked) driver::refuse_call(driver::entry_infos[cu::streamWaitEvent.index]);
  return std::unique_lock(order().mutex);
}

Timeline::Timeline(Context& context, CUstream handle, Kind kind, std::optional<Ownership> ownership)
    : context_(context.weak_from_this()),
      handle_(handle),
      kind_(kind),
      id_(new_timeline_id()),
      default_stream_(context.default_timeline),
      ownership_(std::move(ownership)) {
  if (kind != Kind::default_stream) return;
  noted_ = first_stretch;
  if (orders_streams) finished_ = first_stretch;
}

std::shared_ptr<Timeline> Timeline::create(CUstream handle, unsigned flags, Ownership ownership) {
  Context& context = *ownership.context();
  const Kind kind = (flags & CU_STREAM_NON_BLOCKING) ? Kind::non_blocking : Kind::blocking;
  auto timeline = std::make_shared<Timeline>(context, handle, kind, std::move(ownership));
  const auto lock = lock_order();
  enter(order().own, {context.id(), handle}, timeline);
  return timeline;
}

std::shared_ptr<Timeline> Timeline::find(const Context& context, CUstream handle) {
  const auto lock = lock_order();
  const auto found = order().own.find({context.id(), handle});
  return found == order().own.end() ? nullptr : found->second.lock();
}

std::shared_ptr<Timeline> Timeline::of_foreign(Context& context, CUstream handle) {
  const std::tuple key{
      context.id(), handle,
      handle == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id{}};
  const auto lock = lock_order();
  std::shared_ptr<Timeline> timeline = order().foreign[key].lock();
  if (timeline) return timeline;
  timeline = std::make_shared<Timeline>(context, handle, Kind::foreign);
  enter(order().foreign, key, timeline);
  return timeline;
}

void Timeline::mark_all(Context& context) {
  std::vector<std::shared_ptr<Timeline>> timelines{context.default_timeline};
  {
    const auto lock = lock_order();
    for (const auto& [key, timeline] : order().own) {
      if (key.first == context.id()) timelines.push_back(timeline.lock());
    }
  }
  for (const auto& timeline : timelines) {
    if (timeline) timeline->mark_if_behind();
  }
}

Stretch Timeline::close_all() {
  std::shared_ptr<Timeline> last;  // Dropped after the lock.
  const auto lock = lock_order();
  last = order().last_given_work.lock();
  return last ? last->close() : ++order().last_stretch;
}

Stretch Timeline::open(std::shared_ptr<Timeline>& left) {
  if (const Stretch stretch = open_stretch()) return stretch;
  left = order().last_given_work.lock();
  if (left) left->open_ = 0;
  if (left.get() == this) left.reset();
  order().last_given_work = weak_from_this();
  if (kind_ == Kind::foreign) return marked_;
  open_ = noted_ = ++order().last_stretch;
  return noted_;
}

Stretch Timeline::close() {
  open_ = 0;
  return ++order().last_stretch;
}

bool Timeline::has_finished(Stretch stretch) const {
  if (kind_ == Kind::captured) return false;
  const Timeline& whole = default_stream_ ? *default_stream_ : *this;
  return stretch <= std::max(finished_, whole.context_finished_);
}

bool Timeline::follows(const Timeline& other, Stretch stretch) const {
  // The driver keeps a blocking stream in order with the default one.
  const auto blocks_on = [](const Timeline& stream, const Timeline& default_stream) {
    return stream.kind_ == Kind::blocking && stream.default_stream_.get() == &default_stream;
  };
  return &other == this || other.has_finished(stretch) || blocks_on(*this, other) ||
         blocks_on(other, *this) || std::ranges::any_of(followed_, [&](const auto& entry) {
           return entry.first == other.id_ && entry.second >= stretch;
         });
}

void Timeline::note_followed(const Timeline& other, Stretch stretch) {
  if (follows(other, stretch)) return;
  std::erase_if(followed_, [&other](const auto& entry) { return entry.first == other.id_; });
  if (followed_.size() == most_followed) followed_.erase(followed_.begin());
  followed_.emplace_back(other.id_, stretch);
}

void Timeline::note_finished(Stretch stretch) { finished_ = std::max(finished_, stretch); }

void Timeline::note_context_finished(Stretch stretch) {
  context_finished_ = std::max(context_finished_, stretch);
}

void Timeline::wait_for(const Moment& earlier) {
  Timeline& other = *earlier.timeline;
  const process::Unlocked unlocked;
  const Visit there(other.context_);
  if (!there) {
    const auto lock = lock_order();
    return other.note_finished(earlier.stretch);
  }
  const std::lock_guard marks_lock(other.marks_mutex_);
  const auto found = std::ranges::find_if(
      other.marks_, [&earlier](const Mark& each) { return each.stretch >= earlier.stretch; });
  if (found == other.marks_.end() && other.is_in_a_capture()) {
    throw Error(ErrorKind::logic,
                "This work must wait for another stream that has used the array, but that stream "
                "is now part of a capture. Synchronise it before the capture begins.");
  }
  const Mark& awaited = found == other.marks_.end() ? other.record_mark() : *found;
  const Visit here(context_);
  driver::call(cu::streamWaitEvent, handle_, awaited.event, 0);
  other.marks_wanted_ = marks_after_a_wait;
  const auto lock = lock_order();
  note_followed(other, awaited.stretch);
}

void Timeline::mark_if_wanted() {
  if (kind_ == Kind::foreign || kind_ == Kind::captured) return;
  // A late mark on the default stream would come after the work of every blocking stream.
  if (kind_ != Kind::default_stream) {
    if (marks_wanted_ <= 0) return;
    --marks_wanted_;
  }
  mark_if_behind();
}

// The owner may have destroyed the stream, and a new one may have its handle. Waiting for the last
// mark keeps all the work on this timeline in order even then.
void Timeline::resume() {
  const process::Unlocked unlocked;
  const std::lock_guard marks_lock(marks_mutex_);
  if (!marks_.empty()) driver::call(cu::streamWaitEvent, handle_, marks_.back().event, 0);
}

void Timeline::mark() {
  const process::Unlocked unlocked;
  const std::lock_guard marks_lock(marks_mutex_);
  record_mark();
}

void Timeline::poll() {
  const process::Unlocked unlocked;
  const Visit visit(context_);
  if (!visit || kind_ == Kind::captured) return;
  mark_if_behind();
  const std::lock_guard marks_lock(marks_mutex_);
  if (marks_.empty() || driver::attempt(cu::eventQuery, marks_.back().event) != CUDA_SUCCESS)
    return;
  const auto lock = lock_order();
  note_finished(marks_.back().stretch);
}

void Timeline::drop_marks() {
  const process::Unlocked unlocked;
  std::deque<Mark> doomed;  // Freed after the lock is dropped.
  const std::lock_guard marks_lock(marks_mutex_);
  doomed.swap(marks_);
}

bool Timeline::is_behind() const {
  const auto lock = lock_order();
  return noted_ > marked_ && !has_finished(noted_);
}

// The default stream counts too, while a blocking stream is being captured.
bool Timeline::is_in_a_capture() const {
  if (kind_ == Kind::captured) return false;
  CUstreamCaptureStatus capture{};
  const CUresult status = driver::attempt(cu::streamIsCapturing, handle_, &capture);
  return status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Timeline::mark_if_behind() {
  if (!is_behind()) return;
  const process::Unlocked unlocked;
  const Visit visit(context_);
  // A capture begins only after mark_all(), which waits here for another thread's mark.
  const std::lock_guard marks_lock(marks_mutex_);
  if (!is_behind()) return;
  // After a fault every call fails. That is for a call in the faulty context to report.
  CUstreamCaptureStatus capture{};
  if (!visit || driver::attempt(cu::streamIsCapturing, handle_, &capture) != CUDA_SUCCESS) return;
  if (capture == CU_STREAM_CAPTURE_STATUS_NONE) record_mark();
}

const Timeline::Mark& Timeline::record_mark() {
  Mark next{};
  if (marks_.size() == most_marks) {
    next = std::move(marks_.front());
    marks_.pop_front();
  } else {
    const Current context("cuEventCreate");
    next.event = driver::query(cu::eventCreate, CU_EVENT_DISABLE_TIMING);
    const auto release = [event = next.event] { driver::clean_up(cu::eventDestroy, event); };
    next.ownership = std::make_shared<Ownership>(context.shared(), Resource{"event", release});
  }
  auto lock = lock_order();
  next.stretch = close();
  lock.unlock();
  // A copy may be queued on a foreign stream of another context, which takes no event from this
  // one.
  if (driver::attempt(cu::eventRecord, next.event, handle_) != CUDA_SUCCESS) {
    driver::call(cu::streamSynchronize, handle_);
  }
  marks_.push_back(std::move(next));
  lock.lock();
  marked_ = marks_.back().stretch;
  return marks_.back();
}

}  // namespace cudrive::core
