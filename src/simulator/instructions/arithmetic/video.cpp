// Arithmetic on the bytes or halves of a word, and the three-operand forms that CUB uses.
#include <cstdlib>

#include "simulator/instructions/arithmetic/integer.hpp"
#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

enum Operation : u32 { kAdd, kSubtract, kDistance, kMinimum, kMaximum, kAverage };

enum Form : u32 {
  kSignedResult = 1,
  kSignedA = 2,
  kSignedB = 4,
  kSaturates = 8,
  kSums = 16,
  kHalves = 32
};

s64 apply(Operation operation, s64 a, s64 b) {
  switch (operation) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kDistance:
      return std::abs(a - b);
    case kMinimum:
      return std::min(a, b);
    case kMaximum:
      return std::max(a, b);
    default:
      return (a + b + (a + b >= 0)) >> 1;
  }
}

u64 apply_to_fields(u32 a, u32 b, u64 sum, Operation operation, u32 form) {
  const u32 bits = form & kHalves ? 16 : 8;
  const auto most = static_cast<s64>(low_bits(form & kSignedResult ? bits - 1 : bits));
  u64 merged = 0;
  for (u32 at = 0; at < 32; at += bits) {
    s64 field = apply(operation, extend(a >> at, bits, form & kSignedA),
                      extend(b >> at, bits, form & kSignedB));
    if (form & kSaturates) field = std::clamp(field, form & kSignedResult ? ~most : 0, most);
    merged |= (static_cast<u64>(field) & low_bits(bits)) << at;
    sum += static_cast<u64>(field);
  }
  return form & kSums ? sum : merged;
}

u64 shift_and_add(u32 a, u32 count, u64 addend, bool left, bool clamps) {
  count = clamps ? std::min(count, 32u) : count & 31;
  return (left ? u64{a} << count : u64{a} >> count) + addend;
}

void decode_fields(Decoder& d, Operation operation) {
  u32 form = d.opcode().ends_with('2') ? u32{kHalves} : 0;
  for (const Form sign : {kSignedResult, kSignedA, kSignedB}) {
    if (d.take_type("u32 s32").is_signed()) form |= sign;
  }
  if (const int choice = d.take_one_of("sat add"); choice >= 0) form |= choice ? kSums : kSaturates;
  d.emit(lanewise<&apply_to_fields>, {d.destination(0, kB32), d.source(1, kB32), d.source(2, kB32),
                                      d.source(3, kB32), d.constant(operation), d.constant(form)});
}

template <Operation Kind>
void decode(Decoder& d) {
  decode_fields(d, Kind);
}

void decode_shift(Decoder& d) {
  for (int i = 0; i < 3; ++i) d.take_type("u32");
  const Operand addend = d.take("add") ? d.source(3, kB32) : d.constant(0);
  d.emit(lanewise<&shift_and_add>,
         {d.destination(0, kB32), d.source(1, kB32), d.source(2, kB32), addend,
          d.constant(d.opcode() == "vshl"), d.constant(d.require_one_of("wrap clamp") == 1)});
}

void decode_add(Decoder& d) {
  for (int i = 0; i < 3; ++i) d.take_type("u32");
  d.require_one_of("add");
  const Operand sum = d.compute(add_integers, {d.source(1, kB32), d.source(2, kB32)});
  d.emit(add_integers, {d.destination(0, kB32), sum, d.source(3, kB32)});
}

constexpr Opcode kOpcodes[] = {
    {"vadd2", decode<kAdd>},
    {"vadd4", decode<kAdd>},
    {"vsub2", decode<kSubtract>},
    {"vsub4", decode<kSubtract>},
    {"vabsdiff2", decode<kDistance>},
    {"vabsdiff4", decode<kDistance>},
    {"vmin2", decode<kMinimum>},
    {"vmin4", decode<kMinimum>},
    {"vmax2", decode<kMaximum>},
    {"vmax4", decode<kMaximum>},
    {"vavrg2", decode<kAverage>},
    {"vavrg4", decode<kAverage>},
    {"vshl", decode_shift},
    {"vshr", decode_shift},
    {"vadd", decode_add},
};

}  // namespace

Family video_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
