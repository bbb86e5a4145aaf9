// Logic, shifts and bit fields.
#include "simulator/instructions/arithmetic/integer.hpp"
#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr std::string_view kLogicTypes = "pred b16 b32 b64";

u64 both(u64 a, u64 b) { return a & b; }
u64 either(u64 a, u64 b) { return a | b; }
u64 differ(u64 a, u64 b) { return a ^ b; }
u64 invert(u64 a) { return ~a; }
bool is_zero(u64 a, u64 width) { return (a & width) == 0; }

u32 look_up(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (u32 row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

u64 shift_left(u64 a, u32 count) { return count < 64 ? a << count : 0; }

template <class T>
u64 shift_right(T a, u32 count) {
  if constexpr (std::is_signed_v<T>) {
    return static_cast<u64>(s64{a} >> std::min(count, 63u));
  } else {
    return count < 64 ? u64{a} >> count : 0;
  }
}

u64 funnel_shift(u32 low, u32 high, u32 count, bool left, bool clamps) {
  count = clamps ? std::min(count, 32u) : count & 31;
  return (u64{high} << 32 | low) >> (left ? 32 - count : count);
}

// These take the type's width as their last operand.
int count_ones(u64 a, u32 bits) { return std::popcount(a & low_bits(bits)); }
int count_leading_zeros(u64 a, u32 bits) {
  return std::countl_zero(a & low_bits(bits)) - static_cast<int>(64 - bits);
}

u64 reverse(u64 a, u32 bits) {
  u64 mask = ~u64{0};
  for (int step = 32; step > 0; step /= 2) {
    mask ^= mask << step;
    a = (a >> step & mask) | (a & mask) << step;
  }
  return a >> (64 - bits);
}

int find_leading_bit(u64 a, u32 bits, bool is_signed, bool as_shift) {
  const auto value = static_cast<u64>(extend(a, bits, is_signed));
  const int position = 63 - std::countl_zero(is_signed && value >> 63 ? ~value : value);
  return as_shift && position >= 0 ? static_cast<int>(bits) - 1 - position : position;
}

int find_nth_set(u32 mask, u32 base, s32 offset) {
  if (base > 31) return -1;
  if (offset == 0) return mask >> base & 1 ? static_cast<int>(base) : -1;
  const int step = offset > 0 ? 1 : -1;
  for (auto position = static_cast<int>(base); position >= 0 && position < 32; position += step) {
    if (mask >> position & 1 && (offset -= step) == 0) return position;
  }
  return -1;
}

u64 extract_field(u64 a, u8 position, u8 length, u32 bits, bool is_signed) {
  if (length == 0) return 0;
  const s64 value = extend(a, bits, is_signed);
  const u64 field =
      is_signed ? shift_right(value, position) : shift_right(static_cast<u64>(value), position);
  return static_cast<u64>(extend(field, std::min<u32>(length, 64), is_signed));
}

u64 insert_field(u64 field, u64 into, u8 position, u8 length) {
  const u64 mask = shift_left(low_bits(length), position);
  return (into & ~mask) | (shift_left(field, position) & mask);
}

u32 limit_to_word(u32 count, bool clamps) { return clamps ? std::min(count, 32u) : count & 31; }

u64 make_mask(u32 position, u32 length, bool clamps) {
  return low_bits(limit_to_word(length, clamps)) << limit_to_word(position, clamps);
}

s64 extend_field(u32 a, u32 length, bool clamps, bool is_signed) {
  length = limit_to_word(length, clamps);
  return length ? extend(a, length, is_signed) : 0;
}

u32 permute(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (u32 i = 0; i < 4; ++i, selectors >>= 4) {
    const auto byte = static_cast<u8>((u64{b} << 32 | a) >> 8 * (selectors & 7));
    result |= (selectors & 8 ? (byte & 0x80 ? 0xffu : 0u) : byte) << 8 * i;
  }
  return result;
}

// The selectors that each of prmt's named modes stands for.
u32 named_selectors(u32 choice, u32 mode) {
  static constexpr u16 kSelectors[6][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  return kSelectors[mode][choice & 3];
}

template <auto Function>
void decode_logic(Decoder& d) {
  const Type type = d.take_type(kLogicTypes);
  d.emit_plain(lanewise_for<Function>(type), type, {type, type});
}

void decode_not(Decoder& d) {
  const Type type = d.take_type(kLogicTypes);
  d.emit_plain(lanewise<&invert>, type, {type});
}

void decode_cnot(Decoder& d) {
  const Type type = d.take_type("b16 b32 b64");
  d.emit_plain(lanewise<&is_zero>, type, {type}).operands[2] = d.constant(low_bits(type.bits));
}

void decode_lop3(Decoder& d) {
  d.emit_plain(lanewise<&look_up>, d.take_type("b32"), {kB32, kB32, kB32, kB32});
}

void decode_shift_left(Decoder& d) {
  const Type type = d.take_type("b16 b32 b64");
  d.emit_plain(lanewise_for<&shift_left>(type), type, {type, kB32});
}

void decode_shift_right(Decoder& d) {
  const Type type = d.take_type("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  d.emit_plain(CUDRIVE_FOR_INTEGER(type, shift_right), type, {type, kB32});
}

Operand take_clamp(Decoder& d) { return d.constant(d.require_one_of("wrap clamp") == 1); }

void decode_funnel_shift(Decoder& d) {
  Instruction& shift =
      d.emit_plain(lanewise<&funnel_shift>, d.take_type("b32"), {kB32, kB32, kB32});
  shift.operands[4] = d.constant(d.require_one_of("r l") == 1);
  shift.operands[5] = take_clamp(d);
}

template <auto Function>
void decode_word_function(Decoder& d) {
  const Type type = d.take_type("b32 b64");
  d.emit_plain(lanewise<Function>, kB32, {type}).operands[2] = d.constant(type.bits);
}

void decode_bfind(Decoder& d) {
  const Type type = d.take_type("u32 u64 s32 s64");
  d.emit(lanewise<&find_leading_bit>,
         {d.destination(0, kB32), d.source(1, type), d.constant(type.bits),
          d.constant(type.is_signed()), d.constant(d.take("shiftamt"))});
}

void decode_fns(Decoder& d) {
  d.emit_plain(lanewise<&find_nth_set>, d.take_type("b32"), {kB32, kB32, kB32});
}

void decode_bfe(Decoder& d) {
  const Type type = d.take_type("u32 u64 s32 s64");
  Instruction& extraction = d.emit_plain(lanewise<&extract_field>, type, {type, kB32, kB32});
  extraction.operands[4] = d.constant(type.bits);
  extraction.operands[5] = d.constant(type.is_signed());
}

void decode_bfi(Decoder& d) {
  const Type type = d.take_type("b32 b64");
  d.emit_plain(lanewise<&insert_field>, type, {type, type, kB32, kB32});
}

void decode_bmsk(Decoder& d) {
  d.emit_plain(lanewise<&make_mask>, d.take_type("b32"), {kB32, kB32}).operands[3] = take_clamp(d);
}

void decode_szext(Decoder& d) {
  const Type type = d.take_type("u32 s32");
  d.emit(lanewise<&extend_field>, {d.destination(0, type), d.source(1, type), d.source(2, kB32),
                                   take_clamp(d), d.constant(type.is_signed())});
}

void decode_permute(Decoder& d) {
  const Type type = d.take_type("b32");
  Operand selectors = d.source(3, type);
  if (const int mode = d.take_one_of("f4e b4e rc8 ecl ecr rc16"); mode >= 0) {
    selectors =
        d.compute(lanewise<&named_selectors>, {selectors, d.constant(static_cast<u64>(mode))});
  }
  d.emit(lanewise<&permute>,
         {d.destination(0, type), d.source(1, type), d.source(2, type), selectors});
}

constexpr Opcode kOpcodes[] = {
    {"and", decode_logic<&both>},
    {"or", decode_logic<&either>},
    {"xor", decode_logic<&differ>},
    {"not", decode_not},
    {"cnot", decode_cnot},
    {"lop3", decode_lop3},
    {"shl", decode_shift_left},
    {"shr", decode_shift_right},
    {"shf", decode_funnel_shift},
    {"popc", decode_word_function<&count_ones>},
    {"clz", decode_word_function<&count_leading_zeros>},
    {"brev", decode_word_function<&reverse>},
    {"bfind", decode_bfind},
    {"fns", decode_fns},
    {"bfe", decode_bfe},
    {"bfi", decode_bfi},
    {"bmsk", decode_bmsk},
    {"szext", decode_szext},
    {"prmt", decode_permute},
};

}  // namespace

void invert_bits(Warp& warp, const Instruction& instruction) {
  lanewise<&invert>(warp, instruction);
}

Family bit_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
