// A cluster's barrier, and the addresses of its blocks' shared memory.
#include "simulator/exec/fault.hpp"
#include "simulator/exec/grid.hpp"
#include "simulator/instructions/lanewise.hpp"
#include "simulator/program/windows.hpp"

namespace cudrive::sim::engine {
namespace {

void arrive_at_cluster(Warp& warp, const Instruction&) {
  Block::ClusterArrivals& arrivals = warp.block.cluster_arrivals[warp.index];
  if (const Mask again = arrivals.arrived & warp.active()) {
    raise_fault(warp, *Lanes{again}, FaultKind::illegal_instruction,
                {"the thread arrives at the cluster's barrier twice, with no wait between"});
  }
  arrivals.arrived |= warp.active();
  arrivals.waiting |= warp.active();
  ++warp.grid.arrivals;
  if (warp.observer) warp.observer->arrive(warp, warp.active(), &warp.block.cluster);
}

void wait_for_cluster(Warp& warp, const Instruction&) {
  Block::ClusterArrivals& arrivals = warp.block.cluster_arrivals[warp.index];
  if (const Mask absent = warp.active() & ~arrivals.arrived) {
    raise_fault(warp, *Lanes{absent}, FaultKind::deadlock,
                {"deadlock: the thread waits for the cluster's barrier without having arrived"});
  }
  arrivals.arrived &= ~warp.active();
  if (arrivals.waiting & warp.active()) warp.wait_at_barrier(kClusterBarrier);
}

void pass_cluster_barrier(Warp& warp, const Instruction&) {
  if (warp.observer) warp.observer->pass(warp, warp.active(), &warp.block.cluster);
}

// The operands are the result, an address and a rank.
void map_address(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active()}) {
    warp.write(instruction.operands[0])[lane] =
        address_in_block(warp, lane, warp.read(instruction.operands[1])[lane],
                         static_cast<u32>(warp.read(instruction.operands[2])[lane]));
  }
}

void read_owner(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active()}) {
    warp.write(instruction.operands[0])[lane] =
        owner_of(warp.block, warp.read(instruction.operands[1])[lane]);
  }
}

void decode_map_address(Decoder& d) {
  d.take("shared::cluster");
  const Type type = d.take_type("u32 u64");
  d.emit_plain(map_address, type, {type, kB32});
}

void decode_owner(Decoder& d) {
  d.take("shared::cluster");
  d.emit_plain(read_owner, kB32, {d.take_type("u32 u64")});
}

constexpr Opcode kOpcodes[] = {{"mapa", decode_map_address}, {"getctarank", decode_owner}};

}  // namespace

void decode_cluster_barrier(Decoder& decoder) {
  decoder.take("aligned");
  if (decoder.require_one_of("arrive wait") == 0) {
    decoder.take("release relaxed");
    decoder.emit(arrive_at_cluster, {});
  } else {
    decoder.take("acquire");
    decoder.emit(wait_for_cluster, {});
    decoder.emit(pass_cluster_barrier, {});
  }
}

void read_own_shared_address(Warp& warp, const Instruction& instruction) {
  const int lane = *Lanes{warp.active()};
  warp.broadcast(
      instruction.operands[0],
      address_in_block(warp, lane, warp.read(instruction.operands[1])[lane], warp.block.rank));
}

Family cluster_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
