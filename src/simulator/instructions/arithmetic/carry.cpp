// Extended-precision integer arithmetic, through the carry flag.
#include "simulator/instructions/arithmetic/integer.hpp"
#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

enum Form : u32 { kSubtracts = 1, kCarryIn = 2, kCarryOut = 4, kWide = 8 };

// As on a GPU, a subtraction adds the complement, so its flag is set when there is no borrow.
void add_with_carry(Warp& warp, const Instruction& instruction) {
  const u32 form = instruction.mode;
  const u64 width = low_bits(form & kWide ? 64 : 32);
  Register& flags = warp.write(kCarryRegister);
  for (const int lane : Lanes{warp.active()}) {
    const u64 a = warp.read(instruction.operands[1])[lane] & width;
    const u64 b =
        (warp.read(instruction.operands[2])[lane] ^ (form & kSubtracts ? width : 0)) & width;
    const u64 carry = form & kCarryIn ? flags[lane] & 1 : form & kSubtracts;
    const u64 sum = (a + b + carry) & width;
    warp.write(instruction.operands[0])[lane] = sum;
    if (form & kCarryOut) flags[lane] = carry ? sum <= a : sum < a;
  }
}

u64 multiply_low(u64 a, u64 b) { return a * b; }

void decode_form(Decoder& d, u32 form) {
  const Type type = d.take_type("u32 s32 u64 s64");
  Operand a = d.source(1, type), b = d.source(2, type);
  if (d.opcode().starts_with("mad")) {
    a = d.compute(d.require_one_of("lo hi") ? CUDRIVE_FOR_INTEGER(type, multiply_high)
                                            : lanewise<&multiply_low>,
                  {a, b});
    b = d.source(3, type);
  }
  if (d.opcode().starts_with("sub")) form |= kSubtracts;
  if (type.bits == 64) form |= kWide;
  d.emit(add_with_carry, {d.destination(0, type), a, b}).mode = form;
}

void decode_with_carry_in(Decoder& d) {
  decode_form(d, d.take("cc") ? kCarryIn | kCarryOut : kCarryIn);
}

constexpr Opcode kOpcodes[] = {
    {"addc", decode_with_carry_in}, {"subc", decode_with_carry_in}, {"madc", decode_with_carry_in}};

}  // namespace

void decode_with_carry_out(Decoder& decoder) { decode_form(decoder, kCarryOut); }

Family carry_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
