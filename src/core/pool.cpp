#include "core/pool.hpp"

#include <bit>
#include <stdexcept>
#include <utility>

#include "driver/text.hpp"

namespace cudrive::core {
namespace {

constexpr unsigned bin_bits = 4;
constexpr std::size_t bins_per_doubling = std::size_t{1} << bin_bits;

}  // namespace

void Shelf::put(Block block) {
  ++count_;
  bytes_ += block.size;
  blocks_[block.size].push_back(std::move(block));
}

std::optional<Block> Shelf::take(std::size_t size) {
  const auto found = blocks_.find(size);
  if (found == blocks_.end() || found->second.empty()) return std::nullopt;
  std::optional<Block> block(std::move(found->second.back()));
  found->second.pop_back();
  --count_;
  bytes_ -= size;
  return block;
}

bool Shelf::has(std::size_t size) const {
  const auto found = blocks_.find(size);
  return found != blocks_.end() && !found->second.empty();
}

void Shelf::take_all_of(Shelf& other) {
  for (auto& [size, blocks] : other.blocks_) {
    std::vector<Block>& mine = blocks_[size];
    if (mine.empty()) mine.swap(blocks);
    for (Block& block : blocks) mine.push_back(std::move(block));
  }
  other.blocks_.clear();
  count_ += std::exchange(other.count_, 0);
  bytes_ += std::exchange(other.bytes_, 0);
}

std::size_t Pool::bin_number(std::size_t size) {
  if (size == 0) return 0;
  const auto exponent = static_cast<unsigned>(std::bit_width(size)) - 1;
  const std::size_t leading =
      exponent >= bin_bits ? size >> (exponent - bin_bits) : size << (bin_bits - exponent);
  return exponent * bins_per_doubling + leading % bins_per_doubling;
}

std::size_t Pool::alloc_size(std::size_t bin) {
  const std::size_t exponent = bin / bins_per_doubling;
  if (exponent >= 64) throw std::invalid_argument(concat("There is no bin ", bin, "."));
  const std::size_t leading = bins_per_doubling + bin % bins_per_doubling;
  if (exponent < bin_bits) return leading >> (bin_bits - exponent);
  return ((leading + 1) << (exponent - bin_bits)) - 1;
}

std::shared_ptr<Memory> Pool::allocate(std::size_t size) {
  const bool pinned = kind_ == MemoryKind::pinned;
  const Current context(pinned ? "cuMemHostAlloc" : "cuMemAlloc");
  const std::size_t rounded = alloc_size(bin_number(size));
  const auto obtain = [&]() -> Block {
    {
      const std::lock_guard lock(mutex_);
      if (auto held = held_[context.shared().get()].take(rounded)) return std::move(*held);
    }
    const GiveBack give_back = [this] { free_held(); };
    return pinned ? allocate_pinned(context, rounded, flags_, give_back)
                  : allocate_device(context, rounded, give_back);
  };
  Block block = obtain();
  {
    const std::lock_guard lock(mutex_);
    active_[block.address] = {size, rounded};
  }
  return Memory::make(kind_, std::move(block), size, shared_from_this());
}

void Pool::take_back(Block block) {
  const Context* context = block.ownership.context().get();
  const std::lock_guard lock(mutex_);
  active_.erase(block.address);
  if (holding_ && !context->dead()) held_[context].put(std::move(block));
}

void Pool::free_held() {
  decltype(held_) doomed;  // Freed after the lock is dropped.
  const std::lock_guard lock(mutex_);
  doomed.swap(held_);
}

void Pool::stop_holding() {
  {
    const std::lock_guard lock(mutex_);
    holding_ = false;
  }
  free_held();
}

Pool::Statistics Pool::statistics() const {
  const std::lock_guard lock(mutex_);
  Statistics totals{.active_blocks = active_.size()};
  for (const auto& entry : active_) {
    totals.active_bytes += entry.second.first;
    totals.managed_bytes += entry.second.second;
  }
  for (const auto& entry : held_) {
    totals.held_blocks += entry.second.count();
    totals.managed_bytes += entry.second.bytes();
  }
  return totals;
}

}  // namespace cudrive::core
