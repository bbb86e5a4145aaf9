// Integer arithmetic, logic, comparisons and moves.
#include "simulator/instructions/avx2/avx2.hpp"

#ifdef CUDRIVE_HAS_AVX2_HANDLERS
#include "simulator/instructions/avx2/vectors.hpp"

namespace cudrive::sim::engine::avx2 {
namespace {

template <bool IsSigned>
CUDRIVE_INLINE Ints less(Ints a, Ints b) {
  return IsSigned ? signed_less(a, b) : unsigned_less(a, b);
}

template <bool IsSigned>
CUDRIVE_INLINE Longs lengthen(Ints a) {
  return {a, IsSigned ? signed_shift(a, 31) : ints(0)};
}

template <bool IsSigned>
CUDRIVE_INLINE Longs multiply_wide(Ints a, Ints b) {
  const __m256i odd_a = _mm256_srli_epi64(a.v, 32), odd_b = _mm256_srli_epi64(b.v, 32);
  const __m256i even = IsSigned ? _mm256_mul_epi32(a.v, b.v) : _mm256_mul_epu32(a.v, b.v);
  const __m256i odd = IsSigned ? _mm256_mul_epi32(odd_a, odd_b) : _mm256_mul_epu32(odd_a, odd_b);
  return {{_mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xaa)},
          {_mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xaa)}};
}

// With these, the templates below work on 64 bits too.
CUDRIVE_INLINE Longs operator+(Longs a, Longs b) {
  const Ints low = a.low + b.low;
  return {low, a.high + b.high - unsigned_less(low, a.low)};
}
CUDRIVE_INLINE Longs operator-(Longs a, Longs b) {
  return {a.low - b.low, a.high - b.high + unsigned_less(a.low, b.low)};
}
CUDRIVE_INLINE Longs operator*(Longs a, Longs b) {
  const Longs lowest = multiply_wide<false>(a.low, b.low);
  return {lowest.low, lowest.high + a.low * b.high + a.high * b.low};
}
CUDRIVE_INLINE Longs operator&(Longs a, Longs b) { return {a.low & b.low, a.high & b.high}; }
CUDRIVE_INLINE Longs operator|(Longs a, Longs b) { return {a.low | b.low, a.high | b.high}; }
CUDRIVE_INLINE Longs operator^(Longs a, Longs b) { return {a.low ^ b.low, a.high ^ b.high}; }
CUDRIVE_INLINE Longs operator~(Longs a) { return {~a.low, ~a.high}; }

// Of the two terms that move bits between the halves, one has a count that gives zero.
CUDRIVE_INLINE Longs operator<<(Longs a, Ints count) {
  return {a.low << count,
          a.high << count | a.low >> (ints(32) - count) | a.low << (count - ints(32))};
}
CUDRIVE_INLINE Longs operator>>(Longs a, Ints count) {
  return {a.low >> count | a.high << (ints(32) - count) | a.high >> (count - ints(32)),
          a.high >> count};
}

CUDRIVE_INLINE Ints equal(Longs a, Longs b) { return equal(a.low, b.low) & equal(a.high, b.high); }

template <bool IsSigned>
CUDRIVE_INLINE Ints less(Longs a, Longs b) {
  return choose(equal(a.high, b.high), unsigned_less(a.low, b.low), less<IsSigned>(a.high, b.high));
}

CUDRIVE_INLINE Ints signs(Ints a) { return signed_shift(a, 31); }
CUDRIVE_INLINE Longs signs(Longs a) { return {signs(a.high), signs(a.high)}; }

// The operations on one of PTX's integer types. Only those that depend on the sign or on the
// upper bits of a word need more than the versions for u32 and u64.
template <int Bits, bool IsSigned>
struct Integer {
  using T = std::conditional_t<Bits == 64, Longs, Ints>;

  CUDRIVE_INLINE static T exact(T a) {
    if constexpr (Bits < 32) return extended<Bits, IsSigned>(a);
    return a;
  }

  CUDRIVE_INLINE static T copy(T a) { return a; }
  CUDRIVE_INLINE static T add(T a, T b) { return a + b; }
  CUDRIVE_INLINE static T subtract(T a, T b) { return a - b; }
  CUDRIVE_INLINE static T negate(T a) { return (a ^ a) - a; }
  CUDRIVE_INLINE static T multiply(T a, T b) { return a * b; }
  CUDRIVE_INLINE static T multiply_add(T a, T b, T c) { return a * b + c; }
  CUDRIVE_INLINE static T both(T a, T b) { return a & b; }
  CUDRIVE_INLINE static T either(T a, T b) { return a | b; }
  CUDRIVE_INLINE static T differ(T a, T b) { return a ^ b; }
  CUDRIVE_INLINE static T invert(T a) { return ~a; }
  CUDRIVE_INLINE static T select(T a, T b, Ints predicate) { return choose(predicate << 31, a, b); }
  CUDRIVE_INLINE static T shift_left(T a, Ints count) { return a << count; }
  CUDRIVE_INLINE static T shift_right(T a, Ints count) {
    a = exact(a);
    return IsSigned ? ((a ^ signs(a)) >> count) ^ signs(a) : a >> count;
  }
  CUDRIVE_INLINE static T absolute(T a) { return (a ^ signs(a)) - signs(a); }

  CUDRIVE_INLINE static Ints eq(T a, T b) { return equal(exact(a), exact(b)); }
  CUDRIVE_INLINE static Ints ne(T a, T b) { return ~eq(a, b); }
  CUDRIVE_INLINE static Ints lt(T a, T b) { return less<IsSigned>(exact(a), exact(b)); }
  CUDRIVE_INLINE static Ints gt(T a, T b) { return lt(b, a); }
  CUDRIVE_INLINE static Ints le(T a, T b) { return ~lt(b, a); }
  CUDRIVE_INLINE static Ints ge(T a, T b) { return ~lt(a, b); }
  CUDRIVE_INLINE static T minimum(T a, T b) { return choose(lt(a, b), a, b); }
  CUDRIVE_INLINE static T maximum(T a, T b) { return choose(lt(a, b), b, a); }

  // The rest are for at most 32 bits.
  CUDRIVE_INLINE static Longs to_64_bits(T a) { return lengthen<IsSigned>(exact(a)); }
  CUDRIVE_INLINE static T exact_product(T a, T b) { return exact(a) * exact(b); }
  CUDRIVE_INLINE static T high_product(T a, T b) { return multiply_wide<IsSigned>(a, b).high; }
  CUDRIVE_INLINE static Longs wide_multiply_add(T a, T b, Longs c) {
    return multiply_wide<IsSigned>(a, b) + c;
  }

  // The quotient of two doubles is never so near a whole number that it is rounded across it.
  CUDRIVE_INLINE static T divide(T a, T b) {
    const Doubles quotient = from_integers<IsSigned>(a) / from_integers<IsSigned>(b);
    return to_integers(whole<_MM_FROUND_TO_ZERO>(quotient)) | equal(b, ints(0));
  }
  CUDRIVE_INLINE static T modulo(T a, T b) { return (a - divide(a, b) * b) | equal(b, ints(0)); }

  CUDRIVE_INLINE static T extract_field(T a, Ints position, Ints length) {
    length = length & ints(0xff);
    const Ints unused = ints(32) - least(length, ints(32));
    return shift_right(shift_right(a, position & ints(0xff)) << unused, unused);
  }
};

using U8 = Integer<8, false>;
using S8 = Integer<8, true>;
using U16 = Integer<16, false>;
using S16 = Integer<16, true>;
using U32 = Integer<32, false>;
using S32 = Integer<32, true>;
using U64 = Integer<64, false>;
using S64 = Integer<64, true>;

template <bool Left>
CUDRIVE_INLINE Ints funnel_shift(Ints low, Ints high, Ints count) {
  const Ints right = Left ? ints(32) - (count & ints(31)) : count & ints(31);
  return low >> right | high << (ints(32) - right);
}

CUDRIVE_INLINE Ints count_ones(Ints a) {
  a = a - (a >> 1 & ints(0x55555555));
  a = (a & ints(0x33333333)) + (a >> 2 & ints(0x33333333));
  return ((a + (a >> 4)) & ints(0x0f0f0f0f)) * ints(0x01010101) >> 24;
}

CUDRIVE_INLINE Ints count_leading_zeros(Ints a) {
  return least(ints(1023 + 31) - (bits_of(from_integers<false>(a)).high >> 20), ints(32));
}

CUDRIVE_INLINE Longs pack_words(Ints low, Ints high) { return {low, high}; }
CUDRIVE_INLINE Ints pack_halves(Ints low, Ints high) { return U16::exact(low) | high << 16; }

template <bool IsLong>
void unpack(Warp& warp, const Instruction& instruction) {
  const Register& packed = warp.read(instruction.operands[0]);
  WarpInts low, high;
  for (int group = 0; group < kGroups; ++group) {
    low.groups[group] = group_of(packed.low, group);
    high.groups[group] = IsLong ? group_of(packed.high, group) : low.groups[group] >> 16;
  }
  assign(warp.write(instruction.operands[1]).low, warp.active(), low);
  assign(warp.write(instruction.operands[2]).low, warp.active(), high);
}

constexpr std::string_view kShort = "pred b16 b32 u16 u32 s16 s32 f32";
constexpr std::string_view kLong = "b64 u64 s64 f64";
constexpr std::string_view kShortIntegers = "u16 u32 s16 s32";
constexpr std::string_view kLongIntegers = "u64 s64";

// clang-format off
#define CUDRIVE_BY_WIDTH(stem, function, short_types, long_types) \
  {stem, short_types, groupwise<&U32::function>}, {stem, long_types, groupwise<&U64::function>}

#define CUDRIVE_BY_TYPE(stem, function) \
  {stem, "b16 u16", groupwise<&U16::function>}, {stem, "s16", groupwise<&S16::function>}, \
  {stem, "b32 u32", groupwise<&U32::function>}, {stem, "s32", groupwise<&S32::function>}, \
  {stem, "b64 u64", groupwise<&U64::function>}, {stem, "s64", groupwise<&S64::function>}

#define CUDRIVE_BY_SIGN(stem, function) \
  {stem, "u32", groupwise<&U32::function>}, {stem, "s32", groupwise<&S32::function>}

#define CUDRIVE_EQUALITY(stem, function) \
  {stem, "b16 u16 s16", groupwise<&U16::function>}, \
  CUDRIVE_BY_WIDTH(stem, function, "b32 u32 s32", "b64 u64 s64")
// clang-format on

constexpr Form kForms[] = {
    CUDRIVE_BY_WIDTH("mov", copy, kShort, kLong),
    CUDRIVE_BY_WIDTH("selp", select, kShort, kLong),
    CUDRIVE_BY_WIDTH("add", add, kShortIntegers, kLongIntegers),
    CUDRIVE_BY_WIDTH("sub", subtract, kShortIntegers, kLongIntegers),
    CUDRIVE_BY_WIDTH("neg", negate, kShortIntegers, kLongIntegers),
    CUDRIVE_BY_WIDTH("mul.lo", multiply, kShortIntegers, kLongIntegers),
    CUDRIVE_BY_WIDTH("mad.lo", multiply_add, kShortIntegers, kLongIntegers),
    CUDRIVE_BY_WIDTH("and", both, kShort, kLong),
    CUDRIVE_BY_WIDTH("or", either, kShort, kLong),
    CUDRIVE_BY_WIDTH("xor", differ, kShort, kLong),
    CUDRIVE_BY_WIDTH("not", invert, kShort, kLong),
    CUDRIVE_BY_WIDTH("shl", shift_left, kShort, kLong),
    CUDRIVE_BY_WIDTH("abs", absolute, "s32", "s64"),
    CUDRIVE_BY_TYPE("shr", shift_right),
    CUDRIVE_BY_TYPE("min", minimum),
    CUDRIVE_BY_TYPE("max", maximum),
    CUDRIVE_EQUALITY("setp.eq", eq),
    CUDRIVE_EQUALITY("setp.ne", ne),
    CUDRIVE_BY_TYPE("setp.lt", lt),
    CUDRIVE_BY_TYPE("setp.le", le),
    CUDRIVE_BY_TYPE("setp.gt", gt),
    CUDRIVE_BY_TYPE("setp.ge", ge),
    CUDRIVE_BY_SIGN("mul.hi", high_product),
    CUDRIVE_BY_SIGN("mad.wide", wide_multiply_add),
    CUDRIVE_BY_SIGN("div", divide),
    CUDRIVE_BY_SIGN("rem", modulo),
    {"mul.wide", "u16", groupwise<&U16::exact_product>},
    {"mul.wide", "s16", groupwise<&S16::exact_product>},
    {"mul.wide", "u32", groupwise<&multiply_wide<false>>},
    {"mul.wide", "s32", groupwise<&multiply_wide<true>>},
    {"bfe", "u32", groupwise<&U32::extract_field>},
    {"shf.l.wrap", "b32", groupwise<&funnel_shift<true>>},
    {"shf.r.wrap", "b32", groupwise<&funnel_shift<false>>},
    {"popc", "b32", groupwise<&count_ones>},
    {"clz", "b32", groupwise<&count_leading_zeros>},
    {"cvta.global", "u64", groupwise<&U64::copy>},
    {"cvta.to.global", "u64", groupwise<&U64::copy>},
    {"cvt.u16", "u32 u64", groupwise<&U32::copy>},
    {"cvt.u32", "u64", groupwise<&U32::copy>},
    {"cvt.u32", "u8", groupwise<&U8::exact>},
    {"cvt.u32", "u16", groupwise<&U16::exact>},
    {"cvt.s16", "s8", groupwise<&S8::exact>},
    {"cvt.s32", "s8", groupwise<&S8::exact>},
    {"cvt.s32", "s16", groupwise<&S16::exact>},
    {"cvt.u64", "u16", groupwise<&U16::to_64_bits>},
    {"cvt.u64", "u32", groupwise<&U32::to_64_bits>},
    {"cvt.s64", "s32", groupwise<&S32::to_64_bits>},
};

}  // namespace

std::span<const Form> integer_forms() { return kForms; }

Handler packing_handler(bool packs, bool is_long) {
  if (packs) return is_long ? groupwise<&pack_words> : groupwise<&pack_halves>;
  return is_long ? &unpack<true> : &unpack<false>;
}

}  // namespace cudrive::sim::engine::avx2
#endif
