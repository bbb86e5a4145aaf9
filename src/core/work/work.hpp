// Puts a launch, a copy or a graph in order with what other streams do to the same memory.
#pragma once

#include "core/memory/memory.hpp"
#include "core/streams/stream.hpp"

namespace cudrive::core {

class Recording;

// Some memory that a piece of work uses.
struct Touch {
  std::shared_ptr<Memory> memory;  // Null if cudrive did not allocate it.
  Span span;
  Access access;
  Stamp* stamp = nullptr;
};

// One piece of work, from just before it is queued until just after. Use it by in_order().
class Work {
 public:
  Work(Context& context, const Stream* stream);

  // If so, that memory need not be added.
  bool has_noted(const Stamp& stamp, Access access) const { return stamp.has(stretch_, access); }
  void add(Touch touch);
  // All of the allocation that holds `address`. Returns false if cudrive did not allocate it.
  bool add_allocation_at(CUdeviceptr address, Access access);

  // Makes the stream wait for the work that this conflicts with.
  void before_queueing() {
    if (!touches_.empty()) wait_and_note();
  }
  // False if the work must be noted again, because another thread ended its stretch meanwhile: the
  // mark of that stretch may lie before the work.
  bool after_queueing();
  // Notes work that has been queued.
  void note();

 private:
  void wait_and_note();
  History& history_of(const Touch& touch) const;
  std::vector<Moment> find_conflicts() const;
  void note(std::unique_lock<std::mutex> lock, bool may_stamp);

  Context& context_;
  const Stream* const stream_;
  // Null in another library's capture, whose launches cudrive never sees.
  Timeline* timeline_ = nullptr;
  std::shared_ptr<Timeline> held_timeline_;
  std::shared_ptr<Recording> recording_;
  std::shared_ptr<History> foreign_history_;
  Stretch stretch_ = 0;
  std::vector<Touch> touches_;
};

// `describe(work)` adds the memory that `queue()` is to use on `stream`.
template <class Describe, class Queue>
void in_order(Context& context, const Stream* stream, Describe describe, Queue queue) {
  if (orders_streams.load(std::memory_order_relaxed)) {
    Work work(context, stream);
    describe(work);
    work.before_queueing();
    queue();
    if (work.after_queueing()) return;
  } else {
    queue();
    if (!orders_streams) return;
  }
  Work late(context, stream);
  describe(late);
  late.note();
}

}  // namespace cudrive::core
