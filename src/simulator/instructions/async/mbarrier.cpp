#include "simulator/instructions/async/mbarrier.hpp"

#include <cstring>

#include "simulator/exec/access.hpp"
#include "simulator/exec/fault.hpp"
#include "simulator/exec/grid.hpp"
#include "simulator/instructions/lanewise.hpp"
#include "simulator/instructions/memory/memory.hpp"
#include "simulator/program/windows.hpp"

namespace cudrive::sim::engine {
namespace {

using State = Mbarrier::State;

constexpr u32 kInitialised = 2;  // A tag that neither zeros nor poison have.
constexpr u32 kLargestCount = (1 << 20) - 1;

[[noreturn]] void misuse(const Warp& warp, int lane, Message message) {
  raise_fault(warp, lane, FaultKind::trap, message);
}

std::byte* locate_barrier(Warp& warp, int lane, u64 address) {
  std::byte* const bytes = Accessor(warp, Access::atomic, sizeof(State)).at(address, lane);
  if (address - kSharedWindow >= kWindowSize)
    misuse(warp, lane, {"an mbarrier must be in shared memory"});
  return bytes;
}

u32 word_of(const Warp& warp, const Instruction& instruction, std::size_t operand, int lane) {
  return static_cast<u32>(warp.read(instruction.operands[operand])[lane]);
}

// To the checks, a use reads what `init` wrote, so they find a missing barrier between the two.
void announce_use(Warp& warp, const Instruction& instruction) {
  if (warp.observer) announce(warp, instruction.address, sizeof(State), Access::read);
}

void initialise(Warp& warp, const Instruction& instruction) {
  Mask changed = 0;
  for (const int lane : Lanes{warp.active()}) {
    std::byte* const bytes = locate_barrier(warp, lane, resolve(warp, instruction.address, lane));
    const u32 count = word_of(warp, instruction, 0, lane);
    if (count == 0 || count > kLargestCount) {
      misuse(warp, lane,
             {"an mbarrier counts from 1 to ", kLargestCount, " arrivals, not ", count});
    }
    const State state{count & kLargestCount, count & kLargestCount, 0, 0, kInitialised};
    changed |= Mask{std::memcmp(bytes, &state, sizeof state) != 0} << lane;
    std::memcpy(bytes, &state, sizeof state);
    if (warp.observer) warp.observer->reset(bytes);
  }
  if (warp.observer) announce(warp, instruction.address, sizeof(State), Access::write, changed);
}

void invalidate(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active()}) {
    std::memset(locate_barrier(warp, lane, resolve(warp, instruction.address, lane)), 0,
                sizeof(State));
  }
}

// `mode` is 1 if the bytes have come.
void count_bytes(Warp& warp, const Instruction& instruction) {
  announce_use(warp, instruction);
  for (const int lane : Lanes{warp.active()}) {
    const s64 count = word_of(warp, instruction, 0, lane);
    Mbarrier(warp, lane, resolve(warp, instruction.address, lane))
        .expect_bytes(instruction.mode ? -count : count);
  }
}

// The operands are the state before, the arrivals and the bytes. `mode` is 1 to drop out.
void arrive_at_mbarrier(Warp& warp, const Instruction& instruction) {
  announce_use(warp, instruction);
  for (const int lane : Lanes{warp.active()}) {
    Mbarrier barrier(warp, lane, resolve(warp, instruction.address, lane));
    const auto before = std::bit_cast<u64>(barrier.state());
    if (warp.observer) warp.observer->arrive(warp, lane_bit(lane), barrier.completion().key);
    barrier.expect_bytes(word_of(warp, instruction, 2, lane));
    barrier.arrive(word_of(warp, instruction, 1, lane), instruction.mode != 0);
    warp.write(instruction.operands[0])[lane] = before;
  }
}

// The operands are whether the phase is over, and its parity or, if `mode` is 0, its state.
void test_phase(Warp& warp, const Instruction& instruction) {
  announce_use(warp, instruction);
  const void* key = nullptr;
  Mask passed = 0;
  const auto announce_passing = [&] {
    if (warp.observer && passed) warp.observer->pass(warp, std::exchange(passed, 0), key);
  };
  for (const int lane : Lanes{warp.active()}) {
    const Mbarrier barrier(warp, lane, resolve(warp, instruction.address, lane));
    const u64 token = warp.read(instruction.operands[1])[lane];
    const State state = barrier.state();
    const bool over =
        state.phase != (instruction.mode ? token & 1 : std::bit_cast<State>(token).phase);
    warp.write(instruction.operands[0])[lane] = over;
    if (key != barrier.completion().key) announce_passing();
    key = barrier.completion().key;
    passed |= Mask{over} << lane;
    if (over) continue;
    Block::Awaited& awaited = warp.block.awaited;
    awaited = {awaited.tries + 1, static_cast<u32>(state.pending), barrier.pending_bytes()};
    warp.give_way();
  }
  announce_passing();
}

u64 pending_count(u64 state) { return std::bit_cast<State>(state).pending; }

void decode_mbarrier(Decoder& d) {
  enum { init, inval, expect, complete, arrive, drop, test, attempt, pending };
  const int form = d.require_one_of(
      "init inval expect_tx complete_tx arrive arrive_drop test_wait try_wait pending_count");
  d.take_type("b64");
  if (form == pending) {
    d.emit_plain(lanewise<&pending_count>, kB32, {kB64});
    return;
  }
  take_memory_order(d);
  const Address address = d.address(form < arrive ? 0 : 1, d.take_space());
  Instruction* instruction = nullptr;
  if (form == inval) {
    instruction = &d.emit(invalidate, {});
  } else if (form < arrive) {
    instruction = &d.emit(form == init ? initialise : count_bytes, {d.source(1, kB32)});
    instruction->mode = form == complete;
  } else if (form < test) {
    d.take("noComplete");
    const bool expects = d.take("expect_tx");
    const Operand one = d.constant(1), given = d.operand_count() > 2 ? d.source(2, kB32) : one;
    instruction = &d.emit(arrive_at_mbarrier, {d.destination(0, kB64), expects ? one : given,
                                               expects ? given : d.constant(0)});
    instruction->mode = form == drop;
  } else {
    const bool parity = d.take("parity");
    if (form == attempt && d.operand_count() > 3) d.source(3, kB32);  // How long to try.
    instruction = &d.emit(test_phase, {d.destination(0, kPred), d.source(2, parity ? kB32 : kB64)});
    instruction->mode = parity;
  }
  instruction->address = address;
}

constexpr Opcode kOpcodes[] = {{"mbarrier", decode_mbarrier}};

}  // namespace

Mbarrier::Mbarrier(Warp& warp, int lane, u64 address)
    : warp_(warp), lane_(lane), bytes_(locate_barrier(warp, lane, address)) {
  if (state().tag != kInitialised) {
    misuse(warp, lane, {"the mbarrier is not initialised, or has been overwritten"});
  }
}

State Mbarrier::state() const {
  State state;
  std::memcpy(&state, bytes_, sizeof state);
  return state;
}

s32 Mbarrier::pending_bytes() const {
  return static_cast<s32>(static_cast<u32>(state().bytes) << 11) >> 11;
}

void Mbarrier::expect_bytes(s64 count) {
  const s64 bytes = pending_bytes() + count;
  if (std::abs(bytes) > kLargestCount) {
    misuse(warp_, lane_, {"an mbarrier counts at most ", kLargestCount, " bytes"});
  }
  State next = state();
  next.bytes = static_cast<u64>(bytes) & low_bits(21);
  update(next);
}

void Mbarrier::arrive(u32 count, bool drops_out) {
  State next = state();
  if (count > next.pending) {
    misuse(
        warp_, lane_,
        {count, " more arrivals come to an mbarrier whose phase expects only ", u64{next.pending}});
  }
  next.pending = (next.pending - u64{count}) & kLargestCount;
  if (drops_out) next.expected = (next.expected - u64{count}) & kLargestCount;
  ++warp_.grid.arrivals;
  update(next);
}

void Mbarrier::update(State next) {
  if (next.pending == 0 && next.bytes == 0) {
    next.pending = next.expected;
    next.phase = !next.phase;
    if (warp_.observer) warp_.observer->complete_phase(bytes_);
  }
  std::memcpy(bytes_, &next, sizeof next);
}

Family mbarrier_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
