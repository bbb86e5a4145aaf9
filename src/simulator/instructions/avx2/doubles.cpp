// Arithmetic on doubles, and conversions to and from them.
#include "simulator/instructions/avx2/avx2.hpp"

#ifdef CUDRIVE_HAS_AVX2_HANDLERS
#include "simulator/instructions/avx2/vectors.hpp"

namespace cudrive::sim::engine::avx2 {
namespace {

constexpr u32 kSign = 1u << 31;

CUDRIVE_INLINE Doubles add(Doubles a, Doubles b) { return a + b; }
CUDRIVE_INLINE Doubles subtract(Doubles a, Doubles b) { return a - b; }
CUDRIVE_INLINE Doubles multiply(Doubles a, Doubles b) { return a * b; }
CUDRIVE_INLINE Doubles divide(Doubles a, Doubles b) { return a / b; }
CUDRIVE_INLINE Doubles reciprocal(Doubles a) { return doubles(1) / a; }
CUDRIVE_INLINE Doubles negate(Longs a) { return as_doubles({a.low, a.high ^ ints(kSign)}); }
CUDRIVE_INLINE Doubles absolute(Longs a) { return as_doubles({a.low, a.high & ints(~kSign)}); }
CUDRIVE_INLINE Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
  return {_mm256_fmadd_pd(a.first, b.first, c.first),
          _mm256_fmadd_pd(a.second, b.second, c.second)};
}

template <int Relation>
CUDRIVE_INLINE Doubles extreme(Longs a, Longs b) {
  const Doubles x = as_doubles(a), y = as_doubles(b);
  const Ints tie = compare<_CMP_EQ_OQ>(x, y) & (Relation == _CMP_LT_OQ ? a : b).high;
  return as_doubles(choose(compare<Relation>(x, y) | compare<_CMP_UNORD_Q>(y, y) | tie, a, b));
}

// Like a GPU's, the host's conversions keep what they can of a NaN, so these give plain bits.
CUDRIVE_INLINE Longs from_single(Floats a) { return bits_of(widened(a)); }
CUDRIVE_INLINE Ints to_single(Doubles a) { return bits_of(narrowed(a)); }

template <bool IsSigned>
CUDRIVE_INLINE Longs from_integer(Ints a) {
  return bits_of(from_integers<IsSigned>(a));
}

template <int Mode>
CUDRIVE_INLINE Ints to_signed(Doubles a) {
  const Doubles rounded = whole<Mode>(a);
  const Ints below = compare<_CMP_NGE_UQ>(rounded, doubles(-0x1p31));  // Or NaN.
  return choose(compare<_CMP_GE_OQ>(rounded, doubles(0x1p31)), ints(~kSign),
                choose(below, ints(kSign), to_integers(rounded)));
}

template <int Relation>
constexpr Handler comparison =
    groupwise<static_cast<Ints (*)(Doubles, Doubles)>(&compare<Relation>)>;

constexpr Form kForms[] = {
    {"add", "f64", groupwise<&add>},
    {"sub", "f64", groupwise<&subtract>},
    {"mul", "f64", groupwise<&multiply>},
    {"fma", "f64", groupwise<&multiply_add>},
    {"div", "f64", groupwise<&divide>},
    {"rcp", "f64", groupwise<&reciprocal>},
    {"sqrt", "f64", groupwise<&square_root>},
    {"neg", "f64", groupwise<&negate>},
    {"abs", "f64", groupwise<&absolute>},
    {"min", "f64", groupwise<&extreme<_CMP_LT_OQ>>},
    {"max", "f64", groupwise<&extreme<_CMP_GT_OQ>>},
    {"setp.eq", "f64", comparison<_CMP_EQ_OQ>},
    {"setp.ne", "f64", comparison<_CMP_NEQ_OQ>},
    {"setp.lt", "f64", comparison<_CMP_LT_OQ>},
    {"setp.le", "f64", comparison<_CMP_LE_OQ>},
    {"setp.gt", "f64", comparison<_CMP_GT_OQ>},
    {"setp.ge", "f64", comparison<_CMP_GE_OQ>},
    {"setp.equ", "f64", comparison<_CMP_EQ_UQ>},
    {"setp.neu", "f64", comparison<_CMP_NEQ_UQ>},
    {"setp.ltu", "f64", comparison<_CMP_NGE_UQ>},
    {"setp.leu", "f64", comparison<_CMP_NGT_UQ>},
    {"setp.gtu", "f64", comparison<_CMP_NLE_UQ>},
    {"setp.geu", "f64", comparison<_CMP_NLT_UQ>},
    {"cvt.f64", "f32", groupwise<&from_single>},
    {"cvt.f32", "f64", groupwise<&to_single>},
    {"cvt.f64", "s32", groupwise<&from_integer<true>>},
    {"cvt.f64", "u32", groupwise<&from_integer<false>>},
    {"cvt.rni.s32", "f64", groupwise<&to_signed<_MM_FROUND_TO_NEAREST_INT>>},
    {"cvt.rzi.s32", "f64", groupwise<&to_signed<_MM_FROUND_TO_ZERO>>},
};

}  // namespace

std::span<const Form> double_forms() { return kForms; }

}  // namespace cudrive::sim::engine::avx2
#endif
