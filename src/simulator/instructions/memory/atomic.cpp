// Atomic operations. Lanes take effect in order.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "simulator/exec/access.hpp"
#include "simulator/instructions/lanewise.hpp"
#include "simulator/instructions/memory/memory.hpp"
#include "simulator/program/windows.hpp"

namespace cudrive::sim::engine {
namespace {

// `Update` gives the new value from the old one and operands 1 and 2.
template <class T, T (*Update)(T old, T b, T c, bool in_shared)>
void atomic(Warp& warp, const Instruction& instruction) {
  Accessor memory(warp, Access::atomic, sizeof(T));
  Row addresses{};
  Mask changed = 0;
  for (const int lane : Lanes{warp.active()}) {
    const u64 address = addresses[lane] =
        resolve(instruction.address, warp.read(instruction.address.base)[lane]);
    std::byte* bytes = memory.at(address, lane);
    T old;
    std::memcpy(&old, bytes, sizeof old);
    const T updated = Update(old, static_cast<T>(warp.read(instruction.operands[1])[lane]),
                             static_cast<T>(warp.read(instruction.operands[2])[lane]),
                             address - kSharedWindow < kWindowSize);
    std::memcpy(bytes, &updated, sizeof updated);
    warp.write(instruction.operands[0])[lane] = static_cast<u64>(old);
    changed |= Mask{updated != old} << lane;
  }
  if (warp.observer) {
    announce(warp, warp.active(), addresses, sizeof(T), Access::atomic,
             instruction.address.ordering, changed);
  }
  // An atomic that changes nothing is how a thread waits for a lock.
  if (const Mask idle = warp.active() & ~changed) warp.poll(addresses[31 - std::countl_zero(idle)]);
}

template <class T>
T add(T old, T b, T, bool) {
  return old + b;
}
template <class T>
T both(T old, T b, T, bool) {
  return old & b;
}
template <class T>
T either(T old, T b, T, bool) {
  return old | b;
}
template <class T>
T differ(T old, T b, T, bool) {
  return old ^ b;
}
template <class T>
T exchange(T, T b, T, bool) {
  return b;
}
template <class T>
T compare_and_swap(T old, T b, T c, bool) {
  return old == b ? c : old;
}
template <class T>
T minimum(T old, T b, T, bool) {
  return std::min(old, b);
}
template <class T>
T maximum(T old, T b, T, bool) {
  return std::max(old, b);
}
u32 increment(u32 old, u32 b, u32, bool) { return old >= b ? 0 : old + 1; }
u32 decrement(u32 old, u32 b, u32, bool) { return old == 0 || old > b ? b : old - 1; }

u16 add_half(u16 old, u16 b, u16, bool) {
  return static_cast<u16>(soft_add(widen(old, kHalf), widen(b, kHalf), kHalf, Rounding::nearest));
}

u32 add_half_pair(u32 old, u32 b, u32, bool) {
  const auto half = [&](int shift) {
    return u32{add_half(static_cast<u16>(old >> shift), static_cast<u16>(b >> shift), 0, false)}
           << shift;
  };
  return half(0) | half(16);
}

// A GPU flushes subnormals in global memory, but not in shared.
u32 add_single(u32 old, u32 b, u32, bool in_shared) {
  const auto flush = [&](u64 bits) { return in_shared ? bits : flush_subnormal(bits, kSingle); };
  return static_cast<u32>(
      flush(to_bits(from_bits<float>(flush(old)) + from_bits<float>(flush(b)))));
}

// In global memory, a NaN passes through without being made quiet.
u64 add_double(u64 old, u64 b, u64, bool in_shared) {
  for (const u64 bits : {b, old}) {
    if (!in_shared && std::isnan(from_bits<double>(bits))) return bits;
  }
  const double x = from_bits<double>(old), y = from_bits<double>(b);
  return to_bits(with_gpu_nan(x + y, x, y));
}

struct Form {
  std::string_view operation;
  std::string_view types;
  Handler handler;
};

constexpr Form kForms[] = {
    {"add", "u32 s32", atomic<u32, add>},
    {"add", "u64 s64", atomic<u64, add>},
    {"add", "f16", atomic<u16, add_half>},
    {"add", "f16x2", atomic<u32, add_half_pair>},
    {"add", "f32", atomic<u32, add_single>},
    {"add", "f64", atomic<u64, add_double>},
    {"and", "b32", atomic<u32, both>},
    {"and", "b64", atomic<u64, both>},
    {"or", "b32", atomic<u32, either>},
    {"or", "b64", atomic<u64, either>},
    {"xor", "b32", atomic<u32, differ>},
    {"xor", "b64", atomic<u64, differ>},
    {"exch", "b32", atomic<u32, exchange>},
    {"exch", "b64", atomic<u64, exchange>},
    {"min", "u32", atomic<u32, minimum>},
    {"min", "u64", atomic<u64, minimum>},
    {"min", "s32", atomic<s32, minimum>},
    {"min", "s64", atomic<s64, minimum>},
    {"max", "u32", atomic<u32, maximum>},
    {"max", "u64", atomic<u64, maximum>},
    {"max", "s32", atomic<s32, maximum>},
    {"max", "s64", atomic<s64, maximum>},
    {"inc", "u32", atomic<u32, increment>},
    {"dec", "u32", atomic<u32, decrement>},
    {"cas", "b16", atomic<u16, compare_and_swap>},
    {"cas", "b32", atomic<u32, compare_and_swap>},
    {"cas", "b64", atomic<u64, compare_and_swap>},
};

void decode_atomic(Decoder& d) {
  if (d.take("async")) return decode_async_store(d);
  if (d.has("v2 v4 v8 bf16 bf16x2")) return decode_vector_atomic(d);
  const auto form = std::ranges::find_if(
      kForms, [&](const Form& f) { return d.has(f.operation) && d.has(f.types); });
  if (form == std::end(kForms)) d.refuse_unsupported();
  d.take(form->operation);
  const Type type = d.take_type(form->types);
  if (type.is_float() && format_of(type) == kHalf) d.require_one_of("noftz");
  const Space space = d.take_space();
  if (space != Space::generic && space != Space::global && space != Space::shared)
    d.refuse_unsupported();
  std::size_t position = 0;
  const Operand result = d.opcode() == "atom" ? d.destination(position++, type) : kDiscardRegister;
  Address address = d.address(position++, space);
  address.ordering = take_memory_order(d, Ordering::relaxed);
  const Operand b = d.source(position++, type);
  const Operand c = form->operation == "cas" ? d.source(position++, type) : b;
  take_cache_hints(d, position);
  d.emit(form->handler, {result, b, c}).address = address;
}

constexpr Opcode kOpcodes[] = {{"atom", decode_atomic}, {"red", decode_atomic}};

}  // namespace

Family atomic_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
