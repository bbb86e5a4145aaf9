// The approximate functions. Ours are closer to the truth than a GPU has to be.
#include <cmath>
#include <numbers>

#include "simulator/instructions/lanewise.hpp"
#include "simulator/numeric/elementary.hpp"

namespace cudrive::sim::engine {
namespace {

enum Function : u32 {
  kSin,
  kCos,
  kSinOfTurns,
  kCosOfTurns,
  kLog2,
  kExp2,
  kTanh,
  kReciprocal,
  kRsqrt
};

constexpr double kTurnsPerRadian = std::numbers::inv_pi / 2;

double evaluate(Function function, double x) {
  switch (function) {
    case kSin:
      return elementary::sin(x * kTurnsPerRadian);
    case kCos:
      return elementary::cos(x * kTurnsPerRadian);
    case kSinOfTurns:
      return elementary::sin(x);
    case kCosOfTurns:
      return elementary::cos(x);
    case kLog2:
      return elementary::log2(x);
    case kExp2:
      return elementary::exp2(x);
    case kTanh:
      return elementary::tanh(x);
    case kReciprocal:
      return with_gpu_nan(1 / x, x);
    default:
      return with_gpu_nan(1 / std::sqrt(x), x);
  }
}

u64 approximate(u64 a, Function function, Format format, bool is_pair) {
  const u64 first = narrow(evaluate(function, widen(a, format)), format, Rounding::nearest);
  return is_pair ? first | approximate(a >> 16, function, format, false) << 16 : first;
}

// The quick forms for doubles look at nothing else, and have a NaN of their own.
u64 upper_half(u64 a) { return a & ~low_bits(32); }
u64 with_quick_nan(double a) { return a == a ? to_bits(a) : u64{kSingleNan} << 32; }

void decode_function(Decoder& d, Function function, std::string_view types) {
  d.require_one_of("approx");
  const Type type = d.take_type(types);
  const bool flushes = function != kTanh && d.take("ftz");
  Operand input = d.source(1, type);
  if (type == kF64 && flushes) input = d.compute(lanewise<&upper_half>, {input});
  const Operand result = d.compute(lanewise<&approximate>,
                                   {flushes ? flushed(d, input, type) : input, d.constant(function),
                                    d.constant(format_of(type)), d.constant(type.is_pair())});
  d.emit(type == kF64 && flushes ? lanewise<&with_quick_nan> : copy_bits,
         {d.destination(0, type), flushes ? flushed(d, result, type) : result});
}

constexpr Opcode kOpcodes[] = {
    {"sin", [](Decoder& d) { decode_function(d, d.take("2pi") ? kSinOfTurns : kSin, "f32"); }},
    {"cos", [](Decoder& d) { decode_function(d, d.take("2pi") ? kCosOfTurns : kCos, "f32"); }},
    {"lg2", [](Decoder& d) { decode_function(d, kLog2, "f32"); }},
    {"ex2", [](Decoder& d) { decode_function(d, kExp2, "f16 f16x2 bf16 bf16x2 f32"); }},
    {"tanh", [](Decoder& d) { decode_function(d, kTanh, "f16 f16x2 bf16 bf16x2 f32"); }},
    {"rsqrt", [](Decoder& d) { decode_function(d, kRsqrt, "f32 f64"); }},
};

}  // namespace

void decode_approximate_reciprocal(Decoder& decoder) {
  decode_function(decoder, kReciprocal, "f32 f64");
}

Family approximate_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
