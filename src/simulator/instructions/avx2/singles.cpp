// Arithmetic on floats and halves, and conversions between them and integers.
#include "simulator/instructions/avx2/avx2.hpp"

#ifdef CUDRIVE_HAS_AVX2_HANDLERS
#include <numbers>

#include "simulator/numeric/elementary.hpp"
// This comes last.
#include "simulator/instructions/avx2/vectors.hpp"

namespace cudrive::sim::engine::avx2 {
namespace {

constexpr u32 kSign = 1u << 31;
constexpr u32 kExponent = 0x7f800000;
constexpr u32 kSmallestNormal = 1u << 23;

CUDRIVE_INLINE Floats floats(float value) { return {_mm256_set1_ps(value)}; }
CUDRIVE_INLINE Floats choose(Ints condition, Floats yes, Floats no) {
  return as_floats(choose(condition, bits_of(yes), bits_of(no)));
}

CUDRIVE_INLINE Floats add(Floats a, Floats b) { return {_mm256_add_ps(a.v, b.v)}; }
CUDRIVE_INLINE Floats subtract(Floats a, Floats b) { return {_mm256_sub_ps(a.v, b.v)}; }
CUDRIVE_INLINE Floats multiply(Floats a, Floats b) { return {_mm256_mul_ps(a.v, b.v)}; }
CUDRIVE_INLINE Floats divide(Floats a, Floats b) { return {_mm256_div_ps(a.v, b.v)}; }
CUDRIVE_INLINE Floats reciprocal(Floats a) { return divide(floats(1), a); }
CUDRIVE_INLINE Floats root(Floats a) { return {_mm256_sqrt_ps(a.v)}; }
CUDRIVE_INLINE Floats negate(Floats a) { return as_floats(bits_of(a) ^ ints(kSign)); }
CUDRIVE_INLINE Floats absolute(Floats a) { return as_floats(bits_of(a) & ints(~kSign)); }
CUDRIVE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return {_mm256_fmadd_ps(a.v, b.v, c.v)};
}
CUDRIVE_INLINE Ints copy_sign(Ints from, Ints to) {
  return (from & ints(kSign)) | (to & ints(~kSign));
}

CUDRIVE_INLINE Floats minimum(Floats a, Floats b) {
  const Ints tie = compare<_CMP_EQ_OQ>(a, b) & bits_of(a);
  return choose(compare<_CMP_LT_OQ>(a, b) | is_nan(b) | tie, a, b);
}
CUDRIVE_INLINE Floats maximum(Floats a, Floats b) {
  const Ints tie = compare<_CMP_EQ_OQ>(a, b) & bits_of(b);
  return choose(compare<_CMP_GT_OQ>(a, b) | is_nan(b) | tie, a, b);
}

CUDRIVE_INLINE Floats saturated(Floats a) {
  return choose(compare<_CMP_GT_OQ>(a, floats(0)), minimum(a, floats(1)), floats(0));
}

CUDRIVE_INLINE Floats divide_fast(Floats a, Floats b) {
  return choose(compare<_CMP_GT_OQ>(absolute(b), floats(0x1p126f)),
                multiply(a, as_floats(bits_of(b) & ints(kSign))), divide(a, b));
}

// ---- `.ftz` ----

CUDRIVE_INLINE Floats flushed(Floats a) {
  const Ints bits = bits_of(a);
  return as_floats(choose(equal(bits & ints(kExponent), ints(0)), bits & ints(kSign), bits));
}

template <auto Function, class... Inputs>
CUDRIVE_INLINE Floats flushing(Inputs... inputs) {
  return flushed(Function(flushed(inputs)...));
}

template <int Relation>
CUDRIVE_INLINE Ints compare_flushed(Floats a, Floats b) {
  return compare<Relation>(flushed(a), flushed(b));
}

// See flush_result in arithmetic/float.cpp.
CUDRIVE_INLINE Floats multiply_add_flushed(Floats a, Floats b, Floats c) {
  a = flushed(a), b = flushed(b), c = flushed(c);
  const Floats result = multiply_add(a, b, c);
  const Floats twice = multiply_add(add(a, a), b, add(c, c));
  const Ints rounded_up = equal(bits_of(absolute(result)), ints(kSmallestNormal)) &
                          compare<_CMP_LT_OQ>(absolute(twice), floats(0x1p-125f));
  return flushed(as_floats(bits_of(result) + rounded_up));
}
CUDRIVE_INLINE Floats multiply_flushed(Floats a, Floats b) {
  return multiply_add_flushed(a, b, floats(-0.0f));
}

// The call is through a volatile pointer, or the compiler could move the arithmetic out of it.
template <u32 Mode, Handler Nearest>
void directed(Warp& warp, const Instruction& instruction) {
  const volatile Handler handler = Nearest;
  const u32 before = _mm_getcsr();
  _mm_setcsr(before | Mode);
  handler(warp, instruction);
  _mm_setcsr(before);
}

// ---- Approximate functions, by the very steps of numeric/elementary.cpp ----

CUDRIVE_INLINE Floats reciprocal_root(Floats a) {
  return narrowed(doubles(1) / square_root(widened(a)));
}

CUDRIVE_INLINE Doubles series(Doubles x, std::size_t step, std::size_t last) {
  Doubles sum = doubles(elementary::kInverseFactorials[last]);
  for (std::size_t n = last; n > 1; n -= step)
    sum = sum * x + doubles(elementary::kInverseFactorials[n - step]);
  return sum;
}

CUDRIVE_INLINE Floats power_of_two(Floats a) {
  // These give their second operand if it is NaN.
  const Doubles x = widened({_mm256_min_ps(floats(200).v, _mm256_max_ps(floats(-200).v, a.v))});
  const Doubles power = whole<_MM_FROUND_TO_NEAREST_INT>(x);
  const Doubles rest = (x - power) * doubles(std::numbers::ln2);
  const Doubles scale = as_doubles({ints(0), (to_integers(power) + ints(1023)) << 20});
  return narrowed((doubles(1) + rest * series(rest, 1, 13)) * scale);
}

CUDRIVE_INLINE Floats logarithm(Floats a) {
  const Doubles x = widened(a);
  const Ints exponent = (bits_of(x * doubles(std::numbers::sqrt2)).high >> 20) - ints(1023);
  const Doubles near_one = x * as_doubles({ints(0), (ints(1023) - exponent) << 20});
  const Doubles s = (near_one - doubles(1)) / (near_one + doubles(1));
  Doubles sum = doubles(0);
  for (int n = 19; n > 0; n -= 2) sum = sum * (s * s) + doubles(1.0 / n);
  const Floats finite =
      narrowed(from_integers<true>(exponent) + doubles(2 * std::numbers::log2e) * s * sum);
  const Floats infinity = as_floats(ints(kExponent));
  const Floats special = choose(compare<_CMP_EQ_OQ>(a, floats(0)), negate(infinity), root(a));
  return choose(compare<_CMP_GT_OQ>(a, floats(0)) & compare<_CMP_LT_OQ>(a, infinity), finite,
                special);
}

// ---- Conversions ----

template <int Mode>
CUDRIVE_INLINE Floats whole(Floats a) {
  return {_mm256_round_ps(a.v, Mode | _MM_FROUND_NO_EXC)};
}

template <int Mode>
CUDRIVE_INLINE Ints to_signed(Floats a) {
  const Ints converted{_mm256_cvttps_epi32(whole<Mode>(a).v)};  // The least integer, if none fits.
  return (converted ^ compare<_CMP_GE_OQ>(a, floats(0x1p31f))) & ~is_nan(a);
}

CUDRIVE_INLINE Ints to_unsigned(Floats a) {
  const Ints converted = to_integers(widened(whole<_MM_FROUND_TO_ZERO>(a)));
  return (converted & compare<_CMP_GT_OQ>(a, floats(0))) | compare<_CMP_GE_OQ>(a, floats(0x1p32f));
}

CUDRIVE_INLINE Floats from_signed(Ints a) { return {_mm256_cvtepi32_ps(a.v)}; }
CUDRIVE_INLINE Floats from_unsigned(Ints a) { return narrowed(from_integers<false>(a)); }
CUDRIVE_INLINE Floats from_unsigned_16(Ints a) { return from_signed(extended<16, false>(a)); }
CUDRIVE_INLINE Ints from_bfloat(Ints a) { return a << 16; }

CUDRIVE_INLINE Floats from_half(Ints a) {
  const __m256i halves = extended<16, false>(a).v;
  return {_mm256_cvtph_ps(
      _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)))};
}

CUDRIVE_INLINE Ints to_half(Floats a) {
  const Ints halves{_mm256_cvtepu16_epi32(_mm256_cvtps_ph(a.v, _MM_FROUND_TO_NEAREST_INT))};
  return choose(is_nan(a), ints(kHalfNan), halves);
}

// A float has enough bits that rounding a sum or product of halves twice changes nothing.
template <auto Function>
CUDRIVE_INLINE Ints on_halves(Ints a, Ints b) {
  return to_half(Function(from_half(a), from_half(b)));
}

template <auto Function>
CUDRIVE_INLINE Ints on_pairs(Ints a, Ints b) {
  return on_halves<Function>(a, b) | on_halves<Function>(a >> 16, b >> 16) << 16;
}

template <auto Function>
constexpr Handler flushing_one = groupwise<&flushing<Function, Floats>>;
template <auto Function>
constexpr Handler flushing_two = groupwise<&flushing<Function, Floats, Floats>>;
template <int Relation>
constexpr Handler comparison = groupwise<static_cast<Ints (*)(Floats, Floats)>(&compare<Relation>)>;

// clang-format off
#define CUDRIVE_COMPARISON(name, relation) \
  {"setp." name, "f32", comparison<relation>}, \
  {"setp." name ".ftz", "f32", groupwise<&compare_flushed<relation>>}

#define CUDRIVE_DIRECTED(opcode, function) \
  {opcode ".rz", "f32", directed<_MM_ROUND_TOWARD_ZERO, groupwise<&function>>}, \
  {opcode ".rm", "f32", directed<_MM_ROUND_DOWN, groupwise<&function>>}, \
  {opcode ".rp", "f32", directed<_MM_ROUND_UP, groupwise<&function>>}

#define CUDRIVE_ON_FLOATS_AND_HALVES(opcode, function) \
  {opcode, "f32", groupwise<&function>}, {opcode, "f16", groupwise<&on_halves<&function>>}, \
  {opcode, "f16x2", groupwise<&on_pairs<&function>>}

#define CUDRIVE_TO_WHOLE(name, mode) \
  {"cvt." name ".f32", "f32", groupwise<static_cast<Floats (*)(Floats)>(&whole<mode>)>}, \
  {"cvt." name ".s32", "f32", groupwise<&to_signed<mode>>}
// clang-format on

constexpr Form kForms[] = {
    CUDRIVE_ON_FLOATS_AND_HALVES("add", add),
    CUDRIVE_ON_FLOATS_AND_HALVES("sub", subtract),
    CUDRIVE_ON_FLOATS_AND_HALVES("mul", multiply),
    CUDRIVE_DIRECTED("add", add),
    CUDRIVE_DIRECTED("mul", multiply),
    CUDRIVE_DIRECTED("fma", multiply_add),
    {"fma", "f32", groupwise<&multiply_add>},
    {"div", "f32", groupwise<&divide>},
    {"div.full", "f32", groupwise<&divide>},
    {"div.approx", "f32", groupwise<&divide_fast>},
    {"rcp", "f32", groupwise<&reciprocal>},
    {"rcp.approx", "f32", groupwise<&reciprocal>},
    {"sqrt", "f32", groupwise<&root>},
    {"sqrt.approx", "f32", groupwise<&root>},
    {"rsqrt.approx", "f32", groupwise<&reciprocal_root>},
    {"ex2.approx", "f32", groupwise<&power_of_two>},
    {"lg2.approx", "f32", groupwise<&logarithm>},
    {"neg", "f32", groupwise<&negate>},
    {"abs", "f32", groupwise<&absolute>},
    {"min", "f32", groupwise<&minimum>},
    {"max", "f32", groupwise<&maximum>},
    {"copysign", "f32", groupwise<&copy_sign>},
    {"add.ftz", "f32", flushing_two<&add>},
    {"sub.ftz", "f32", flushing_two<&subtract>},
    {"mul.ftz", "f32", groupwise<&multiply_flushed>},
    {"fma.ftz", "f32", groupwise<&multiply_add_flushed>},
    {"div.approx.ftz", "f32", flushing_two<&divide_fast>},
    {"rcp.approx.ftz", "f32", flushing_one<&reciprocal>},
    {"sqrt.approx.ftz", "f32", flushing_one<&root>},
    {"rsqrt.approx.ftz", "f32", flushing_one<&reciprocal_root>},
    {"ex2.approx.ftz", "f32", flushing_one<&power_of_two>},
    {"lg2.approx.ftz", "f32", flushing_one<&logarithm>},
    {"neg.ftz", "f32", flushing_one<&negate>},
    {"abs.ftz", "f32", flushing_one<&absolute>},
    {"min.ftz", "f32", flushing_two<&minimum>},
    {"max.ftz", "f32", flushing_two<&maximum>},
    CUDRIVE_COMPARISON("eq", _CMP_EQ_OQ),
    CUDRIVE_COMPARISON("ne", _CMP_NEQ_OQ),
    CUDRIVE_COMPARISON("lt", _CMP_LT_OQ),
    CUDRIVE_COMPARISON("le", _CMP_LE_OQ),
    CUDRIVE_COMPARISON("gt", _CMP_GT_OQ),
    CUDRIVE_COMPARISON("ge", _CMP_GE_OQ),
    CUDRIVE_COMPARISON("equ", _CMP_EQ_UQ),
    CUDRIVE_COMPARISON("neu", _CMP_NEQ_UQ),
    CUDRIVE_COMPARISON("ltu", _CMP_NGE_UQ),
    CUDRIVE_COMPARISON("leu", _CMP_NGT_UQ),
    CUDRIVE_COMPARISON("gtu", _CMP_NLE_UQ),
    CUDRIVE_COMPARISON("geu", _CMP_NLT_UQ),
    CUDRIVE_TO_WHOLE("rni", _MM_FROUND_TO_NEAREST_INT),
    CUDRIVE_TO_WHOLE("rzi", _MM_FROUND_TO_ZERO),
    CUDRIVE_TO_WHOLE("rmi", _MM_FROUND_TO_NEG_INF),
    CUDRIVE_TO_WHOLE("rpi", _MM_FROUND_TO_POS_INF),
    {"cvt.rzi.u32", "f32", groupwise<&to_unsigned>},
    {"cvt.sat.f32", "f32", groupwise<&saturated>},
    {"cvt.f32", "s32", groupwise<&from_signed>},
    {"cvt.f32", "u32", groupwise<&from_unsigned>},
    {"cvt.f32", "u16", groupwise<&from_unsigned_16>},
    {"cvt.f32", "f16", groupwise<&from_half>},
    {"cvt.f32", "bf16", groupwise<&from_bfloat>},
    {"cvt.f16", "f32", groupwise<&to_half>},
};

}  // namespace

std::span<const Form> single_forms() { return kForms; }

}  // namespace cudrive::sim::engine::avx2
#endif
