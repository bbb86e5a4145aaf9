// What is known of one stream's progress, and the events by which other streams wait for it.
//
// Work is numbered by stretch: an unbroken run of work on one stream, with no event or host wait
// inside it. The numbers rise through the whole process. A mark is an event at the end of a
// stretch. Most are recorded only when another stream needs one, so a program that keeps to one
// stream records none.
#pragma once

#include <deque>
#include <optional>

#include "core/contexts/context.hpp"

namespace cudrive::core {

using Stretch = std::uint64_t;
// Stands for all the work that a default stream was given before `orders_streams` was set.
inline constexpr Stretch first_stretch = 1;

// Set for good by the process's second stream. Until then all work is in order, and none is noted.
inline constinit std::atomic<bool> orders_streams{false};

// Guards every Timeline and every History. It is never held across a driver call, so nothing that
// owns a resource may be dropped under it.
[[nodiscard]] std::unique_lock<std::mutex> lock_order();

class Timeline;

// The work of one stream, up to the end of a stretch.
struct Moment {
  std::shared_ptr<Timeline> timeline;
  Stretch stretch = 0;
};

class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  enum class Kind {
    default_stream,
    blocking,
    non_blocking,
    // Its owner may destroy it at any time, so each piece of work is marked at once.
    foreign,
    // One branch of a graph that is being captured.
    captured,
  };

  // With `ownership`, the driver's stream lasts as long as any memory remembers it.
  Timeline(Context& context, CUstream handle, Kind kind, std::optional<Ownership> ownership = {});

  // For a new stream of cudrive's own.
  static std::shared_ptr<Timeline> create(CUstream handle, unsigned flags, Ownership ownership);
  // Null unless `handle` is a stream that cudrive created.
  static std::shared_ptr<Timeline> find(const Context& context, CUstream handle);
  static std::shared_ptr<Timeline> of_foreign(Context& context, CUstream handle);
  // Call this before a capture begins: no mark can be recorded on a stream that takes part in it.
  static void mark_all(Context& context);
  // close(), for every stream.
  static Stretch close_all();

  Kind kind() const { return kind_; }
  // Zero unless this stream was the last to be given work, and its stretch is still going.
  Stretch open_stretch() const { return open_.load(std::memory_order_acquire); }

  // These need the lock.

  // The stretch for work that is noted now. `left` gets the stream that had work last, if another.
  Stretch open(std::shared_ptr<Timeline>& left);
  // Returns a number that covers all the work noted so far, and none that is noted later.
  Stretch close();
  bool has_finished(Stretch stretch) const;
  // Whether work that is queued here now is sure to come after that work.
  bool follows(const Timeline& other, Stretch stretch) const;
  void note_followed(const Timeline& other, Stretch stretch);
  void note_finished(Stretch stretch);
  // For a default stream: all the streams of its context have finished.
  void note_context_finished(Stretch stretch);

  // These call the driver.

  void wait_for(const Moment& earlier);
  // A mark that is recorded late covers later work too, for which the waiter has no need. So a
  // stream that others have waited for lately gets one whenever work moves to another stream.
  void mark_if_wanted();
  // For a foreign stream, before and after each piece of work.
  void resume();
  void mark();
  // Finds out, without waiting, whether all its work has finished.
  void poll();
  // A default stream's marks would keep its context alive.
  void drop_marks();

 private:
  struct Mark {
    CUevent event;
    std::shared_ptr<Ownership> ownership;
    Stretch stretch;
  };

  bool is_behind() const;
  bool is_in_a_capture() const;
  void mark_if_behind();
  const Mark& record_mark();

  const std::weak_ptr<Context> context_;
  const CUstream handle_;
  const Kind kind_;
  const std::uint64_t id_;
  // Null in the default stream's own timeline.
  const std::shared_ptr<Timeline> default_stream_;
  const std::optional<Ownership> ownership_;

  std::atomic<Stretch> open_{0};
  Stretch noted_ = 0;
  Stretch marked_ = 0;
  Stretch finished_ = 0;
  Stretch context_finished_ = 0;
  // How far it has waited for other timelines, by their ids. The latest is last.
  std::vector<std::pair<std::uint64_t, Stretch>> followed_;
  std::atomic<int> marks_wanted_{0};

  // Held across driver calls, so only taken outside the interpreter's lock.
  std::mutex marks_mutex_;
  std::deque<Mark> marks_;  // Oldest first.
};

}  // namespace cudrive::core
