// The work that may still be using some memory, on any streams.
#pragma once

#include <compare>

#include "core/contexts/timeline.hpp"

namespace cudrive::core {

// The addresses from `start` up to `end`. With a `period`, as for some columns of a matrix, only
// the first `run` bytes of each period.
struct Span {
  CUdeviceptr start = 0;
  CUdeviceptr end = 0;
  std::size_t period = 0;
  std::size_t run = 0;

  bool overlaps(const Span& other) const;
  bool covers(const Span& other) const;
  auto operator<=>(const Span&) const = default;
};

// Array operations are ordered with all other work. A program's own launches and copies are not
// ordered with each other: they may share memory on purpose, and even wait for one another.
enum class Worker { program, arrays };

struct Access {
  bool writes = false;
  Worker worker = Worker::program;

  bool conflicts_with(Access other) const {
    return (writes || other.writes) && (worker == Worker::arrays || other.worker == Worker::arrays);
  }
  // Whether all that conflicts with `other` conflicts with this too.
  constexpr bool includes(Access other) const { return (bits() & other.bits()) == other.bits(); }
  constexpr unsigned bits() const {
    return (writes ? 1u : 0u) | (worker == Worker::arrays ? 2u : 0u);
  }
  auto operator<=>(const Access&) const = default;
};

// Use it under lock_order().
class History {
 public:
  // What the caller must see to once it has dropped the lock.
  struct Chores {
    std::vector<std::shared_ptr<Timeline>> to_drop;
    std::vector<std::shared_ptr<Timeline>> to_poll;
  };

  // Adds to `awaited` what `timeline` must wait for before such work.
  void find_conflicts(const Timeline& timeline, const Span& span, Access access,
                      std::vector<Moment>& awaited) const;
  void add(Moment moment, const Span& span, Access access, Chores& chores);
  // For memory that changes hands: all work of the next owner's then waits for the last one's.
  void pass_on();

 private:
  struct Use {
    Moment moment;
    Span span;
    Access access;
  };

  static constexpr std::size_t least_limit = 64;

  void merge_older_half(Chores& chores);

  std::vector<Use> uses_;  // Oldest first.
  std::size_t limit_ = least_limit;
};

// Adds `moment` unless `timeline` follows it already. Each stream gets one entry, its latest.
void add_awaited(std::vector<Moment>& awaited, const Timeline& timeline, const Moment& moment);

// Kept beside an address, this says which accesses its history has for the open stretch. More work
// of those kinds in that stretch has nothing to wait for and nothing to note, so it takes no lock.
class Stamp {
 public:
  bool has(Stretch stretch, Access access) const {
    const std::uint64_t value = value_.load(std::memory_order_relaxed);
    return (value >> accesses) == stretch && ((value >> access.bits()) & 1) != 0;
  }
  // Needs the lock.
  void add(Stretch stretch, Access access);

 private:
  static constexpr unsigned accesses = 4;

  // The stretch, above a bit for each kind of access.
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace cudrive::core
