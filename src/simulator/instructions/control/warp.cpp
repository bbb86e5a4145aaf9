// Operations across the lanes of a warp.
//
// Each is two instructions: lanes post a value and meet, then each works out its result.
#include "simulator/instructions/arithmetic/reduction.hpp"
#include "simulator/instructions/lanewise.hpp"

namespace cudrive::sim::engine {
namespace {

// What a lane gets from one that takes no part. PTX leaves it undefined, so it is poison.
constexpr u64 kAbsentValue = ~u64{0};

// The operands are the mask of members, and the value, of `mode` bits.
void meet(Warp& warp, const Instruction& instruction) {
  const Register& masks = warp.read(instruction.operands[0]);
  const Register& values = warp.read(instruction.operands[1]);
  const u64 width = low_bits(instruction.mode);
  for (const int lane : Lanes{warp.active()}) {
    warp.members[lane] = static_cast<Mask>(masks[lane]);
    warp.posted[lane] = values[lane] & width;
  }
  warp.rendezvous();
}

Mask present(const Warp& warp, int lane) { return warp.members[lane] & warp.live(); }

Mask lanes_that_posted(const Warp& warp, u64 value) {
  Mask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= Mask{warp.posted[lane] == value} << lane;
  return lanes;
}

void pass_warp_barrier(Warp& warp, const Instruction&) {
  if (warp.observer) warp.observer->meet(warp, Meeting::barrier);
}

// The operands are the result, whether the source was in range, the lane or distance, and the
// limits.
void shuffle(Warp& warp, const Instruction& instruction) {
  enum { up, down, butterfly };
  const u32 mode = instruction.mode;
  std::array<u8, kWarpSize> sources;
  for (const int lane : Lanes{warp.active()}) {
    const auto b = static_cast<int>(warp.read(instruction.operands[2])[lane] & 31);
    const auto limits = static_cast<int>(warp.read(instruction.operands[3])[lane] & 0x1f1f);
    const int segment = limits >> 8, first = lane & segment,
              bound = first | (limits & 31 & ~segment);
    int source = mode == up          ? lane - b
                 : mode == down      ? lane + b
                 : mode == butterfly ? lane ^ b
                                     : first | (b & ~segment);
    const bool in_range = mode == up ? source >= bound : source <= bound;
    if (!in_range) source = lane;
    sources[lane] = static_cast<u8>(source);
    warp.write(instruction.operands[0])[lane] =
        present(warp, lane) & lane_bit(source) ? warp.posted[source] : kAbsentValue;
    warp.write(instruction.operands[1])[lane] = in_range;
  }
  if (warp.observer) warp.observer->meet(warp, Meeting::shuffle, &sources);
}

// `mode` is a position in "all any uni ballot".
void vote(Warp& warp, const Instruction& instruction) {
  const Mask in_favour = lanes_that_posted(warp, 1);
  for (const int lane : Lanes{warp.active()}) {
    const Mask voters = present(warp, lane), ballot = in_favour & voters;
    const Mask results[] = {ballot == voters, ballot != 0, ballot == voters || ballot == 0, ballot};
    warp.write(instruction.operands[0])[lane] = results[instruction.mode];
  }
  if (warp.observer)
    warp.observer->meet(warp, instruction.mode == 3 ? Meeting::ballot : Meeting::combination);
}

// `mode` is 1 if all must match.
void match(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active()}) {
    const Mask peers = lanes_that_posted(warp, warp.posted[lane]) & present(warp, lane);
    const bool all = peers == present(warp, lane);
    warp.write(instruction.operands[0])[lane] = all || !instruction.mode ? peers : 0;
    warp.write(instruction.operands[1])[lane] = all;
  }
  if (warp.observer) warp.observer->meet(warp, Meeting::combination);
}

// The operands are the result, and whether the values are signed. `mode` is the operation.
void reduce_across_warp(Warp& warp, const Instruction& instruction) {
  const bool is_signed = warp.read(instruction.operands[1])[0] != 0;
  const Reduction reduction{static_cast<Reduction::Operation>(instruction.mode),
                            {is_signed ? Type::signed_integer : Type::unsigned_integer, 32}};
  Mask reduced = 0;
  u64 result = 0;
  for (const int lane : Lanes{warp.active()}) {
    if (std::exchange(reduced, present(warp, lane)) != present(warp, lane)) {
      result = warp.posted[lane];
      for (const int other : Lanes{reduced & ~lane_bit(lane)})
        result = reduction(result, warp.posted[other]);
    }
    warp.write(instruction.operands[0])[lane] = result;
  }
  if (warp.observer) warp.observer->meet(warp, Meeting::combination);
}

// The operands are the lane that is chosen, and whether it is this one.
void elect(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active()}) {
    const int leader = *Lanes{present(warp, lane)};
    warp.write(instruction.operands[0])[lane] = static_cast<u64>(leader);
    warp.write(instruction.operands[1])[lane] = lane == leader;
  }
}

void read_active_mask(Warp& warp, const Instruction& instruction) {
  warp.broadcast(instruction.operands[0], warp.active());
}

void emit_meeting(Decoder& d, std::size_t mask_position, Operand value, Type type) {
  d.require_one_of("sync");
  d.emit(meet, {d.source(mask_position, kB32), value}).mode = type.bits;
}

std::pair<Operand, Operand> result_and_predicate(Decoder& d) {
  const auto [result, predicate] = d.split(0);
  return {d.destination(*result, kB32),
          predicate ? d.destination(*predicate, kPred) : kDiscardRegister};
}

void decode_shuffle(Decoder& d) {
  const Type type = d.take_type("b32");
  const auto [result, in_range] = result_and_predicate(d);
  // Nothing may come between the two instructions, so every operand is read first.
  const Operand lane = d.source(2, kB32), limits = d.source(3, kB32);
  emit_meeting(d, 4, d.source(1, type), type);
  d.emit(shuffle, {result, in_range, lane, limits}).mode =
      static_cast<u32>(d.require_one_of("up down bfly idx"));
}

void decode_vote(Decoder& d) {
  const auto mode = static_cast<u32>(d.require_one_of("all any uni ballot"));
  const Type type = d.take_type(mode == 3 ? "b32" : "pred");
  emit_meeting(d, 2, d.source(1, kPred), kPred);
  d.emit(vote, {d.destination(0, type)}).mode = mode;
}

void decode_match(Decoder& d) {
  const Type type = d.take_type("b32 b64");
  const auto [result, all] = result_and_predicate(d);
  emit_meeting(d, 2, d.source(1, type), type);
  d.emit(match, {result, all}).mode = static_cast<u32>(d.require_one_of("any all"));
}

void decode_warp_reduction(Decoder& d) {
  const Reduction reduction = take_reduction(d, "b32 u32 s32");
  emit_meeting(d, 2, d.source(1, kB32), kB32);
  d.emit(reduce_across_warp, {d.destination(0, kB32), d.constant(reduction.type.is_signed())})
      .mode = reduction.operation;
}

void decode_election(Decoder& d) {
  const auto [leader, chosen] = result_and_predicate(d);
  emit_meeting(d, 1, d.constant(0), kPred);
  d.emit(elect, {leader, chosen});
}

void decode_active_mask(Decoder& d) { d.emit_plain(read_active_mask, d.take_type("b32"), {}); }

constexpr Opcode kOpcodes[] = {{"shfl", decode_shuffle},   {"vote", decode_vote},
                               {"match", decode_match},    {"redux", decode_warp_reduction},
                               {"elect", decode_election}, {"activemask", decode_active_mask}};

}  // namespace

void decode_warp_barrier(Decoder& decoder) {
  emit_meeting(decoder, 0, decoder.constant(0), kPred);
  decoder.emit(pass_warp_barrier, {});
}

Family warp_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
