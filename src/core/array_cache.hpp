// The default allocator of GPU arrays: one for each context.
//
// While a context has only its default stream, all work is in order, so a freed block is ready for
// its next user at once. With more streams, unfinished work on any of them may still touch it. It
// then waits until the cache synchronises the context, which it does once for many blocks; plain
// cuMemFree does so for each.
#pragma once

#include "core/pool.hpp"

namespace cudrive::core {

class ArrayCache : public BlockSink {
 public:
  // Null for a size of zero.
  static std::shared_ptr<Memory> allocate(std::size_t size);
  // Gives every idle block back to the driver.
  static void empty(Context& context);
  // Call this before the current context gets work on a stream other than the default one.
  static void expect_streams(const Current& context);

 private:
  static std::shared_ptr<ArrayCache> of(Context& context);
  std::optional<Block> reuse(std::size_t size);
  void make_room(Context& context, std::size_t size);
  void take_back(Block block) override;

  std::mutex mutex_;
  Shelf ready_;
  Shelf waiting_;
};

}  // namespace cudrive::core
