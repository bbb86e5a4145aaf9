// PyCUDA's memory pools: a freed block is held, and is given out again at once.
#pragma once

#include <optional>
#include <unordered_map>

#include "core/memory/memory.hpp"

namespace cudrive::core {

class Pool : public BlockSink, public std::enable_shared_from_this<Pool> {
 public:
  struct Statistics {
    std::size_t active_blocks = 0;
    std::size_t active_bytes = 0;
    std::size_t held_blocks = 0;
    std::size_t managed_bytes = 0;
  };

  // Sizes in one bin differ by a sixteenth at most, and get blocks of alloc_size(bin).
  static std::size_t bin_number(std::size_t size);
  static std::size_t alloc_size(std::size_t bin);

  Pool(MemoryKind kind, unsigned flags) : kind_(kind), flags_(flags) {}

  std::shared_ptr<Memory> allocate(std::size_t size);
  void free_held();
  // The same, for every pool that has served `context`.
  static void free_all_held(Context& context);
  void stop_holding();
  Statistics statistics() const;

 private:
  class Tenants;
  // Idle blocks, by size. Of equal ones, the newest is last.
  using Shelf = std::multimap<std::size_t, Block>;

  std::optional<Block> take_held(Context& context, std::size_t size);
  void take_back(Block block, const Memory& memory) override;
  void forget(const Context* context);

  const MemoryKind kind_;
  const unsigned flags_;
  mutable std::mutex mutex_;
  bool holding_ = true;
  // Blocks serve only the context that they came from, and are held only while it has an entry.
  std::map<const Context*, Shelf> held_;
  // The size asked for and the size given, by address.
  std::unordered_map<CUdeviceptr, std::pair<std::size_t, std::size_t>> active_;
};

}  // namespace cudrive::core
