// Unsigned 128-bit integers, which not every compiler has.
#pragma once

#include <bit>
#include <compare>

#include "simulator/numeric/types.hpp"

namespace cudrive::sim::engine {

struct Wide {
  u64 high = 0;
  u64 low = 0;

  constexpr auto operator<=>(const Wide&) const = default;

  static constexpr Wide product(u64 a, u64 b) {
    const u64 a_low = a & 0xffffffff, a_high = a >> 32, b_low = b & 0xffffffff, b_high = b >> 32;
    const u64 inner = a_high * b_low + (a_low * b_low >> 32);
    const u64 outer = a_low * b_high + (inner & 0xffffffff);
    return {a_high * b_high + (inner >> 32) + (outer >> 32), a * b};
  }

  constexpr Wide operator+(Wide other) const {
    return {high + other.high + (low + other.low < low), low + other.low};
  }
  constexpr Wide operator-(Wide other) const {
    return {high - other.high - (low < other.low), low - other.low};
  }

  // Shifts are by 0 to 127.
  constexpr Wide operator<<(int count) const {
    if (count == 0) return *this;
    if (count >= 64) return {low << (count - 64), 0};
    return {high << count | low >> (64 - count), low << count};
  }
  constexpr Wide operator>>(int count) const {
    if (count == 0) return *this;
    if (count >= 64) return {0, high >> (count - 64)};
    return {high >> count, low >> count | high << (64 - count)};
  }

  constexpr int leading_zeros() const {
    return high ? std::countl_zero(high) : 64 + std::countl_zero(low);
  }
};

}  // namespace cudrive::sim::engine
