// IEEE arithmetic in any format and rounding mode, without changing the host's mode.
// Operands are doubles, which hold every format exactly. Results are the format's bits.
#pragma once

#include "simulator/numeric/types.hpp"

namespace cudrive::sim::engine {

enum class Rounding : u8 { nearest, zero, down, up };

// PTX's names for the modes, in that order.
inline constexpr std::string_view kRoundings = "rn rz rm rp";

enum Format : u8 { kHalf, kSingle, kDouble, kBfloat };

constexpr Format format_of(Type type) {
  return type == kF64 ? kDouble : type == kF32 ? kSingle : type.is_bfloat ? kBfloat : kHalf;
}

constexpr bool has_16_bits(Format format) { return format == kHalf || format == kBfloat; }

// The NaN that a GPU's 16-bit and single arithmetic gives, whatever NaN went in.
inline constexpr u16 kHalfNan = 0x7fff;
inline constexpr u32 kSingleNan = 0x7fffffff;

// The NaN of an operation on doubles: the first NaN among these operands, made quiet, or else a
// GPU's own. Callers list them in the order that an H100 prefers for the operation. Processors
// differ in both the choice and the sign, so theirs is never passed on.
double nan_among(double first, double second = 0, double third = 0);

// The host's `result` of an operation on these operands, with a GPU's NaN in place of the host's.
inline double with_gpu_nan(double result, double first, double second = 0) {
  return result == result ? result : nan_among(first, second);
}
inline float with_gpu_nan(float result, float, float = 0) { return result; }  // See kSingleNan.

double widen(u64 bits, Format format);
u64 narrow(double value, Format format, Rounding rounding);
u64 from_integer(u64 magnitude, bool negative, Format format, Rounding rounding);
double round_to_integral(double value, Rounding rounding);

u64 soft_add(double a, double b, Format format, Rounding rounding);
u64 soft_multiply(double a, double b, Format format, Rounding rounding);
u64 soft_fma(double a, double b, double c, Format format, Rounding rounding);
u64 soft_divide(double a, double b, Format format, Rounding rounding);
u64 soft_sqrt(double a, Format format, Rounding rounding);

// `.ftz`: a subnormal becomes a zero of the same sign.
u64 flush_subnormal(u64 bits, Format format);

bool is_smallest_normal(u64 bits, Format format);  // Of either sign.

// `.sat`: clamps to [0, 1], and takes NaN to 0.
u64 saturate(u64 bits, Format format);

}  // namespace cudrive::sim::engine
