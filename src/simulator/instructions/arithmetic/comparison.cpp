// Comparison and selection.
#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr std::string_view kWordTypes = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
constexpr std::string_view kComparedTypes =
    "b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";

// A comparison is the set of relations for which it is true.
enum Relation : u32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
u32 compare(T a, T b, u32 relations) {
  if constexpr (std::is_integral_v<T>) {
    return relations >> ((a >= b) + (a > b)) & 1;
  } else {
    return relations >> (3 - 3 * (a < b) - 2 * (a == b) - (a > b)) & 1;
  }
}

u32 compare_halves(u64 a, u64 b, u32 relations, u32 shift, Format format) {
  return compare(widen(a >> shift, format), widen(b >> shift, format), relations);
}

// `table` gives the result for each value of a + 2 * b.
u32 combine(bool a, bool b, u32 table) { return table >> (a + 2 * b) & 1; }

u64 select(u64 a, u64 b, u64 condition) { return b ^ ((a ^ b) & (0 - (condition & 1))); }

u64 select_halves(bool low, bool high, u64 truth) {
  return (low ? truth : 0) | (high ? truth << 16 : 0);
}

u32 take_relations(Decoder& d, Type type) {
  // In each list, a comparison's position is one less than its set of relations.
  if (type.is_float()) {
    return static_cast<u32>(1 +
                            d.require_one_of("lt eq le gt ne ge num nan ltu equ leu gtu neu geu"));
  }
  constexpr u32 kUnsigned[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  if (const int choice = type.is_signed() ? -1 : d.take_one_of("lo ls hi hs"); choice >= 0)
    return kUnsigned[choice];
  return static_cast<u32>(1 + d.require_one_of("lt eq le gt ne ge"));
}

// The comparison of operands 1 and 2, combined with operand 3 if the statement says how.
class Comparison {
 public:
  Comparison(Decoder& d, Type type)
      : d_(d),
        type_(type),
        relations_(take_relations(d, type)),
        a_(d.source(1, type)),
        b_(d.source(2, type)),
        combination_(d.take_one_of("and or xor")) {
    if (type.is_float() && type != kF64 && d.take("ftz")) {
      a_ = flushed(d, a_, type);
      b_ = flushed(d, b_, type);
    }
  }

  // The second result is for a pair's upper halves, or else the opposite comparison.
  Operand emit(Operand result, bool second = false) {
    constexpr u64 kTables[] = {0b1000, 0b1110, 0b0110};
    const bool upper = second && type_.is_pair();
    const Handler handler = !type_.is_float()               ? CUDRIVE_FOR_INTEGER(type_, compare)
                            : has_16_bits(format_of(type_)) ? lanewise<&compare_halves>
                                                            : CUDRIVE_FOR_FLOAT(type_, compare);
    const Operand plain = combination_ < 0 ? result : d_.temporary();
    d_.emit(handler, {plain, a_, b_, d_.constant(second && !upper ? ~relations_ : relations_),
                      d_.constant(upper ? 16 : 0), d_.constant(format_of(type_))});
    if (combination_ >= 0) {
      d_.emit(lanewise<&combine>,
              {result, plain, d_.source(3, kPred), d_.constant(kTables[combination_])});
    }
    return result;
  }

 private:
  Decoder& d_;
  Type type_;
  u32 relations_;
  Operand a_;
  Operand b_;
  int combination_;
};

void decode_setp(Decoder& d) {
  Comparison comparison(d, d.take_type(kComparedTypes));
  const auto [first, second] = d.split(0);
  // The first destination may also be operand 3, so the second result is worked out before it.
  const Operand other = second ? comparison.emit(d.temporary(), true) : Operand{};
  comparison.emit(d.destination(*first, kPred));
  if (second) d.emit(copy_bits, {d.destination(*second, kPred), other});
}

void decode_set(Decoder& d) {
  const Type result = d.take_type("u16 s16 u32 s32 f16 f16x2 bf16 bf16x2 f32");
  const Type type = d.take_type(kComparedTypes);
  Comparison comparison(d, type);
  const Operand first = comparison.emit(d.temporary());
  const u64 one = narrow(1, format_of(result), Rounding::nearest);
  if (type.is_pair()) {
    d.emit(lanewise<&select_halves>,
           {d.destination(0, kB32), first, comparison.emit(d.temporary(), true),
            d.constant(result.is_float() ? one : 0xffff)});
  } else {
    d.emit(lanewise<&select>,
           {d.destination(0, result), d.constant(result.is_float() ? one : ~u64{0}), d.constant(0),
            first});
  }
}

void decode_selp(Decoder& d) {
  const Type type = d.take_type(kWordTypes);
  d.emit_plain(lanewise_for<&select>(type), type, {type, type, kPred});
}

void decode_slct(Decoder& d) {
  const Type type = d.take_type(kWordTypes);
  const Type tested = d.take_type("s32 f32");
  Operand value = d.source(3, tested);
  if (tested == kF32 && d.take("ftz")) value = flushed(d, value, tested);
  const Operand condition =
      d.compute(tested == kF32 ? lanewise<&compare<float>> : lanewise<&compare<s32>>,
                {value, d.constant(0), d.constant(kGreater | kEqual)});
  d.emit_plain(lanewise<&select>, type, {type, type}).operands[3] = condition;
}

constexpr Opcode kOpcodes[] = {
    {"setp", decode_setp}, {"selp", decode_selp}, {"set", decode_set}, {"slct", decode_slct}};

}  // namespace

Family comparison_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
