// The instruction set. Each family lists its opcodes at the end of its own file.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "simulator/exec/instruction.hpp"

namespace cudrive::sim::engine {

class Decoder;

struct Opcode {
  std::string_view name;
  void (*decode)(Decoder&);
};

using Family = std::span<const Opcode>;

Family integer_instructions();
Family carry_instructions();
Family bit_instructions();
Family float_instructions();
Family approximate_instructions();
Family comparison_instructions();
Family conversion_instructions();
Family move_instructions();
Family memory_instructions();
Family atomic_instructions();
Family control_instructions();
Family warp_instructions();
Family video_instructions();
Family texture_instructions();

void decode_instruction(Decoder& decoder);

// Reads `%tid.x` or the like into a temporary. Empty if there is no such register.
std::optional<Operand> decode_special_register(Decoder& decoder, std::string_view name,
                                               std::string_view component);

// `bar.warp.sync`, whose opcode is in the control family.
void decode_warp_barrier(Decoder& decoder);

// `rcp.approx`, whose opcode is in the floating-point family.
void decode_approximate_reciprocal(Decoder& decoder);

// A branch for the lanes whose guard has the given value. The caller aims it.
void emit_guarded_branch(Decoder& decoder, bool taken_when);

// Handlers that several families build on.
void copy_bits(Warp&, const Instruction&);
void invert_bits(Warp&, const Instruction&);
void add_integers(Warp&, const Instruction&);
Handler integer_extension(Type type);  // To 64 bits.

// Applies `.ftz` to a float or a pair of halves.
Operand flushed(Decoder& decoder, Operand value, Type type);

}  // namespace cudrive::sim::engine
