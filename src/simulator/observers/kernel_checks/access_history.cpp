#include "simulator/observers/kernel_checks/access_history.hpp"

namespace cudrive::sim::checks {
namespace {

// The lanes of one access that fall in one page.
struct PageAccess {
  const u64* offsets;
  u64 page_offset;  // Added to a lane's offset, it gives the offset within the page.
  u64 stray_bits;   // An offset with one of these is in another page, or does not start a cell.
  u32 shift;
  Stamp first;
  u32 barrier_time;

  Stamp stamp_of(u32 thread) const {
    return {first.block, first.time, thread % kThreadAgents, first.site};
  }

  // 0 for an access that is ordered before the thread's; more for another lane, warp or block.
  u32 distance(const Stamp& earlier, u32 thread) const {
    if (earlier.block != first.block) return earlier.time ? kThreadAgents : 0;
    return earlier.time < barrier_time ? 0 : earlier.agent ^ thread;
  }
};

// These two take lanes out of `lanes` until one strays, or return false at one that may race.
bool record_reads(const PageAccess access, AccessHistory& page, Mask& lanes) {
  const Stamp* const writes = page.find(AccessHistory::plain_write);
  Stamp* const reads = page.get(AccessHistory::plain_read);
  Stamp* others = page.find(AccessHistory::other_plain_read);
  for (Mask left = lanes; left;) {
    const int lane = *Lanes{left};
    const u64 offset = access.offsets[lane] + access.page_offset, cell = offset >> access.shift;
    const u32 thread = access.first.agent + static_cast<u32>(lane);
    const bool strays = offset & access.stray_bits;
    if (strays || (writes && access.distance(writes[cell], thread))) {
      lanes = left;
      return strays;
    }
    if (const u32 distance = access.distance(reads[cell], thread)) {
      if (!others) others = page.get(AccessHistory::other_plain_read);
      if (distance >= access.distance(others[cell], thread)) others[cell] = reads[cell];
    }
    reads[cell] = access.stamp_of(thread);
    // Of a run of lanes that read one cell, only two could be kept, so the middle is passed over.
    left &= left - 1;
    if (!left || access.offsets[*Lanes{left}] != access.offsets[lane]) continue;
    if (writes && writes[cell].time >= access.barrier_time) continue;
    for (Mask next = left & (left - 1);
         next && access.offsets[*Lanes{next}] == access.offsets[lane]; next &= next - 1)
      left = next;
  }
  lanes = 0;
  return true;
}

bool record_writes(const PageAccess access, AccessHistory& page, Mask& lanes) {
  Stamp* const writes = page.get(AccessHistory::plain_write);
  Stamp* const reads = page.find(AccessHistory::plain_read);
  Stamp* const others = page.find(AccessHistory::other_plain_read);
  for (; lanes; lanes &= lanes - 1) {
    const int lane = *Lanes{lanes};
    const u64 offset = access.offsets[lane] + access.page_offset, cell = offset >> access.shift;
    const u32 thread = access.first.agent + static_cast<u32>(lane);
    if (offset & access.stray_bits) return true;
    for (const Stamp* plane : {writes, reads, others}) {
      if (plane && access.distance(plane[cell], thread)) return false;
    }
    if (reads) reads[cell].time = 0;
    if (others) others[cell].time = 0;
    writes[cell] = access.stamp_of(thread);
  }
  return true;
}

}  // namespace

Mask record_harmless(const MemoryAccess& made, Mask lanes, Pages& pages, u64 origin, Stamp first,
                     u32 barrier_time) {
  constexpr u64 kBytes = AccessHistory::kBytes;
  const auto record = made.access == Access::read ? record_reads : record_writes;
  while (lanes) {
    const u64 address = origin + made.offsets[*Lanes{lanes}];
    AccessHistory& page = pages[address / kBytes];
    page.fit(made.bytes | static_cast<u32>(address));
    if (made.bytes != 1u << page.shift() || !page.is_plain()) break;
    const PageAccess access{made.offsets.data(),
                            origin - address / kBytes * kBytes,
                            ~(kBytes - 1) | (made.bytes - 1),
                            page.shift(),
                            first,
                            barrier_time};
    if (!record(access, page, lanes)) break;
  }
  return lanes;
}

}  // namespace cudrive::sim::checks
