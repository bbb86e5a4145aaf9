// The structures that a DLPack capsule points to, as version 1 of the specification lays them out.
// tests/arrays/test_dlpack_layout.py holds them to NumPy's.
#pragma once

#include <cstdint>

namespace cudrive::dlpack {

inline constexpr std::uint32_t major_version = 1;
inline constexpr std::uint64_t read_only_flag = 1, copied_flag = 2;

struct Tensor {
  void* data;
  std::int32_t device_type, device_id;
  std::int32_t ndim;
  std::uint8_t type_code, type_bits;
  std::uint16_t type_lanes;
  std::int64_t* shape;
  std::int64_t* strides;  // In elements. Null stands for C order.
  std::uint64_t byte_offset;
};

// What a producer gives a consumer that names no version.
struct Unversioned {
  Tensor tensor;
  void* owner;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  std::uint32_t major, minor;
  void* owner;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Tensor tensor;
};

}  // namespace cudrive::dlpack
