// What the 128 bytes of a CUtensorMap hold here. On a GPU they are opaque, and hold something else.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

namespace cudrive::sim {

inline constexpr std::uint32_t kMostTensorAxes = 5;

// The first axis is the one whose elements are neighbours.
struct TensorMap {
  std::uint64_t address;
  std::array<std::uint64_t, kMostTensorAxes - 1> strides;  // In bytes, from the second axis on.
  std::array<std::uint64_t, kMostTensorAxes> sizes;
  std::array<std::uint32_t, kMostTensorAxes> box;
  std::array<std::uint16_t, kMostTensorAxes> steps;  // In elements.
  std::uint8_t rank;
  std::uint8_t type;        // A CUtensorMapDataType.
  std::uint8_t interleave;  // A CUtensorMapInterleave.
  std::uint8_t swizzle;     // A CUtensorMapSwizzle.
  std::uint8_t fills_with_nan;

  std::uint32_t element_bytes() const;
  std::uint32_t swizzle_span() const { return 16u << swizzle; }

  // The first of the driver's rules that the map breaks, or null.
  const char* broken_rule() const;
};

static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

}  // namespace cudrive::sim
