// CUDA arrays, and the texture and surface objects that kernels read them through.
#pragma once

#include <optional>

#include "core/memory/memory.hpp"

namespace cudrive::core {

std::size_t texel_size(CUarray_format format, unsigned channels);

class CudaArray {
 public:
  explicit CudaArray(const CUDA_ARRAY3D_DESCRIPTOR& descriptor);

  // The array's storage, which stays as long as the result is held. Throws after free().
  struct Storage {
    CUarray handle;
    Ownership ownership;
  };
  explicit CudaArray(std::shared_ptr<Storage> borrowed) : storage_(std::move(borrowed)) {}
  std::shared_ptr<Storage> storage() const;
  void free();

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Storage> storage_;
};

// A texture or surface object. It keeps what it reads alive.
class Sampler {
 public:
  static std::shared_ptr<Sampler> texture(const CUDA_RESOURCE_DESC& source,
                                          const CUDA_TEXTURE_DESC& sampling,
                                          std::shared_ptr<void> storage);
  static std::shared_ptr<Sampler> surface(const CudaArray& array);

  Sampler(std::uint64_t handle, Ownership ownership, std::shared_ptr<void> storage)
      : handle_(handle), storage_(std::move(storage)), ownership_(std::move(ownership)) {}

  std::uint64_t handle() const;

 private:
  const std::uint64_t handle_;
  const std::shared_ptr<void> storage_;
  const Ownership ownership_;
};

}  // namespace cudrive::core
