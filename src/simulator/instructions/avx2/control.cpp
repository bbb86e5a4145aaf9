// Branches, thread indices and shuffles.
#include "simulator/instructions/avx2/avx2.hpp"

#ifdef CUDRIVE_HAS_AVX2_HANDLERS
#include "simulator/exec/grid.hpp"
// This comes last.
#include "simulator/instructions/avx2/vectors.hpp"

namespace cudrive::sim::engine::avx2 {
namespace {

template <bool Taken>
void jump_where(Warp& warp, const Instruction& instruction) {
  const Words& predicate = warp.read(instruction.operands[0]).low;
  Mask lanes = 0;
  for (int group = 0; group < kGroups; ++group)
    lanes |= lanes_of(group_of(predicate, group) << 31, group);
  warp.branch((Taken ? lanes : ~lanes) & warp.active(), &instruction + instruction.jump);
}

void read_thread_index(Warp& warp, const Instruction& instruction) {
  // GCC would make a slow copy through the stack out of a loop.
  const Words& all = warp.thread_indices[instruction.mode];
  assign(warp.write(instruction.operands[0]).low, warp.active(),
         {{group_of(all, 0), group_of(all, 1), group_of(all, 2), group_of(all, 3)}});
}

const Dim3& block_shape(const Warp& warp) { return warp.grid.launch.block; }
const Dim3& block_index(const Warp& warp) { return warp.block.index; }
const Dim3& grid_shape(const Warp& warp) { return warp.grid.launch.grid; }

template <const Dim3& (*Triple)(const Warp&)>
void read_component(Warp& warp, const Instruction& instruction) {
  assign(warp.write(instruction.operands[0]).low, warp.active(), Triple(warp)[instruction.mode]);
}

CUDRIVE_INLINE bool is_whole_warp(const Warp& warp, const Words& members) {
  Ints everywhere = ints(warp.active());
  for (int group = 0; group < kGroups; ++group) everywhere = everywhere & group_of(members, group);
  return is_zero(~everywhere);
}

}  // namespace

Handler branch_handler(bool taken_when) {
  return taken_when ? &jump_where<true> : &jump_where<false>;
}

Handler index_handler(std::string_view special_register) {
  if (special_register == "%tid") return read_thread_index;
  if (special_register == "%ntid") return read_component<block_shape>;
  if (special_register == "%ctaid") return read_component<block_index>;
  return special_register == "%nctaid" ? read_component<grid_shape> : nullptr;
}

// The next two are for a whole warp. control/warp.cpp describes their operands.
void meet(Warp& warp, const Instruction& instruction) {
  if (!is_whole_warp(warp, warp.read(instruction.operands[0]).low))
    return instruction.fallback(warp, instruction);
  const Words& values = warp.read(instruction.operands[1]).low;
  const Ints width = ints(static_cast<u32>(low_bits(instruction.mode)));
  for (int group = 0; group < kGroups; ++group) {
    const Joined whole = joined({reordered(group_of(values, group) & width), ints(0)});
    put(&warp.members[group * kGroupSize], ints(kAllLanes));
    put(&warp.posted[group * kGroupSize], whole.first);
    put(&warp.posted[group * kGroupSize + 4], whole.second);
  }
}

void shuffle(Warp& warp, const Instruction& instruction) {
  if (!is_whole_warp(warp, warp.members)) return instruction.fallback(warp, instruction);
  enum { up, down, butterfly };
  const u32 mode = instruction.mode;
  Ints posted[kGroups];
  for (int group = 0; group < kGroups; ++group) {
    const u64* const values = &warp.posted[group * kGroupSize];
    posted[group] = reordered(parted({ints_at(values), ints_at(values + 4)}).low);
  }
  Words sources;
  for (int group = 0; group < kGroups; ++group) {
    const Ints lane = steps(1, group * kGroupSize);
    const Ints b = group_of(warp.read(instruction.operands[2]).low, group) & ints(31);
    const Ints limits = group_of(warp.read(instruction.operands[3]).low, group);
    const Ints segment = limits >> 8 & ints(31), first = lane & segment;
    const Ints bound = first | (limits & ints(31) & ~segment);
    const Ints wanted = mode == up          ? lane - b
                        : mode == down      ? lane + b
                        : mode == butterfly ? lane ^ b
                                            : first | (b & ~segment);
    const Ints outside = mode == up ? signed_less(wanted, bound) : signed_less(bound, wanted);
    const Ints source = choose(outside, lane, wanted);
    Ints from[kGroups];
    for (int i = 0; i < kGroups; ++i)
      from[i] = {_mm256_permutevar8x32_epi32(posted[i].v, source.v)};
    const Ints odd = source << 28;
    put(&warp.write(instruction.operands[0]).low[group * kGroupSize],
        choose(source << 27, choose(odd, from[3], from[2]), choose(odd, from[1], from[0])));
    put(&warp.write(instruction.operands[1]).low[group * kGroupSize], ~outside);
    put(&sources[group * kGroupSize], source);
  }
  if (!warp.observer) return;
  std::array<u8, kWarpSize> lanes;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane] = static_cast<u8>(sources[lane]);
  warp.observer->meet(warp, Meeting::shuffle, &lanes);
}

}  // namespace cudrive::sim::engine::avx2
#endif
