// Which bits of a piece of memory have never been written. At first, none has.
#pragma once

#include <memory>
#include <vector>

#include "simulator/numeric/types.hpp"

namespace cudrive::sim::checks {

class UnwrittenBits {
 public:
  using u8 = engine::u8;
  using u64 = engine::u64;

  explicit UnwrittenBits(u64 size) : size_(size), unwritten_(size) {}

  bool is_all_written() const { return unwritten_ == 0; }
  u8 at(u64 offset) const {
    if (offset / kPage >= pages_.size()) return 0xff;
    const Page& page = pages_[offset / kPage];
    return page.bits ? page.bits[offset % kPage] : page.written ? 0 : 0xff;
  }

  // How many bytes of the range have no unwritten bit.
  u64 count_written(u64 offset, u64 bytes) const;

  void set(u64 offset, u64 bytes, u8 bits);
  void copy(u64 to, const UnwrittenBits& source, u64 from, u64 bytes);

  // Whether an unwritten byte lies in one of several short gaps between written ones, as padding
  // does in an array of structs or of rows.
  bool is_in_regular_gap(u64 offset) const;

 private:
  static constexpr u64 kPage = 4096;

  // Only a page that is partly written needs its bits.
  struct Page {
    std::unique_ptr<u8[]> bits;
    u64 written = 0;
  };

  u64 size_;
  u64 unwritten_;  // Bytes with any such bit.
  std::vector<Page> pages_;
};

}  // namespace cudrive::sim::checks
