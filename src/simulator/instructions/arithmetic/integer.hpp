// Integer operations that more than one family needs.
#pragma once

#include <algorithm>
#include <limits>
#include <type_traits>

#include "simulator/numeric/wide.hpp"

namespace cudrive::sim::engine {

// The signed result is made from the unsigned one, as GCC 12 vectorises the direct way wrongly.
template <class T>
T multiply_high(T a, T b) {
  const u64 x = static_cast<std::make_unsigned_t<T>>(a),
            y = static_cast<std::make_unsigned_t<T>>(b);
  u64 high = 0;
  if constexpr (sizeof(T) < 8) {
    high = x * y >> 8 * sizeof(T);
  } else {
    high = Wide::product(x, y).high;
  }
  if constexpr (std::is_signed_v<T>) high -= (a < 0 ? y : 0) + (b < 0 ? x : 0);
  return static_cast<T>(high);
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
