// Makes a handler from a plain function of one lane's values.
#pragma once

#include <type_traits>
#include <utility>

#include "simulator/decode/decoder.hpp"
#include "simulator/exec/warp.hpp"
#include "simulator/instructions/families.hpp"
#include "simulator/numeric/soft_float.hpp"

namespace cudrive::sim::engine {

template <class T>
T from_bits(u64 bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<u32>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return bits & 1;
  } else if constexpr (std::is_class_v<T>) {
    return T::from_bits(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
u64 to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return value == value ? std::bit_cast<u32>(value) : kSingleNan;
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<u64>(value);
  } else {
    return static_cast<u64>(value);
  }
}

// With `LowOnly`, the registers' high words are neither read nor written.
template <auto Function, bool LowOnly, class Signature = decltype(Function)>
struct Lanewise;

template <auto Function, bool LowOnly, class Result, class... Inputs>
struct Lanewise<Function, LowOnly, Result (*)(Inputs...)> {
  static void execute(Warp& warp, const Instruction& instruction) {
    apply(warp, instruction, std::index_sequence_for<Inputs...>{});
  }

  template <std::size_t... I>
  static void apply(Warp& warp, const Instruction& instruction, std::index_sequence<I...>) {
    const Register* const inputs[] = {&warp.read(instruction.operands[I + 1])...};
    const auto compute = [&](Register& to, int lane) {
      const u64 bits = to_bits(
          Function(from_bits<Inputs>(LowOnly ? inputs[I]->low[lane] : (*inputs[I])[lane])...));
      to.low[lane] = static_cast<u32>(bits);
      if constexpr (!LowOnly) to.high[lane] = static_cast<u32>(bits >> 32);
    };
    Register& output = warp.write(instruction.operands[0]);
    const Mask active = warp.active();
    if (active != kAllLanes) {
      for (const int lane : Lanes{active}) compute(output, lane);
      return;
    }
    // The output may be an input too. Writing elsewhere first lets the compiler vectorise the loop.
    Register results;
    for (int lane = 0; lane < kWarpSize; ++lane) compute(results, lane);
    output.low = results.low;
    if constexpr (!LowOnly) output.high = results.high;
  }
};

// Operand 0 gets `Function` of the operands after it, each converted to its parameter's type.
template <auto Function>
inline constexpr Handler lanewise = &Lanewise<Function, false>::execute;

// The same but quicker, where no more than 32 bits of the result or of any input matter.
template <auto Function>
inline constexpr Handler lanewise_low = &Lanewise<Function, true>::execute;

// For a function whose result's low bits depend only on its inputs' low bits.
template <auto Function>
constexpr Handler lanewise_for(Type type) {
  return type.bits <= 32 ? lanewise_low<Function> : lanewise<Function>;
}

// Chooses by an integer type of 16, 32 or 64 bits. Untyped counts as unsigned.
constexpr Handler by_integer_type(Type type, std::array<Handler, 6> unsigned_then_signed) {
  return unsigned_then_signed[type.bits / 32u + (type.is_signed() ? 3 : 0)];
}

// The handler for `function<T>`, where T is the C++ type of `type`.
#define CUDRIVE_FOR_INTEGER(type, function)                                                      \
  by_integer_type(type,                                                                          \
                  {lanewise<&function<u16>>, lanewise<&function<u32>>, lanewise<&function<u64>>, \
                   lanewise<&function<s16>>, lanewise<&function<s32>>, lanewise<&function<s64>>})

#define CUDRIVE_FOR_FLOAT(type, function) \
  ((type) == kF32 ? lanewise<&function<float>> : lanewise<&function<double>>)

inline constexpr std::string_view kIntegerTypes = "u16 u32 u64 s16 s32 s64";

}  // namespace cudrive::sim::engine
