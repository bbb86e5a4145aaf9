// Copies of a rectangle or a box, between host memory, device memory and CUDA arrays.
#pragma once

#include "core/memory/cuda_array.hpp"
#include "core/work/copy.hpp"

namespace cudrive::core {

struct BoxSide {
  CUmemorytype type{};
  // One of these three says where it is. A host buffer comes with its size.
  CUdeviceptr address = 0;
  std::optional<std::size_t> buffer_size;
  std::shared_ptr<CudaArray::Storage> array;

  std::size_t x_in_bytes = 0;
  std::size_t y = 0;
  std::size_t z = 0;
  std::size_t lod = 0;
  std::size_t pitch = 0;
  std::size_t height = 0;
  Context* context = nullptr;
};

struct Box {
  BoxSide source;
  BoxSide target;
  std::size_t width_in_bytes;
  std::size_t height;
  std::size_t depth;
};

enum class BoxCall { two_d, two_d_unaligned, three_d, three_d_peer };

void copy_box(const Box& box, BoxCall call, Queue queue);

}  // namespace cudrive::core
