// Integer operations that more than one family needs.
#pragma once

#include <algorithm>
#include <limits>
#include <type_traits>

#include "simulator/numeric/wide.hpp"

namespace cudrive::sim::engine {

template <class T>
T multiply_high(T a, T b) {
  const auto x = static_cast<u64>(a), y = static_cast<u64>(b);
  if constexpr (sizeof(T) < 8) {
    return static_cast<T>(x * y >> 8 * sizeof(T));
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<T>(Wide::product(x, y).high - (a < 0 ? y : 0) - (b < 0 ? x : 0));
  } else {
    return Wide::product(x, y).high;
  }
}

inline s64 saturate_to_s32(s64 value) {
  return std::clamp<s64>(value, std::numeric_limits<s32>::min(), std::numeric_limits<s32>::max());
}

// The low `bits` bits of `value`, as a signed or unsigned number.
inline s64 extend(u64 value, u32 bits, bool is_signed) {
  const u64 shifted = value << (64 - bits);
  return is_signed ? static_cast<s64>(shifted) >> (64 - bits)
                   : static_cast<s64>(shifted >> (64 - bits));
}

// `add.cc`, `sub.cc` and `mad.cc`, whose opcodes are in the integer family.
class Decoder;
void decode_with_carry_out(Decoder& decoder);

}  // namespace cudrive::sim::engine
