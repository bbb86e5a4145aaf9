// Faster handlers for the commonest statements, on x86-64 processors that have AVX2, FMA and F16C.
//
// Every statement is first decoded by its family, whose portable handlers define what it does. The
// handlers here then take their place, and must give the same bits.
#pragma once

#include <span>
#include <string_view>

#include "simulator/program/instruction.hpp"

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(__clang__)
#define CUDRIVE_HAS_AVX2_HANDLERS
#endif

namespace cudrive::sim::engine {

class Decoder;

namespace avx2 {

// For the statement that has just been decoded. Does nothing unless the host can run the handlers.
void replace_handlers(Decoder& decoder);

// The handler's operands are the statement's, in order.
struct Form {
  std::string_view stem;   // The spelling up to the last type, without `.rn`.
  std::string_view types;  // The choices for that type.
  Handler handler;
};

std::span<const Form> integer_forms();
std::span<const Form> single_forms();
std::span<const Form> double_forms();

// These are null if there is no handler for the case.
Handler load_handler(Type type, u32 count, bool lengthens, bool is_parameter);
Handler store_handler(Type type, u32 count);
Handler index_handler(std::string_view special_register);  // Its `mode` is the axis.

Handler branch_handler(bool taken_when);
Handler packing_handler(bool packs, bool is_long);
void shuffle(Warp&, const Instruction&);
void meet(Warp&, const Instruction&);

}  // namespace avx2
}  // namespace cudrive::sim::engine
