// Half, bfloat16, single and double arithmetic that is rounded exactly.
#include <algorithm>
#include <cmath>

#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr std::string_view kFloatTypes = "f16 f16x2 bf16 bf16x2 f32 f64";

// The common cases, rounded to nearest, use the host's arithmetic.
template <class T>
T add(T a, T b) {
  return with_gpu_nan(a + b, b, a);
}
template <class T>
T subtract(T a, T b) {
  return with_gpu_nan(a - b, b, a);
}
template <class T>
T multiply(T a, T b) {
  return with_gpu_nan(a * b, b, a);
}
template <class T>
T divide(T a, T b) {
  return with_gpu_nan(a / b, a, b);
}

// A GPU does these by an addition, so a NaN keeps its sign.
template <class T>
T negate(T a) {
  return a == a ? -a : add(a, a);
}
template <class T>
T absolute(T a) {
  return a == a ? std::fabs(a) : add(a, a);
}

// A double holds the product exactly. Rounding the sum twice matters only at a tie or a subnormal.
float fma_single(float a, float b, float c) {
  const double sum = static_cast<double>(a) * b + c;
  const bool is_tie = (std::bit_cast<u64>(sum) & low_bits(29)) == u64{1} << 28;
  if (!is_tie && (std::fabs(sum) >= 0x1p-126 || sum == 0)) return static_cast<float>(sum);
  return from_bits<float>(soft_fma(a, b, c, kSingle, Rounding::nearest));
}

double fma_double(double a, double b, double c) {
#ifdef __MINGW32__  // Its fma is not correctly rounded.
  return from_bits<double>(soft_fma(a, b, c, kDouble, Rounding::nearest));
#else
  const double sum = std::fma(a, b, c);
  return sum == sum ? sum : nan_among(b, c, a);
#endif
}

// Every other case is in software. An operation works on one number, and `each` adds half pairs.
struct Style {
  Format format;
  Rounding rounding;
  bool is_pair;
  double scale = 1;  // Of a product or quotient.

  static Style from_bits(u64 bits) {
    return {static_cast<Format>(bits & 3), static_cast<Rounding>(bits >> 2 & 3), bits >> 4 != 0};
  }
};

Operand style_of(Decoder& d, Type type, int rounding = 0) {
  return d.constant(format_of(type) | static_cast<u64>(rounding) << 2 | u64{type.is_pair()} << 4);
}

using Operation = u64 (*)(u64 a, u64 b, u64 c, Style style);

u64 add_soft(u64 a, u64 b, u64, Style s) {
  return soft_add(widen(a, s.format), widen(b, s.format), s.format, s.rounding);
}
u64 subtract_soft(u64 a, u64 b, u64, Style s) {
  return soft_add(widen(a, s.format), negate(widen(b, s.format)), s.format, s.rounding);
}
u64 multiply_soft(u64 a, u64 b, u64, Style s) {
  return soft_multiply(s.scale * widen(a, s.format), widen(b, s.format), s.format, s.rounding);
}
u64 divide_soft(u64 a, u64 b, u64, Style s) {
  return soft_divide(s.scale * widen(a, s.format), widen(b, s.format), s.format, s.rounding);
}
u64 reciprocal_soft(u64 a, u64, u64, Style s) {
  return soft_divide(1, widen(a, s.format), s.format, s.rounding);
}
u64 sqrt_soft(u64 a, u64, u64, Style s) {
  return soft_sqrt(widen(a, s.format), s.format, s.rounding);
}
u64 fma_soft(u64 a, u64 b, u64 c, Style s) {
  return soft_fma(s.scale * widen(a, s.format), widen(b, s.format), s.scale * widen(c, s.format),
                  s.format, s.rounding);
}
u64 flush_soft(u64 a, u64, u64, Style s) { return flush_subnormal(a, s.format); }
u64 saturate_soft(u64 a, u64, u64, Style s) { return saturate(a, s.format); }
u64 rectify_soft(u64 a, u64, u64, Style s) { return widen(a, s.format) <= 0 ? 0 : a; }
u64 negate_soft(u64 a, u64, u64, Style s) {
  return narrow(-widen(a, s.format), s.format, s.rounding);
}
u64 absolute_soft(u64 a, u64, u64, Style s) {
  return narrow(std::fabs(widen(a, s.format)), s.format, s.rounding);
}

template <Operation Apply>
u64 each(u64 a, u64 b, u64 c, Style style) {
  const u64 first = Apply(a, b, c, style);
  if (!style.is_pair) return first;
  return (first & 0xffff) | Apply(a >> 16, b >> 16, c >> 16, style) << 16;
}

template <Operation Apply>
constexpr Handler soft = lanewise<&each<Apply>>;

// A result that reached the smallest normal number only through a subnormal's coarser rounding is
// flushed too. Working out twice the result tells which it was.
template <Operation Apply>
u64 flush_result(u64 result, u64 a, u64 b, u64 c, Style style) {
  if (std::exchange(style.is_pair, false)) {
    return (flush_result<Apply>(result, a, b, c, style) & 0xffff) |
           flush_result<Apply>(result >> 16, a >> 16, b >> 16, c >> 16, style) << 16;
  }
  style.scale = 2;
  const bool rounded_up = is_smallest_normal(result, style.format) &&
                          std::fabs(widen(Apply(a, b, c, style), style.format)) <
                              2 * std::fabs(widen(result, style.format));
  return flush_subnormal(rounded_up ? result - 1 : result, style.format);
}

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  return with_gpu_nan(a < b || b != b || (a == b && std::signbit(a)) ? a : b, b, a);
}

template <class T>
T maximum(T a, T b) {
  return with_gpu_nan(a > b || b != b || (a == b && std::signbit(b)) ? a : b, b, a);
}

enum Extreme : u64 { kGreatest = 1, kNanWins = 2, kXorSigns = 4 };

// `c` is a set of Extreme, in each half.
u64 extreme_soft(u64 a, u64 b, u64 c, Style s) {
  double x = widen(a, s.format), y = widen(b, s.format);
  if (c & kNanWins && (x != x || y != y)) return narrow(nan_among(y, x), s.format, s.rounding);
  const bool negative = c & kXorSigns && std::signbit(x) != std::signbit(y);
  if (c & kXorSigns) {
    x = std::fabs(x);
    y = std::fabs(y);
  }
  const double extreme = c & kGreatest ? maximum(x, y) : minimum(x, y);
  return narrow(negative ? -extreme : extreme, s.format, s.rounding);
}

u64 copy_sign(u64 from, u64 to, u64 sign) { return (from & sign) | (to & ~sign); }

// `wanted` has a bit each for: zero, subnormal, normal, infinite, NaN.
template <class T>
bool is_in_classes(T a, u32 wanted) {
  const int kind = std::fpclassify(a);
  return wanted & (kind == FP_ZERO        ? 1
                   : kind == FP_SUBNORMAL ? 2
                   : kind == FP_NORMAL    ? 4
                   : kind == FP_INFINITE  ? 8
                                          : 16);
}

struct Arithmetic {
  std::size_t inputs;
  Handler software;
  Handler nearest_single = nullptr;
  Handler nearest_double = nullptr;
  bool may_saturate = false;
  Handler flush = nullptr;  // If the result can be rounded up from a subnormal.
  u64 options = 0;          // Stands for the third input, where there is none.
};

void emit_arithmetic(Decoder& d, Type type, int rounding, const Arithmetic& arithmetic,
                     bool flushes) {
  const Operand style = style_of(d, type, rounding);
  Operand inputs[3] = {style, style, d.constant(arithmetic.options)};
  for (std::size_t i = 0; i < arithmetic.inputs; ++i) {
    inputs[i] = d.source(i + 1, type);
    if (flushes) inputs[i] = flushed(d, inputs[i], type);
  }
  const Handler host = type == kF32   ? arithmetic.nearest_single
                       : type == kF64 ? arithmetic.nearest_double
                                      : nullptr;
  const Operand result = d.destination(0, type);
  d.emit(host && rounding == 0 ? host : arithmetic.software,
         {result, inputs[0], inputs[1], inputs[2], style});
  if (flushes && arithmetic.flush) {
    d.emit(arithmetic.flush, {result, result, inputs[0], inputs[1], inputs[2], style});
  } else if (flushes) {
    d.emit(soft<flush_soft>, {result, result, style, style, style});
  }
  if (arithmetic.inputs == 3 && has_16_bits(format_of(type)) && d.take("relu")) {
    d.emit(soft<rectify_soft>, {result, result, style, style, style});
  }
  if (arithmetic.may_saturate && type != kF64 && d.take("sat")) {
    d.emit(soft<saturate_soft>, {result, result, style, style, style});
  }
}

void decode_rounded(Decoder& d, const Arithmetic& arithmetic) {
  const Type type = d.take_type(kFloatTypes);
  const int rounding = std::max(d.take_one_of(has_16_bits(format_of(type)) ? "rn" : kRoundings), 0);
  emit_arithmetic(d, type, rounding, arithmetic, type != kF64 && d.take("ftz"));
}

void decode_add(Decoder& d) {
  decode_rounded(d, {2, soft<add_soft>, lanewise_low<&add<float>>, lanewise<&add<double>>, true});
}
void decode_subtract(Decoder& d) {
  decode_rounded(d, {2, soft<subtract_soft>, lanewise_low<&subtract<float>>,
                     lanewise<&subtract<double>>, true});
}
void decode_multiply(Decoder& d) {
  decode_rounded(d, {2, soft<multiply_soft>, lanewise_low<&multiply<float>>,
                     lanewise<&multiply<double>>, true, lanewise<&flush_result<multiply_soft>>});
}
void decode_fma(Decoder& d) {
  decode_rounded(d, {3, soft<fma_soft>, lanewise_low<&fma_single>, lanewise<&fma_double>, true,
                     lanewise<&flush_result<fma_soft>>});
}

// The approximate forms of these are given exactly, which is within their bounds.
void decode_rounded_or_approximate(Decoder& d, const Arithmetic& arithmetic) {
  const Type type = d.take_type("f32 f64");
  const bool approximate = d.take(d.opcode() == "div" ? "approx full" : "approx");
  const int rounding = approximate ? 0 : d.require_one_of(kRoundings);
  emit_arithmetic(d, type, rounding, arithmetic, type == kF32 && d.take("ftz"));
}

template <class T>
T reciprocal(T a) {
  return 1 / a;
}
float sqrt_single(float a) { return std::sqrt(a); }

// As on a GPU, the reciprocal of a huge divisor is flushed to zero.
float divide_fast(float a, float b) {
  return std::fabs(b) > 0x1p126f ? a * std::copysign(0.0f, b) : a / b;
}

void decode_divide(Decoder& d) {
  if (d.has("approx") && d.has("f32"))
    return decode_rounded_or_approximate(d, {2, nullptr, lanewise<&divide_fast>});
  decode_rounded_or_approximate(
      d, {2, soft<divide_soft>, lanewise<&divide<float>>, lanewise<&divide<double>>, false,
          lanewise<&flush_result<divide_soft>>});
}
void decode_reciprocal(Decoder& d) {
  if (d.has("approx")) return decode_approximate_reciprocal(d);
  decode_rounded_or_approximate(d, {1, soft<reciprocal_soft>, lanewise<&reciprocal<float>>});
}
void decode_sqrt(Decoder& d) {
  decode_rounded_or_approximate(d, {1, soft<sqrt_soft>, lanewise<&sqrt_single>});
}

void decode_unrounded(Decoder& d, const Arithmetic& arithmetic) {
  const Type type = d.take_type(kFloatTypes);
  emit_arithmetic(d, type, 0, arithmetic, type != kF64 && d.take("ftz"));
}

void decode_extreme(Decoder& d) {
  const bool greatest = d.opcode() == "max";
  u64 options = d.take("NaN") ? u64{kNanWins} : 0;
  if (d.take("xorsign") && d.require_one_of("abs") == 0) options |= kXorSigns;
  Arithmetic arithmetic{2, soft<extreme_soft>};
  if (options == 0) {
    arithmetic.nearest_single = greatest ? lanewise<&maximum<float>> : lanewise<&minimum<float>>;
    arithmetic.nearest_double = greatest ? lanewise<&maximum<double>> : lanewise<&minimum<double>>;
  }
  arithmetic.options = (greatest ? options | kGreatest : options) * 0x10001;
  decode_unrounded(d, arithmetic);
}

void decode_negate(Decoder& d) {
  decode_unrounded(d, {1, soft<negate_soft>, lanewise<&negate<float>>, lanewise<&negate<double>>});
}
void decode_absolute(Decoder& d) {
  decode_unrounded(
      d, {1, soft<absolute_soft>, lanewise<&absolute<float>>, lanewise<&absolute<double>>});
}

void decode_copy_sign(Decoder& d) {
  const Type type = d.take_type("f32 f64");
  d.emit_plain(lanewise<&copy_sign>, type, {type, type}).operands[3] =
      d.constant(u64{1} << (type.bits - 1));
}

void decode_test(Decoder& d) {
  constexpr u64 kClasses[] = {7, 8, 15, 16, 5, 2};  // Zero counts as normal.
  const u64 wanted =
      kClasses[d.require_one_of("finite infinite number notanumber normal subnormal")];
  const Type type = d.take_type("f32 f64");
  d.emit_plain(CUDRIVE_FOR_FLOAT(type, is_in_classes), kPred, {type}).operands[2] =
      d.constant(wanted);
}

constexpr Opcode kOpcodes[] = {
    {"add", decode_add},
    {"sub", decode_subtract},
    {"mul", decode_multiply},
    {"fma", decode_fma},
    {"mad", decode_fma},
    {"div", decode_divide},
    {"rcp", decode_reciprocal},
    {"sqrt", decode_sqrt},
    {"min", decode_extreme},
    {"max", decode_extreme},
    {"neg", decode_negate},
    {"abs", decode_absolute},
    {"copysign", decode_copy_sign},
    {"testp", decode_test},
};

}  // namespace

Operand flushed(Decoder& decoder, Operand value, Type type) {
  const Operand style = style_of(decoder, type);
  return decoder.compute(soft<flush_soft>, {value, style, style, style});
}

Family float_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
