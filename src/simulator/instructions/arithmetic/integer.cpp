// Integer arithmetic.
#include "simulator/instructions/arithmetic/integer.hpp"

#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

u64 add(u64 a, u64 b) { return a + b; }
u64 subtract(u64 a, u64 b) { return a - b; }
u64 negate(u64 a) { return 0 - a; }
u64 multiply(u64 a, u64 b) { return a * b; }
u64 multiply_add(u64 a, u64 b, u64 c) { return a * b + c; }
s64 add_saturating(s32 a, s32 b) { return saturate_to_s32(s64{a} + b); }
s64 subtract_saturating(s32 a, s32 b) { return saturate_to_s32(s64{a} - b); }

template <class T>
u64 multiply_wide(T a, T b) {
  return static_cast<u64>(a) * static_cast<u64>(b);
}

s64 multiply_24(u32 a, u32 b, bool is_signed, u32 shift) {
  return extend(a, 24, is_signed) * extend(b, 24, is_signed) >> shift;
}

// Division by zero is undefined in PTX. These are the values that GPUs give.
template <class T>
u64 divide(T a, T b) {
  if (b == 0) return ~u64{0};
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0 - static_cast<u64>(a);
  return static_cast<u64>(a / b);
}

template <class T>
u64 modulo(T a, T b) {
  if (b == 0) return ~u64{0};
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : static_cast<u64>(a % b);
}

template <class T>
T minimum(T a, T b) {
  return a < b ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return a > b ? a : b;
}

u64 absolute(s64 a) { return a < 0 ? 0 - static_cast<u64>(a) : static_cast<u64>(a); }

// `form` has a bit each for: a is signed, b is signed, a holds two halves, b's upper bytes are
// used.
u64 dot_product(u32 a, u32 b, u64 sum, u32 form) {
  const u32 width = form & 4 ? 16 : 8;
  if (form & 8) b >>= 16;
  for (u32 i = 0; i < 32 / width; ++i) {
    sum +=
        static_cast<u64>(extend(a >> i * width, width, form & 1) * extend(b >> i * 8, 8, form & 2));
  }
  return sum;
}

s64 extreme_or_sum(s64 a, s64 b, u32 operation, bool rectifies) {
  const s64 results[] = {a + b, std::min(a, b), std::max(a, b)};
  return rectifies ? std::max<s64>(results[operation], 0) : results[operation];
}

// `operation` is a position in "add min max". T is the type of each field of a word.
template <class T>
u64 in_fields(u32 a, u32 b, u32 operation, bool rectifies) {
  u64 word = 0;
  for (u32 shift = 0; shift < 32; shift += 8 * sizeof(T)) {
    const s64 field = extreme_or_sum(static_cast<T>(a >> shift), static_cast<T>(b >> shift),
                                     operation, rectifies);
    word |= (static_cast<u64>(field) & low_bits(8 * sizeof(T))) << shift;
  }
  return word;
}

// The forms that sm_90 has for dynamic programming: pairs of 16 bits, and `.relu`.
void decode_in_fields(Decoder& d) {
  const int operation = position_among("add min max", d.opcode());
  if (operation < 0) d.refuse_unsupported();
  constexpr Handler kHandlers[] = {lanewise<&in_fields<u16>>, lanewise<&in_fields<s16>>,
                                   lanewise<&in_fields<s32>>};
  d.emit(kHandlers[d.require_one_of("u16x2 s16x2 s32")],
         {d.destination(0, kB32), d.source(1, kB32), d.source(2, kB32),
          d.constant(static_cast<u64>(operation)), d.constant(operation > 0 && d.take("relu"))});
}

void decode_add_or_subtract(Decoder& d) {
  if (d.has("u16x2 s16x2")) return decode_in_fields(d);
  if (d.take("cc")) return decode_with_carry_out(d);
  const Type type = d.take_type(kIntegerTypes);
  const bool adds = d.opcode() == "add";
  Handler handler = adds ? lanewise_for<&add>(type) : lanewise_for<&subtract>(type);
  if (type.is_signed() && type.bits == 32 && d.take("sat")) {
    handler = adds ? lanewise<&add_saturating> : lanewise<&subtract_saturating>;
  }
  d.emit_plain(handler, type, {type, type});
}

Handler wide_product(Type type) {
  if (type.bits == 16)
    return type.is_signed() ? lanewise<&multiply_wide<s16>> : lanewise<&multiply_wide<u16>>;
  return type.is_signed() ? lanewise<&multiply_wide<s32>> : lanewise<&multiply_wide<u32>>;
}

void emit_addend(Decoder& d, Operand product, Type type, bool may_saturate) {
  const bool saturates = may_saturate && type.is_signed() && type.bits == 32 && d.take("sat");
  d.emit(saturates ? lanewise<&add_saturating> : lanewise<&add>,
         {d.destination(0, type), product, d.source(3, type)});
}

void decode_multiply(Decoder& d) {
  const bool adds = d.opcode() == "mad";
  if (adds && d.take("cc")) return decode_with_carry_out(d);
  enum { low, high, wide };
  const int part = d.require_one_of("lo hi wide");
  const Type type = d.take_type(part == wide ? "u16 u32 s16 s32" : kIntegerTypes);
  const Type result = part == wide ? type.doubled() : type;
  const Handler product = part == low    ? lanewise_for<&multiply>(type)
                          : part == wide ? wide_product(type)
                                         : CUDRIVE_FOR_INTEGER(type, multiply_high);
  if (!adds) {
    d.emit_plain(product, result, {type, type});
  } else if (part == low) {
    d.emit_plain(lanewise_for<&multiply_add>(type), type, {type, type, type});
  } else {
    emit_addend(d, d.compute(product, {d.source(1, type), d.source(2, type)}), result,
                part == high);
  }
}

void decode_multiply_24(Decoder& d) {
  const bool high = d.require_one_of("lo hi") == 1;
  const Type type = d.take_type("u32 s32");
  const Operand product =
      d.compute(lanewise<&multiply_24>, {d.source(1, type), d.source(2, type),
                                         d.constant(type.is_signed()), d.constant(high ? 16 : 0)});
  if (d.opcode() == "mad24") return emit_addend(d, product, type, high);
  d.emit(copy_bits, {d.destination(0, type), product});
}

void decode_divide(Decoder& d) {
  const Type type = d.take_type(kIntegerTypes);
  d.emit_plain(
      d.opcode() == "div" ? CUDRIVE_FOR_INTEGER(type, divide) : CUDRIVE_FOR_INTEGER(type, modulo),
      type, {type, type});
}

void decode_extreme(Decoder& d) {
  if (d.has("u16x2 s16x2 relu")) return decode_in_fields(d);
  const Type type = d.take_type(kIntegerTypes);
  d.emit_plain(
      d.opcode() == "min" ? CUDRIVE_FOR_INTEGER(type, minimum) : CUDRIVE_FOR_INTEGER(type, maximum),
      type, {type, type});
}

void decode_absolute_difference(Decoder& d) {
  const Type type = d.take_type(kIntegerTypes);
  const Operand a = d.source(1, type), b = d.source(2, type);
  const Operand difference =
      d.compute(lanewise<&subtract>, {d.compute(CUDRIVE_FOR_INTEGER(type, maximum), {a, b}),
                                      d.compute(CUDRIVE_FOR_INTEGER(type, minimum), {a, b})});
  emit_addend(d, difference, type, false);
}

void decode_negate(Decoder& d) {
  const Type type = d.take_type("s16 s32 s64");
  d.emit_plain(lanewise<&negate>, type, {type});
}

void decode_absolute(Decoder& d) {
  const Type type = d.take_type("s16 s32 s64");
  d.emit(lanewise<&absolute>,
         {d.destination(0, type), d.compute(integer_extension(type), {d.source(1, type)})});
}

void decode_dot_product(Decoder& d) {
  u32 form = d.take_type("u32 s32").is_signed() ? 1 : 0;
  if (d.take_type("u32 s32").is_signed()) form |= 2;
  if (d.opcode() == "dp2a") form |= d.require_one_of("lo hi") ? 12 : 4;
  d.emit_plain(lanewise<&dot_product>, kB32, {kB32, kB32, kB32}).operands[4] = d.constant(form);
}

constexpr Opcode kOpcodes[] = {
    {"add", decode_add_or_subtract},
    {"sub", decode_add_or_subtract},
    {"mul", decode_multiply},
    {"mad", decode_multiply},
    {"mul24", decode_multiply_24},
    {"mad24", decode_multiply_24},
    {"div", decode_divide},
    {"rem", decode_divide},
    {"min", decode_extreme},
    {"max", decode_extreme},
    {"sad", decode_absolute_difference},
    {"neg", decode_negate},
    {"abs", decode_absolute},
    {"dp2a", decode_dot_product},
    {"dp4a", decode_dot_product},
};

}  // namespace

void add_integers(Warp& warp, const Instruction& instruction) { lanewise<&add>(warp, instruction); }

Family integer_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
