#include "simulator/numeric/float8.hpp"

#include <algorithm>
#include <cmath>

#include "simulator/numeric/soft_float.hpp"

namespace cudrive::sim::engine {

// Both formats are laid out as a half with fewer bits. E4M3's exponent bias is smaller by 8.
double widen_float8(u64 bits, Float8 format) {
  if (format == kE5m2) return widen(bits << 8, kHalf);
  if ((bits & 0x7f) == 0x7f) return widen(kHalfNan, kHalf);
  return widen((bits & 0x80) << 8 | (bits & 0x7f) << 7, kHalf) * 256;
}

u64 narrow_to_float8(double value, Float8 format) {
  if (std::isnan(value)) return 0x7f;
  const int fraction_bits = format == kE4m3 ? 3 : 2, lowest = format == kE4m3 ? -6 : -14;
  const double magnitude = std::min(std::fabs(value), format == kE4m3 ? 448.0 : 57344.0);
  const int exponent = magnitude == 0 ? lowest : std::max(std::ilogb(magnitude), lowest);
  const double steps =
      round_to_integral(std::ldexp(magnitude, fraction_bits - exponent), Rounding::nearest);
  // The hidden bit, and any carry out of it, add to the exponent field.
  const int bits = ((exponent - lowest) << fraction_bits) + static_cast<int>(steps);
  return static_cast<u64>(std::signbit(value) ? bits | 0x80 : bits);
}

}  // namespace cudrive::sim::engine
