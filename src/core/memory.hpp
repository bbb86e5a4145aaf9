// Memory in use, which can be found again by any address inside it.
#pragma once

#include <atomic>
#include <memory>

#include "core/block.hpp"
#include "core/turns.hpp"

namespace cudrive::core {

class Memory;

// Where a block goes when its user has finished with it.
class BlockSink {
 public:
  virtual ~BlockSink() = default;
  virtual void take_back(Block block, const Memory& memory) = 0;
};

// The terms on which a pool or the cache gives out a block.
struct Loan {
  std::weak_ptr<BlockSink> lender;  // Once it has gone, the block returns to the driver.
  CUdeviceptr address;
  std::size_t size;  // May be less than the block's.
  Turn turn = {};    // The one in which it was made, if it was made for a stream.
};

enum class MemoryKind { device, managed, pinned, registered };

class Memory {
 public:
  static std::shared_ptr<Memory> make(MemoryKind kind, Block block, Loan loan);
  // For a block that returns to the driver.
  static std::shared_ptr<Memory> make(MemoryKind kind, Block block);
  // Null if cudrive did not allocate `address`.
  static std::shared_ptr<Memory> containing(CUdeviceptr address);

  Memory(MemoryKind kind, Block block, Loan loan);
  ~Memory();

  MemoryKind kind() const { return kind_; }
  CUdeviceptr address() const { return loan_.address; }
  std::size_t size() const { return loan_.size; }
  Turn turn() const { return loan_.turn; }
  const std::shared_ptr<Context>& context() const { return block_.ownership.context(); }

  // Set once work that does not pass through cudrive may use it.
  std::atomic<bool> is_exposed{false};
  // Set if it must go back to the driver, as when another context may use it: cuMemFree knows how
  // to wait for that, and the array cache does not.
  std::atomic<bool> bypasses_cache{false};

 private:
  const MemoryKind kind_;
  const Loan loan_;
  Block block_;
};

// Whether `data` is ordinary host memory, which no library has page-locked or made managed.
bool is_pageable(const void* data);

// A user's hold on memory. A graph or a copy in flight may hold the same memory a while longer.
class Allocation {
 public:
  // Null `memory` makes an allocation of no bytes.
  explicit Allocation(std::shared_ptr<Memory> memory);
  virtual ~Allocation();

  // Throws after free(), and after the context was detached.
  CUdeviceptr address() const {
    if (freed_ || (context_ && context_->dead())) [[unlikely]] {
      refuse_use();
    }
    return address_;
  }
  // The same, for code that may pass it to any other library.
  CUdeviceptr exposed_address() const {
    exposed_.store(true, std::memory_order_relaxed);
    return address();
  }
  // For memory that the host can read, which stays valid as long as this object.
  void* host_pointer() const { return reinterpret_cast<void*>(address_); }
  std::size_t size() const { return size_; }
  void free();

 private:
  [[noreturn]] void refuse_use() const;
  void let_go();

  const CUdeviceptr address_;
  const std::size_t size_;
  const std::shared_ptr<Context> context_;
  std::atomic<bool> freed_{false};
  mutable std::atomic<bool> exposed_{false};
  std::shared_ptr<Memory> memory_;
};

}  // namespace cudrive::core
