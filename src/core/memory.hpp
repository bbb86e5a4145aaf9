// Memory in use, which can be found again by any address inside it.
#pragma once

#include <atomic>
#include <memory>

#include "core/block.hpp"

namespace cudrive::core {

// Where a block goes when its user has finished with it.
class BlockSink {
 public:
  virtual ~BlockSink() = default;
  virtual void take_back(Block block) = 0;
};

enum class MemoryKind { device, managed, pinned, registered };

class Memory {
 public:
  // `size` may be less than the block's. With no `sink`, the block returns to the driver.
  static std::shared_ptr<Memory> make(MemoryKind kind, Block block, std::size_t size,
                                      std::shared_ptr<BlockSink> sink = nullptr);
  static std::shared_ptr<Memory> make(MemoryKind kind, Block block);
  // Null if cudrive did not allocate `address`.
  static std::shared_ptr<Memory> containing(CUdeviceptr address);

  Memory(MemoryKind kind, Block block, std::size_t size, std::shared_ptr<BlockSink> sink);
  ~Memory();

  MemoryKind kind() const { return kind_; }
  CUdeviceptr address() const { return address_; }
  std::size_t size() const { return size_; }
  const std::shared_ptr<Context>& context() const { return block_.ownership.context(); }

 private:
  const MemoryKind kind_;
  const CUdeviceptr address_;
  const std::size_t size_;
  std::shared_ptr<BlockSink> sink_;
  Block block_;
};

// Whether `data` is ordinary host memory, which no library has page-locked or made managed.
bool is_pageable(const void* data);

// A user's hold on memory. A graph or a copy in flight may hold the same memory a while longer.
class Allocation {
 public:
  // Null `memory` makes an allocation of no bytes.
  explicit Allocation(std::shared_ptr<Memory> memory);
  virtual ~Allocation() = default;

  // Throws after free(), and after the context was detached.
  CUdeviceptr address() const {
    if (freed_ || (context_ && context_->dead())) [[unlikely]] {
      refuse_use();
    }
    return address_;
  }
  // For memory that the host can read, which stays valid as long as this object.
  void* host_pointer() const { return reinterpret_cast<void*>(address_); }
  std::size_t size() const { return size_; }
  void free();

 private:
  [[noreturn]] void refuse_use() const;

  const CUdeviceptr address_;
  const std::size_t size_;
  const std::shared_ptr<Context> context_;
  std::atomic<bool> freed_{false};
  std::shared_ptr<Memory> memory_;
};

}  // namespace cudrive::core
