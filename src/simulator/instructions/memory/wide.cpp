// Moves, loads, stores and atomics of 128 bits. Such a register is two rows, the low half first.
#include <cstring>

#include "simulator/decode/routine_builder.hpp"
#include "simulator/exec/access.hpp"
#include "simulator/instructions/families.hpp"
#include "simulator/instructions/memory/memory.hpp"

namespace cudrive::sim::engine {
namespace {

using Halves = std::array<u64, 2>;

enum WideForm : u32 { kLoad, kStore, kExchange, kCompareAndSwap };

Operand upper_row(Operand low) {
  ++low.row;
  return low;
}

// The operands are the result, the new value, and the value to compare with.
void access_wide(Warp& warp, const Instruction& instruction) {
  const u32 form = instruction.mode;
  const Access access = form == kLoad    ? Access::read
                        : form == kStore ? Access::write
                                         : Access::atomic;
  Accessor memory(warp, access, sizeof(Halves));
  Mask changed = 0;
  for (const int lane : Lanes{warp.active()}) {
    const auto value = [&](std::size_t position) {
      const Operand low = instruction.operands[position];
      return Halves{warp.read(low)[lane], warp.read(upper_row(low))[lane]};
    };
    std::byte* const bytes = memory.at(resolve(warp, instruction.address, lane), lane);
    Halves old;
    std::memcpy(old.data(), bytes, sizeof old);
    const bool keeps = form == kLoad || (form == kCompareAndSwap && old != value(2));
    if (!keeps && old != value(1)) {
      std::memcpy(bytes, value(1).data(), sizeof old);
      changed |= lane_bit(lane);
    }
    if (form == kStore) continue;
    warp.write(instruction.operands[0])[lane] = old[0];
    warp.write(upper_row(instruction.operands[0]))[lane] = old[1];
  }
  if (warp.observer) announce(warp, instruction.address, sizeof(Halves), access, changed);
  if (instruction.address.ordering.is_strong() && changed != warp.active())
    warp.poll(resolve(warp, instruction.address, *Lanes{warp.active()}));
}

Operand wide_register(Decoder& d, std::size_t position, bool is_result) {
  const syntax::Term& name = d.term(position);
  if (name.kind != syntax::Term::name || name.value || d.builder.find(name.text).type != kB128)
    d.refuse({"expected a .b128 register"});
  return is_result ? d.destination(name, kB64) : d.source(name, kB64);
}

void decode_wide_move(Decoder& d) {
  const auto halves = [&](std::size_t position, bool is_result) {
    const syntax::Term& term = d.term(position);
    if (term.kind == syntax::Term::vector)
      return is_result ? d.destinations(term, 2, kB64) : d.sources(term, 2, kB64);
    const Operand low = wide_register(d, position, is_result);
    return std::vector{low, upper_row(low)};
  };
  const std::vector<Operand> to = halves(0, true), from = halves(1, false);
  for (std::size_t half = 0; half < 2; ++half) d.emit(copy_bits, {to[half], from[half]});
}

}  // namespace

void decode_wide(Decoder& d) {
  const int opcode = position_among("ld st atom mov", d.opcode());
  if (opcode < 0) d.refuse_unsupported("b128");
  if (opcode == 3) return decode_wide_move(d);
  const auto form = static_cast<u32>(opcode + (opcode == 2 ? d.require_one_of("exch cas") : 0));
  std::size_t position = 0;
  const Operand result = form == kStore ? Operand{} : wide_register(d, position++, true);
  Address address = d.address(position++, d.take_space());
  address.ordering = take_memory_order(d, form >= kExchange ? Ordering::relaxed : Ordering::weak);
  const Operand expected = form == kCompareAndSwap ? wide_register(d, position++, false) : result;
  const Operand value = form == kLoad ? result : wide_register(d, position++, false);
  d.take("nc");
  take_cache_hints(d, position);
  Instruction& instruction = d.emit(access_wide, {result, value, expected});
  instruction.address = address;
  instruction.mode = form;
}

}  // namespace cudrive::sim::engine
