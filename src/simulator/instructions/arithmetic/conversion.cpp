// Conversions between integer and floating-point types.
#include <cmath>

#include "simulator/instructions/arithmetic/integer.hpp"
#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr std::string_view kConvertedTypes = "u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f32 f64";
constexpr std::string_view kIntegerRoundings = "rni rzi rmi rpi";

template <class T>
T identity(T a) {
  return a;
}

template <class To, class From>
To cast(From a) {
  return static_cast<To>(a);
}

u64 largest(Type type) { return low_bits(type.bits - (type.is_signed() ? 1u : 0u)); }
s64 smallest(Type type) { return type.is_signed() ? static_cast<s64>(~largest(type)) : 0; }

u64 clamp_integer(u64 a, bool is_signed, s64 least, u64 most) {
  if (is_signed && static_cast<s64>(a) < 0)
    return static_cast<u64>(std::max(static_cast<s64>(a), least));
  return std::min(a, most);
}

u64 integer_to_float(u64 a, bool is_signed, Format format, Rounding rounding) {
  const bool negative = is_signed && a >> 63;
  return from_integer(negative ? 0 - a : a, negative, format, rounding);
}

u64 float_to_integer(double a, Rounding rounding, s64 least, u64 most, u64 for_nan) {
  if (a != a) return for_nan;
  const double whole = round_to_integral(a, rounding);
  if (whole <= static_cast<double>(least)) return static_cast<u64>(least);
  if (whole >= static_cast<double>(most)) return most;
  return whole < 0 ? static_cast<u64>(static_cast<s64>(whole)) : static_cast<u64>(whole);
}

// This is arithmetic on a GPU, so it gives the usual NaN.
float flush_single(u64 a) { return from_bits<float>(flush_subnormal(a, kSingle)); }

double half_to_double(u64 a, Format format) {
  const double value = widen(a, format);
  return with_gpu_nan(value, value);
}

// Unlike arithmetic, narrowing a double keeps what it can of a NaN.
u32 double_to_single(double a, Rounding rounding, bool flushes) {
  if (flushes && std::fabs(widen(narrow(2 * a, kSingle, rounding), kSingle)) < 0x1p-125) {
    return std::signbit(a) ? 0x80000000 : 0;
  }
  if (rounding == Rounding::nearest || a != a) return std::bit_cast<u32>(static_cast<float>(a));
  return static_cast<u32>(narrow(a, kSingle, rounding));
}

u64 double_to_half(double a, Rounding rounding) {
  const u64 bits = to_bits(a);
  return a == a ? narrow(a, kHalf, rounding)
                : (bits >> 48 & 0x8000) | 0x7e00 | (bits >> 42 & 0x1ff);
}

u64 double_to_bfloat(double a, Rounding rounding) {
  return a == a ? narrow(a, kBfloat, rounding) : double_to_single(a, rounding, false) >> 16;
}

// A GPU only shifts, so a NaN keeps its bits.
u64 bfloat_to_single(u64 a) { return a << 16; }

u64 pack_saturating(s32 high, s32 low, u64 rest, u32 bits, bool is_signed) {
  const Type type{is_signed ? Type::signed_integer : Type::unsigned_integer, static_cast<u8>(bits)};
  const auto field = [&](s64 value) {
    return clamp_integer(static_cast<u64>(value), true, smallest(type), largest(type)) &
           low_bits(bits);
  };
  return (rest << bits | field(high)) << bits | field(low);
}

void convert_integer_to_integer(Decoder& d, Type to, Type from) {
  const Operand result = d.destination(0, to), input = d.source(1, from);
  if (d.take("sat")) {
    d.emit(lanewise<&clamp_integer>,
           {result, d.compute(integer_extension(from), {input}), d.constant(from.is_signed()),
            d.constant(static_cast<u64>(smallest(to))), d.constant(largest(to))});
    return;
  }
  d.emit(integer_extension(to.bits <= from.bits ? to : from), {result, input});
  // The register may be wider than the type, and is filled as that type says.
  if (from.is_signed() && !to.is_signed() && from.bits < to.bits && to.bits < 64) {
    d.emit(integer_extension(to), {result, result});
  }
}

Operand rounding_operand(Decoder& d, int rounding) {
  return d.constant(static_cast<u64>(std::max(rounding, 0)));
}

void convert_integer_to_float(Decoder& d, Type to, Type from) {
  const Operand result = d.destination(0, to), input = d.source(1, from);
  const int rounding = d.require_one_of(kRoundings);
  const Operand wide = d.compute(integer_extension(from), {input});
  if (rounding == 0 && to.bits != 16 && (from.bits < 64 || from.is_signed())) {
    d.emit(to == kF32 ? lanewise<&cast<float, s64>> : lanewise<&cast<double, s64>>, {result, wide});
  } else {
    d.emit(lanewise<&integer_to_float>, {result, wide, d.constant(from.is_signed()),
                                         d.constant(format_of(to)), rounding_operand(d, rounding)});
  }
}

Operand source_as_double(Decoder& d, Type from, bool flushes) {
  Operand input = d.source(1, from);
  if (flushes && from == kBf16) input = flushed(d, input, from);
  if (flushes && from == kF32) input = d.compute(lanewise<&flush_single>, {input});
  return from == kF64
             ? input
             : d.compute(from == kF32 ? lanewise<&cast<double, float>> : lanewise<&half_to_double>,
                         {input, d.constant(format_of(from))});
}

void convert_float_to_integer(Decoder& d, Type to, Type from, bool flushes) {
  d.take("sat");  // It always saturates.
  const u64 top_bit = to.is_signed() ? static_cast<u64>(smallest(to)) : u64{1} << (to.bits - 1);
  d.emit(lanewise<&float_to_integer>,
         {d.destination(0, to), source_as_double(d, from, flushes),
          rounding_operand(d, d.require_one_of(kIntegerRoundings)),
          d.constant(static_cast<u64>(smallest(to))), d.constant(largest(to)),
          d.constant(from == kF64 || to.bits == 64 ? top_bit : 0)});
}

void convert_float_to_float(Decoder& d, Type to, Type from, bool flushes) {
  if (from == kBf16 && to == kF32 && !flushes) {
    d.emit_plain(lanewise<&bfloat_to_single>, to, {from});
    return;
  }
  Operand value = source_as_double(d, from, flushes);
  if (const int integral = to == from ? d.take_one_of(kIntegerRoundings) : -1; integral >= 0) {
    value = d.compute(lanewise<&round_to_integral>, {value, rounding_operand(d, integral)});
  }
  const Operand result = d.destination(0, to);
  const Operand rounding =
      rounding_operand(d, to.bits < from.bits              ? d.require_one_of(kRoundings)
                          : to.is_bfloat != from.is_bfloat ? d.take_one_of(kRoundings)
                                                           : 0);
  if (from == kF64 && to != kF64) {
    d.emit(to == kF32    ? lanewise<&double_to_single>
           : to == kBf16 ? lanewise<&double_to_bfloat>
                         : lanewise<&double_to_half>,
           {result, value, rounding, d.constant(flushes)});
  } else {
    d.emit(lanewise<&narrow>, {result, value, d.constant(format_of(to)), rounding});
  }
}

void decode_pack(Decoder& d) {
  d.require_one_of("sat");
  const int choice = d.require_one_of("u2 s2 u4 s4 u8 s8 u16 s16");
  const u32 bits = 2u << choice / 2;
  const Type from = d.take_type("s32");
  const Operand rest = bits == 16 ? d.constant(0) : d.source(3, d.take_type("b32"));
  d.emit(lanewise<&pack_saturating>, {d.destination(0, kB32), d.source(1, from), d.source(2, from),
                                      rest, d.constant(bits), d.constant(choice % 2 == 1)});
}

void decode_convert(Decoder& d) {
  if (d.take("pack")) return decode_pack(d);
  if (decode_narrow_conversion(d)) return;
  const Type to = d.take_type(kConvertedTypes);
  const Type from = d.take_type(kConvertedTypes);
  const bool flushes = (to == kF32 || from == kF32) && d.take("ftz");
  if (!to.is_float()) {
    return from.is_float() ? convert_float_to_integer(d, to, from, flushes)
                           : convert_integer_to_integer(d, to, from);
  }
  from.is_float() ? convert_float_to_float(d, to, from, flushes)
                  : convert_integer_to_float(d, to, from);
  if (d.take("sat")) {
    const Operand result = d.destination(0, to);
    d.emit(lanewise<&saturate>, {result, result, d.constant(format_of(to))});
  }
}

constexpr Opcode kOpcodes[] = {{"cvt", decode_convert}};

}  // namespace

Handler integer_extension(Type type) {
  if (type.bits == 8) return type.is_signed() ? lanewise<&identity<s8>> : lanewise<&identity<u8>>;
  return CUDRIVE_FOR_INTEGER(type, identity);
}

Family conversion_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
