#include "simulator/instructions/arithmetic/reduction.hpp"

#include <cmath>

#include "simulator/decode/decoder.hpp"
#include "simulator/numeric/soft_float.hpp"

namespace cudrive::sim::engine {
namespace {

u64 combine_floats(const Reduction& reduction, u64 old, u64 value) {
  const Format format = format_of(reduction.type);
  const auto flush = [&](u64 bits) {
    return reduction.flushes ? flush_subnormal(bits, format) : bits;
  };
  const double a = widen(flush(old), format), b = widen(flush(value), format);
  if (reduction.operation == Reduction::add)
    return flush(soft_add(a, b, format, Rounding::nearest));
  // A NaN loses to a number, and -0 is less than +0.
  const bool less = a < b || (a == b && std::signbit(a));
  const bool keeps = b != b || (a == a && less == (reduction.operation == Reduction::min));
  return narrow(keeps ? a : b, format, Rounding::nearest);
}

}  // namespace

u64 Reduction::operator()(u64 old, u64 value) const {
  if (type.is_pair()) {
    return combine_floats(*this, old, value) | combine_floats(*this, old >> 16, value >> 16) << 16;
  }
  if (type.is_float()) return combine_floats(*this, old, value);
  const u64 a = old & low_bits(type.bits), b = value & low_bits(type.bits);
  const u64 sign = type.is_signed() ? u64{1} << (type.bits - 1) : 0;
  const bool less = (a ^ sign) < (b ^ sign);
  const u64 results[] = {a + b, less ? a : b, less ? b : a,     a & b,
                         a | b, a ^ b,        less ? a + 1 : 0, a == 0 || a > b ? b : a - 1};
  return results[operation];
}

Reduction::Operation take_operation(Decoder& decoder) {
  return static_cast<Reduction::Operation>(
      decoder.require_one_of("add min max and or xor inc dec"));
}

Reduction take_reduction(Decoder& decoder, std::string_view types) {
  const Reduction::Operation operation = take_operation(decoder);
  const Type type = decoder.take_type(types);
  if (type.is_float() && operation > Reduction::max) decoder.refuse_unsupported();
  return {operation, type, !decoder.take("noftz") && type == kF32};
}

}  // namespace cudrive::sim::engine
