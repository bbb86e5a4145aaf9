#include "core/array_cache.hpp"

#include <algorithm>
#include <bit>

#include "core/graph.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
// This much may wait before a synchronisation is better than another allocation.
constexpr std::size_t most_waiting_blocks = 256;
constexpr std::size_t most_waiting_bytes = 256 * mebibyte;
// A cache smaller than this is not worth a look at the free memory.
constexpr std::size_t small_cache = 256 * mebibyte;

// Wastes an eighth at most. On the simulator, slack would hide an access out of bounds.
std::size_t block_size_for(std::size_t size) {
  if (driver::table().simulator) return size;
  const std::size_t step = std::clamp<std::size_t>(std::bit_floor(size) / 8, 512, 2 * mebibyte);
  return std::max(size, (size + step - 1) / step * step);
}

}  // namespace

std::shared_ptr<ArrayCache> ArrayCache::of(Context& context) {
  return std::static_pointer_cast<ArrayCache>(context.attachment(Context::Attachment::array_cache));
}

std::shared_ptr<Memory> ArrayCache::allocate(std::size_t size) {
  const Current context("cuMemAlloc");
  if (size == 0) return nullptr;
  auto cache = context->attached<ArrayCache>(Context::Attachment::array_cache,
                                             [] { return std::make_shared<ArrayCache>(); });
  const std::size_t rounded = block_size_for(size);
  std::optional<Block> block = cache->reuse(rounded);
  if (!block) {
    cache->make_room(*context.shared(), rounded);
    block.emplace(allocate_device(context, rounded));
  }
  return Memory::make(MemoryKind::device, std::move(*block), size, std::move(cache));
}

std::optional<Block> ArrayCache::reuse(std::size_t size) {
  std::unique_lock lock(mutex_);
  if (auto block = ready_.take(size)) return block;
  const bool enough_waiting =
      waiting_.count() >= most_waiting_blocks || waiting_.bytes() >= most_waiting_bytes;
  if (!enough_waiting || !waiting_.has(size) || Graph::any_capturing()) return std::nullopt;

  Shelf settling;
  settling.take_all_of(waiting_);
  lock.unlock();
  driver::call(cu::ctxSynchronize);
  lock.lock();
  ready_.take_all_of(settling);
  return ready_.take(size);
}

// Other libraries in the process cannot ask for the cache back, so it yields before memory ends.
void ArrayCache::make_room(Context& context, std::size_t size) {
  std::size_t idle = 0;
  {
    const std::lock_guard lock(mutex_);
    idle = ready_.bytes() + waiting_.bytes();
  }
  if (idle < small_cache) return;
  std::size_t free = 0;
  std::size_t total = 0;
  driver::call(cu::memGetInfo, &free, &total);
  if (idle + size > free / 2) empty(context);
}

void ArrayCache::empty(Context& context) {
  const std::shared_ptr<ArrayCache> cache = of(context);
  if (!cache || Graph::any_capturing()) return;
  Shelf doomed;  // Freed after the lock is dropped.
  const std::lock_guard lock(cache->mutex_);
  doomed.take_all_of(cache->ready_);
  doomed.take_all_of(cache->waiting_);
}

void ArrayCache::expect_streams(const Current& context) {
  if (context->uses_streams.exchange(true)) return;
  // Blocks have changed hands on the strength of the default stream's order alone.
  if (of(*context.shared())) driver::call(cu::ctxSynchronize);
}

void ArrayCache::take_back(Block block) {
  const Context& context = *block.ownership.context();
  if (context.dead()) return;
  const std::lock_guard lock(mutex_);
  (context.uses_streams ? waiting_ : ready_).put(std::move(block));
}

}  // namespace cudrive::core
