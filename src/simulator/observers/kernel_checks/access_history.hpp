// The race check's shadow of one page of memory: the latest accesses to each of its cells.
#pragma once

#include "simulator/observers/kernel_checks/happens_before.hpp"

namespace cudrive::sim::checks {

class AccessHistory {
 public:
  static constexpr u32 kBytes = 1024;

  // Many threads may read a cell at once, or update it atomically. Of those accesses it keeps the
  // latest, and in the next plane the one that is least likely to be ordered with the latest.
  enum Plane : u8 {
    plain_write,
    strong_write,
    other_strong_write,
    plain_read,
    other_plain_read,
    strong_read,
    other_strong_read,
    kPlaneCount
  };

  // Lanes that vouch for a cell's value, because they stored it too or saw it arrive in a flag.
  struct Witnesses {
    Stamp stamp;  // With the agent of their warp's first lane.
    Mask lanes;
    bool stored;
  };
  struct Agreement {
    std::vector<Witnesses> witnesses;
    bool is_incomplete = false;
  };

  // A cell is as large as every access so far allows. `bits` has those of their offsets and sizes.
  void fit(u32 bits) {
    if (bits & ((1u << shift_) - 1)) split(static_cast<u32>(std::countr_zero(bits)));
  }
  u32 shift() const { return shift_; }

  // A plane is made when it is first needed: most pages are only read, or only written.
  Stamp* find(int plane) { return planes_[plane].get(); }
  Stamp* get(int plane) {
    if (!planes_[plane]) planes_[plane] = std::make_unique<Stamp[]>(kBytes >> shift_);
    return planes_[plane].get();
  }

  // Whether only threads have used it, and only with plain loads and stores of their own values.
  bool is_plain() const {
    return !has_copies && !planes_[strong_write] && !planes_[strong_read] && agreements.empty();
  }

  bool has_copies = false;
  std::set<u32> polled;                       // The offsets that a volatile load has waited on.
  std::map<u32, Agreement> agreements;        // By cell.
  std::map<u32, std::pair<u32, Flag>> flags;  // By offset, with their size.

 private:
  void split(u32 shift) {
    const u32 extra = shift_ - shift;
    shift_ = shift;
    for (int plane = 0; plane < kPlaneCount; ++plane) {
      const std::unique_ptr<Stamp[]> coarse = std::move(planes_[plane]);
      for (u32 cell = 0; coarse && cell < kBytes >> shift; ++cell)
        get(plane)[cell] = coarse[cell >> extra];
    }
    for (const auto& [cell, agreement] : std::exchange(agreements, {})) {
      for (u32 part = 0; part < 1u << extra; ++part) agreements[cell << extra | part] = agreement;
    }
  }

  u32 shift_ = 4;
  std::array<std::unique_ptr<Stamp[]>, kPlaneCount> planes_;
};

using Pages = std::unordered_map<u64, AccessHistory>;

// Nearly every access is plain, fills one cell, and is ordered by the block's barriers alone. This
// records such lanes quickly, and returns those from the first that needs a closer look. `origin`
// is where the area starts among the pages, and `first` is the stamp of the warp's lane 0.
Mask record_harmless(const MemoryAccess& made, Mask lanes, Pages& pages, u64 origin, Stamp first,
                     u32 barrier_time);

}  // namespace cudrive::sim::checks
