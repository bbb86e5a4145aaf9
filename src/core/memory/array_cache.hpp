// The default allocator of GPU arrays: one for each context.
//
// Unfinished work may still use a block that has been dropped. The block is given out again
//   - at once, for work on the same stream, if only that stream can have used it (turns.hpp);
//   - otherwise, when all the work that the context had then has finished (fences.hpp).
// Until then the cache allocates more. It waits only when it holds back too much.
//
// The driver's own pools cannot do this job: they must be told the stream that used a block last,
// and that may be another library's.
#pragma once

#include <list>
#include <unordered_map>

#include "core/memory/memory.hpp"
#include "core/streams/fences.hpp"

namespace cudrive::core {

class ArrayCache : public BlockSink {
 public:
  explicit ArrayCache(const Context& context);

  // For memory that any stream may use first. Both give null for a size of zero.
  static std::shared_ptr<Memory> allocate(std::size_t size);
  // For memory whose first use is queued on `stream`.
  static std::shared_ptr<Memory> allocate_for(std::size_t size, const Stream* stream);
  static std::size_t idle_bytes(Context& context);
  // Gives every idle block back to the driver.
  static void empty(Context& context);

  // Call this before another library is handed `memory`, which it may use on streams of its own.
  static void expect_borrower(const std::shared_ptr<Memory>& memory);
  // Whether only the default stream can reach `memory`, and whatever changes that will first wait
  // for the work that is now on that stream.
  static bool waits_before_sharing(const Memory& memory);
  // Call this before a capture begins, since no fence can be recorded until it ends.
  static void expect_capture(Context& context);

 private:
  struct Idle {
    Block block;
    StreamId stream;  // The only one that may still be using it, if that is known.
    std::uint64_t dropped;
  };
  // The idle blocks of one size, oldest first.
  using Bin = std::list<Idle>;
  struct Amount {
    std::size_t blocks = 0;
    std::size_t bytes = 0;

    bool reaches(const Amount& limit) const {
      return blocks >= limit.blocks || bytes >= limit.bytes;
    }
  };

  static std::shared_ptr<ArrayCache> of(Context& context);
  // `stream` is the one whose order the memory may rely on, and `in_use` the caller's, if known.
  static std::shared_ptr<Memory> obtain(std::size_t size, StreamId stream, const Stream* in_use);
  std::optional<Block> reuse(Context& context, std::size_t size, StreamId stream,
                             const Stream* in_use);
  // Whether it has blocks, and unfinished work may be using every one.
  bool is_held_back(const Bin& bin) const;
  bool is_overdue(const Bin& bin) const;
  Block take(Bin& bin, Bin::iterator idle);
  void fence_off(const Context& context);
  void make_room(Context& context, std::size_t size);
  void take_back(Block block, const Memory& memory) override;

  const bool enabled_;
  // A wait is better than another allocation once this much of one size is held back.
  const Amount most_held_back_;
  Fences fences_;

  // Never held across a driver call.
  std::mutex mutex_;
  std::unordered_map<std::size_t, Bin> bins_;
  std::size_t idle_bytes_ = 0;
  // The moments of the fences are counts of dropped blocks.
  std::uint64_t drops_ = 0;
  std::uint64_t fenced_drops_ = 0;
  Amount unfenced_;
};

}  // namespace cudrive::core
