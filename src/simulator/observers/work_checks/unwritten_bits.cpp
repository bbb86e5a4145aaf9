#include "simulator/observers/work_checks/unwritten_bits.hpp"

#include <algorithm>

namespace cudrive::sim::checks {

using engine::u64;
using engine::u8;

u64 UnwrittenBits::count_written(u64 offset, u64 bytes) const {
  u64 count = 0;
  for (u64 part = 0; bytes && offset / kPage < pages_.size(); offset += part, bytes -= part) {
    part = std::min(bytes, kPage - offset % kPage);
    const Page& page = pages_[offset / kPage];
    if (page.bits) {
      const u8* first = &page.bits[offset % kPage];
      count += static_cast<u64>(std::count(first, first + part, u8{0}));
    } else if (page.written) {
      count += part;
    }
  }
  return count;
}

void UnwrittenBits::set(u64 offset, u64 bytes, u8 bits) {
  for (u64 part = 0; bytes; offset += part, bytes -= part) {
    part = std::min(bytes, kPage - offset % kPage);
    if (offset / kPage >= pages_.size()) pages_.resize(offset / kPage + 1);
    Page& page = pages_[offset / kPage];
    const u8 uniform = page.written ? 0 : 0xff;
    if (!page.bits && bits == uniform) continue;
    const u64 capacity = std::min(kPage, size_ - offset / kPage * kPage);
    const u64 before = count_written(offset, part), after = bits ? 0 : part;
    page.written += after - before;
    unwritten_ -= after - before;
    if (page.written == capacity || (part == capacity && bits == 0xff)) {
      page.bits.reset();
      continue;
    }
    if (!page.bits) {
      page.bits = std::make_unique<u8[]>(capacity);
      std::fill_n(page.bits.get(), capacity, uniform);
    }
    std::fill_n(&page.bits[offset % kPage], part, bits);
  }
}

void UnwrittenBits::copy(u64 to, const UnwrittenBits& source, u64 from, u64 bytes) {
  if (source.count_written(from, bytes) == bytes) return set(to, bytes, 0);
  // The ranges may overlap, so all is read before any is set.
  std::vector<std::pair<u64, u8>> runs;
  for (u64 i = 0, step = 0; i < bytes; i += step) {
    const u64 page = (from + i) / kPage;
    const bool is_mixed = page < source.pages_.size() && source.pages_[page].bits;
    step = is_mixed ? 1 : std::min(bytes - i, kPage - (from + i) % kPage);
    if (runs.empty() || runs.back().second != source.at(from + i))
      runs.push_back({0, source.at(from + i)});
    runs.back().first += step;
  }
  for (const auto& [length, bits] : runs) {
    set(to, length, bits);
    to += length;
  }
}

bool UnwrittenBits::is_in_regular_gap(u64 offset) const {
  constexpr u64 kLongestGap = 512;  // A pitch is a multiple of this.
  constexpr u64 kLongestRow = 1 << 20;
  u64 start = offset, end = offset;
  while (start > 0 && offset - start < kLongestGap && at(start - 1)) --start;
  while (end < size_ && end - start < kLongestGap && at(end)) ++end;
  if (start == 0 || end - start >= kLongestGap) return false;
  const u64 after = std::min(kLongestRow, size_ - end), before = std::min(kLongestRow, start);
  // Nearby bytes usually give the answer, and are much cheaper to count.
  for (const u64 reach : {u64{64}, kPage, kLongestRow}) {
    const u64 ahead = std::min(reach, after), behind = std::min(reach, before);
    if (count_written(end, ahead) < ahead) return true;
    if (count_written(start - behind, behind) < behind && (behind < start || !at(0))) return true;
  }
  return false;
}

}  // namespace cudrive::sim::checks
