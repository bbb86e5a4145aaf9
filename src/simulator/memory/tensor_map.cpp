#include "simulator/memory/tensor_map.hpp"

namespace cudrive::sim {
namespace {

constexpr std::uint32_t kElementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};  // By type.

}  // namespace

std::uint32_t TensorMap::element_bytes() const { return kElementBytes[type]; }

const char* TensorMap::broken_rule() const {
  if (rank < 1 || rank > kMostTensorAxes) return "a tensor has from 1 to 5 axes";
  if (type >= std::size(kElementBytes)) return "the card has no such type of element";
  if (address == 0 || address % 16) return "the tensor's address must be a multiple of 16";
  if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
    return "the simulator has no interleaved layouts";
  if (swizzle > CU_TENSOR_MAP_SWIZZLE_128B) return "the card has no such swizzle";
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    if (sizes[axis] - 1 >= std::uint64_t{1} << 32) return "a size must be from 1 to 2^32";
    if (box[axis] - 1 >= 256) return "a side of the box must be from 1 to 256";
    if (steps[axis] < 1 || steps[axis] > 8) return "an element stride must be from 1 to 8";
    if (axis > 0 && (strides[axis - 1] % 16 || strides[axis - 1] >> 40))
      return "a stride must be a multiple of 16 bytes, below 2^40";
  }
  const std::uint32_t row_bytes = box[0] * element_bytes();
  if (row_bytes % 16) return "a row of the box must be a multiple of 16 bytes";
  if (swizzle && row_bytes > swizzle_span()) return "a row of the box must fit in the swizzle";
  if (fills_with_nan > (type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16 ? 1 : 0))
    return "only floats can be filled with NaN";
  return nullptr;
}

}  // namespace cudrive::sim
