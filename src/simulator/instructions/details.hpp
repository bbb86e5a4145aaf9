// What an instruction needs beyond its six operands is kept in the program, and found by `mode`.
#pragma once

#include "simulator/decode/decoder.hpp"
#include "simulator/decode/routine_builder.hpp"
#include "simulator/exec/grid.hpp"

namespace cudrive::sim::engine {

template <class Details>
Instruction& emit_with_details(Decoder& decoder, Handler handler,
                               std::initializer_list<Operand> operands, Details details) {
  auto& kept = decoder.builder.linker.program().details;
  Instruction& instruction = decoder.emit(handler, operands);
  instruction.mode = static_cast<u32>(kept.size());
  kept.push_back(std::make_shared<const Details>(std::move(details)));
  return instruction;
}

template <class Details>
const Details& details_of(const Warp& warp, const Instruction& instruction) {
  return *static_cast<const Details*>(warp.grid.program.details[instruction.mode].get());
}

}  // namespace cudrive::sim::engine
