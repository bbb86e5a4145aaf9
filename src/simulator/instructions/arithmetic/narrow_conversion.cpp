// The conversions that feed tensor cores: to pairs, tf32 and fp8, with `.relu` and `.satfinite`.
#include <algorithm>
#include <cmath>

#include "simulator/instructions/lanewise.hpp"
#include "simulator/numeric/float8.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr std::string_view kFloat8Pairs = "e4m3x2 e5m2x2";  // In the order of Float8.

enum Clamp : u32 { kNotNegative = 1, kFinite = 2 };

double rectified(double value, u32 clamps) {
  return clamps & kNotNegative && value <= 0 ? 0 : value;
}

u64 narrow_clamped(float a, Format format, Rounding rounding, u32 clamps) {
  const u64 bits = narrow(rectified(a, clamps), format, rounding);
  return clamps & kFinite && std::isinf(widen(bits, format)) ? bits - 1 : bits;
}

u64 narrow_pair(float high, float low, Format format, Rounding rounding, u32 clamps) {
  return narrow_clamped(high, format, rounding, clamps) << 16 |
         narrow_clamped(low, format, rounding, clamps);
}

// `rounding` is a position in "rn rz rna".
u32 single_to_tf32(u32 bits, u32 rounding, u32 clamps) {
  constexpr u32 kLastPlace = 1 << 13, kKept = ~(kLastPlace - 1);
  const float value = from_bits<float>(bits);
  if (std::isnan(value)) return (rounding == 2 ? bits : kSingleNan) & kKept;
  if (clamps & kNotNegative && value <= 0) return 0;
  const u32 increments[] = {kLastPlace / 2 - (bits & kLastPlace ? 0 : 1), 0, kLastPlace / 2};
  const u32 result = (bits + increments[rounding]) & kKept;
  return clamps & kFinite && std::isinf(from_bits<float>(result)) ? result - kLastPlace : result;
}

u64 singles_to_float8(float high, float low, Float8 format, u32 clamps) {
  return narrow_to_float8(rectified(high, clamps), format) << 8 |
         narrow_to_float8(rectified(low, clamps), format);
}

u64 halves_to_float8(u64 pair, Float8 format, u32 clamps) {
  return singles_to_float8(static_cast<float>(widen(pair >> 16, kHalf)),
                           static_cast<float>(widen(pair, kHalf)), format, clamps);
}

u64 float8_to_halves(u64 pair, Float8 format, u32 clamps) {
  return narrow_pair(static_cast<float>(widen_float8(pair >> 8, format)),
                     static_cast<float>(widen_float8(pair, format)), kHalf, Rounding::nearest,
                     clamps);
}

Operand choice(Decoder& d, std::string_view choices) {
  return d.constant(static_cast<u64>(d.require_one_of(choices)));
}

// Only conversions to fp8 saturate, and they always do.
void convert_float8(Decoder& d, bool narrows, Operand clamps) {
  constexpr Type kB16{Type::untyped, 16};
  d.require_one_of("rn");
  const Operand format = choice(d, kFloat8Pairs);
  const Type other = d.take_type(narrows ? "f32 f16x2" : "f16x2");
  if (other == kF32) {
    d.emit(lanewise<&singles_to_float8>,
           {d.destination(0, kB16), d.source(1, kF32), d.source(2, kF32), format, clamps});
  } else if (narrows) {
    d.emit(lanewise<&halves_to_float8>,
           {d.destination(0, kB16), d.source(1, other), format, clamps});
  } else {
    d.emit(lanewise<&float8_to_halves>,
           {d.destination(0, other), d.source(1, kB16), format, clamps});
  }
}

}  // namespace

u32 narrow_to_tf32(u32 bits) { return single_to_tf32(bits, 0, 0); }

bool decode_narrow_conversion(Decoder& d) {
  if (!d.has("relu satfinite tf32 f16x2 bf16x2 e4m3x2 e5m2x2")) return false;
  const bool finite = d.take("satfinite");
  const Operand clamps = d.constant((d.take("relu") ? kNotNegative : 0u) | (finite ? kFinite : 0u));
  if (d.has(kFloat8Pairs)) {
    convert_float8(d, finite, clamps);
  } else if (d.take("tf32")) {
    d.emit(lanewise<&single_to_tf32>, {d.destination(0, kB32), d.source(1, d.take_type("f32")),
                                       choice(d, "rn rz rna"), clamps});
  } else {
    const Type to = d.take_type("f16 bf16 f16x2 bf16x2"), from = d.take_type("f32");
    const Operand result = d.destination(0, to), first = d.source(1, from);
    const Operand format = d.constant(format_of(to)), rounding = choice(d, "rn rz");
    if (to.is_pair()) {
      d.emit(lanewise<&narrow_pair>, {result, first, d.source(2, from), format, rounding, clamps});
    } else {
      d.emit(lanewise<&narrow_clamped>, {result, first, format, rounding, clamps});
    }
  }
  return true;
}

}  // namespace cudrive::sim::engine
