#include "simulator/numeric/soft_float.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "simulator/numeric/wide.hpp"

namespace cudrive::sim::engine {
namespace {

struct Layout {
  int fraction_bits;
  int bias;
  u64 sign;
  u64 infinity;
};

constexpr Layout kLayouts[] = {
    {10, 15, 0x8000, 0x7c00},
    {23, 127, 0x80000000, 0x7f800000},
    {52, 1023, 0x8000000000000000, 0x7ff0000000000000},
    {7, 127, 0x8000, 0x7f80},
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The number (-1)^negative * significand * 2^exponent.
struct Exact {
  bool negative;
  int exponent;
  Wide significand;

  // Moves the leading bit to bit 126, which leaves room for the carry of a sum.
  Exact aligned() const {
    const int shift = significand.leading_zeros() - 1;
    return {negative, exponent - shift, significand << shift};
  }
};

Exact unpack(double finite) {
  const auto bits = std::bit_cast<u64>(finite);
  const int field = static_cast<int>(bits >> 52 & 0x7ff);
  const u64 significand = (bits & low_bits(52)) | (field ? u64{1} << 52 : 0);
  return {bits >> 63 != 0, std::max(field, 1) - 1075, {0, significand}};
}

// Bit 0 of the result records whether anything was lost, which is all that rounding needs.
Wide shift_right_sticky(Wide value, int count) {
  Wide kept = count < 128 ? value >> count : Wide{};
  if ((count < 128 ? kept << count : Wide{}) != value) kept.low |= 1;
  return kept;
}

u64 pack(const Exact& value, Format format, Rounding rounding) {
  const Layout& layout = kLayouts[format];
  const u64 sign = value.negative ? layout.sign : 0;
  if (value.significand == Wide{}) return sign;
  const bool outward = rounding == (value.negative ? Rounding::down : Rounding::up);
  const int zeros = value.significand.leading_zeros();
  const int field = value.exponent + 127 - zeros + layout.bias;
  if (field > 2 * layout.bias) {
    return sign | (layout.infinity - (outward || rounding == Rounding::nearest ? 0 : 1));
  }
  // Keep two bits below the last place: the half, and whether anything follows it.
  const int dropped = 125 - layout.fraction_bits + std::max(1 - field, 0);
  const u64 kept = shift_right_sticky(value.significand << zeros, dropped).low;
  const bool increment =
      rounding == Rounding::nearest ? (kept & 2) && (kept & 5) : outward && (kept & 3);
  // The hidden bit, and any carry out of it, add to the exponent field.
  const u64 base = static_cast<u64>(std::max(field - 1, 0)) << layout.fraction_bits;
  return sign | (base + (kept >> 2) + increment);
}

u64 cancelled(Format format, Rounding rounding) {
  return rounding == Rounding::down ? kLayouts[format].sign : 0;
}

// The sign of a * b + c, even where that is too small for a double.
int sign_of_fma(double a, double b, double c) {
  if (std::bit_cast<double>(soft_fma(a, b, c, kDouble, Rounding::up)) > 0) return 1;
  return std::bit_cast<double>(soft_fma(a, b, c, kDouble, Rounding::down)) < 0 ? -1 : 0;
}

// Rounds again a result that is `nearest` plus an error of the given sign.
u64 redirect(double nearest, int error, Rounding rounding) {
  const bool negative = std::signbit(nearest);
  const bool upward = rounding == Rounding::up || (rounding == Rounding::zero && negative);
  const bool step = upward ? error > 0 : error < 0;
  return std::bit_cast<u64>(nearest) + (!step ? 0 : upward != negative ? 1 : ~u64{0});
}

}  // namespace

double nan_among(double first, double second, double third) {
  constexpr u64 kQuiet = u64{1} << 51;
  for (const double operand : {first, second, third}) {
    if (std::isnan(operand)) return std::bit_cast<double>(std::bit_cast<u64>(operand) | kQuiet);
  }
  return std::bit_cast<double>(u64{0xfff8} << 48);
}

double widen(u64 bits, Format format) {
  if (format == kDouble) return std::bit_cast<double>(bits);
  if (format == kSingle) return std::bit_cast<float>(static_cast<u32>(bits));
  if (format == kBfloat) return widen(bits << 16, kSingle);
  const u64 sign = (bits & 0x8000) << 48, field = bits >> 10 & 31, fraction = bits & 1023;
  const u64 magnitude = field == 0 ? std::bit_cast<u64>(static_cast<double>(fraction) * 0x1p-24)
                                   : (field == 31 ? 2047 : field + 1008) << 52 | fraction << 42;
  return std::bit_cast<double>(sign | magnitude);
}

u64 narrow(double value, Format format, Rounding rounding) {
  if (format == kDouble) return std::bit_cast<u64>(value);
  if (std::isnan(value)) return has_16_bits(format) ? kHalfNan : kSingleNan;
  if (std::isinf(value)) return kLayouts[format].infinity | (value < 0 ? kLayouts[format].sign : 0);
  return pack(unpack(value), format, rounding);
}

u64 from_integer(u64 magnitude, bool negative, Format format, Rounding rounding) {
  return pack({negative, 0, {0, magnitude}}, format, rounding);
}

double round_to_integral(double value, Rounding rounding) {
  if (std::isnan(value)) return nan_among(value);
  const double magnitude = std::fabs(value);
  if (magnitude >= 0x1p52) return value;
  const double nearest = magnitude + 0x1p52 - 0x1p52;
  if (rounding == Rounding::nearest) return std::copysign(nearest, value);
  const bool outward = rounding == (value < 0 ? Rounding::down : Rounding::up);
  return std::copysign(outward ? nearest + (nearest < magnitude) : nearest - (nearest > magnitude),
                       value);
}

u64 soft_add(double a, double b, Format format, Rounding rounding) {
  return soft_fma(a, 1, b, format, rounding);
}

u64 soft_multiply(double a, double b, Format format, Rounding rounding) {
  // A zero product keeps its sign if -0 is added, or +0 when rounding down.
  return soft_fma(a, b, rounding == Rounding::down ? 0.0 : -0.0, format, rounding);
}

u64 soft_fma(double a, double b, double c, Format format, Rounding rounding) {
  if (!std::isfinite(a) || !std::isfinite(b) || std::isnan(c)) {
    const double sum = a * b + c;
    return narrow(std::isnan(sum) ? nan_among(b, c, a) : sum, format, rounding);
  }
  if (std::isinf(c)) return narrow(c, format, rounding);
  const Exact x = unpack(a), y = unpack(b), addend = unpack(c);
  const Exact product{x.negative != y.negative, x.exponent + y.exponent,
                      Wide::product(x.significand.low, y.significand.low)};
  if (a == 0 || b == 0) {
    const bool opposed = c == 0 && product.negative != addend.negative;
    return opposed ? cancelled(format, rounding) : pack(addend, format, rounding);
  }
  if (c == 0) return pack(product, format, rounding);
  Exact large = product.aligned(), small = addend.aligned();
  if (large.exponent != small.exponent ? large.exponent < small.exponent
                                       : large.significand < small.significand) {
    std::swap(large, small);
  }
  const Wide term = shift_right_sticky(small.significand, large.exponent - small.exponent);
  large.significand =
      large.negative == small.negative ? large.significand + term : large.significand - term;
  return large.significand == Wide{} ? cancelled(format, rounding) : pack(large, format, rounding);
}

// For narrower formats, the double quotient or root rounds to the same bits as the exact one.
u64 soft_divide(double a, double b, Format format, Rounding rounding) {
  const double quotient = with_gpu_nan(a / b, a, b);
  const bool exact = !std::isfinite(a) || !std::isfinite(b) || a == 0 || b == 0;
  if (format != kDouble || rounding == Rounding::nearest || exact) {
    return narrow(quotient, format, rounding);
  }
  if (std::isinf(quotient)) return redirect(quotient, quotient < 0 ? 1 : -1, rounding);
  return redirect(quotient, sign_of_fma(-quotient, b, a) * (b < 0 ? -1 : 1), rounding);
}

u64 soft_sqrt(double a, Format format, Rounding rounding) {
  const double root = with_gpu_nan(std::sqrt(a), a);
  if (format != kDouble || rounding == Rounding::nearest || !(a > 0 && a < kInfinity)) {
    return narrow(root, format, rounding);
  }
  return redirect(root, sign_of_fma(-root, root, a), rounding);
}

u64 flush_subnormal(u64 bits, Format format) {
  return bits & kLayouts[format].infinity ? bits : bits & kLayouts[format].sign;
}

bool is_smallest_normal(u64 bits, Format format) {
  return (bits & (kLayouts[format].sign - 1)) == u64{1} << kLayouts[format].fraction_bits;
}

u64 saturate(u64 bits, Format format) {
  const double value = widen(bits, format);
  if (value > 1) return static_cast<u64>(kLayouts[format].bias) << kLayouts[format].fraction_bits;
  return value > 0 ? bits : 0;
}

}  // namespace cudrive::sim::engine
