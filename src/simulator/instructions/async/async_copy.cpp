// `cp.async`, the groups in which copies are waited for, and asynchronous stores.
//
// The bytes move when a copy is issued. The checks keep them from being touched until the wait.
#include <cstring>
#include <utility>

#include "simulator/exec/fault.hpp"
#include "simulator/instructions/async/bulk_copy.hpp"
#include "simulator/instructions/async/mbarrier.hpp"
#include "simulator/instructions/details.hpp"
#include "simulator/instructions/families.hpp"
#include "simulator/instructions/memory/memory.hpp"

namespace cudrive::sim::engine {
namespace {

struct SmallCopy {
  Address to;
  Address from;
  u32 size;
};

// The operands are how many bytes to read, and whether to read none. The rest become zeros.
void copy_async(Warp& warp, const Instruction& instruction) {
  const auto& copy = details_of<SmallCopy>(warp, instruction);
  Accessor targets(warp, Access::write, copy.size), sources(warp, Access::read, 1);
  for (const int lane : Lanes{warp.active()}) {
    const u64 to = resolve(warp, copy.to, lane), from = resolve(warp, copy.from, lane);
    const u32 size = warp.read(instruction.operands[1])[lane] & 1
                         ? 0
                         : static_cast<u32>(warp.read(instruction.operands[0])[lane]);
    if (size > copy.size) {
      raise_fault(warp, lane, FaultKind::illegal_instruction,
                  {"a copy of ", copy.size, " bytes cannot read ", size});
    }
    if (size && from % copy.size) {
      raise_fault(warp, lane, FaultKind::misaligned,
                  {"misaligned read of ", copy.size, " bytes: address ", Hex{from},
                   " is not a multiple of ", copy.size});
    }
    std::byte* const target = targets.at(to, lane);
    for (u32 i = 0; i < copy.size; ++i)
      target[i] = i < size ? *sources.at(from + i, lane) : std::byte{0};
    if (warp.observer) announce_copy(warp, lane, to, from, size, copy.size - size, {});
  }
}

// In both, `mode` is the kind of group.
void commit_group(Warp& warp, const Instruction& instruction) {
  if (warp.observer)
    warp.observer->commit_group(warp, static_cast<Completion::Kind>(instruction.mode));
}

void wait_for_groups(Warp& warp, const Instruction& instruction) {
  if (!warp.observer) return;
  warp.observer->wait_for_groups(warp, static_cast<Completion::Kind>(instruction.mode),
                                 static_cast<u32>(warp.read(instruction.operands[0])[0]));
}

// `mode` is 1 if the barrier's count allows for this arrival. Otherwise it adds one to make up.
void arrive_after_copies(Warp& warp, const Instruction& instruction) {
  const void* announced = nullptr;
  for (const int lane : Lanes{warp.active()}) {
    Mbarrier barrier(warp, lane, resolve(warp, instruction.address, lane));
    const void* const key = barrier.completion().key;
    if (warp.observer && std::exchange(announced, key) != key)
      warp.observer->arrive_after_copies(warp, key);
    barrier.arrive(instruction.mode);
  }
}

struct AsyncStore {
  Address to;
  Address barrier;
  u32 size;  // Of each value.
  std::vector<Operand> values;
  std::optional<Reduction> reduction;
};

void store_async(Warp& warp, const Instruction& instruction) {
  const auto& store = details_of<AsyncStore>(warp, instruction);
  const u32 total = store.size * static_cast<u32>(store.values.size());
  Accessor memory(warp, Access::write, total);
  for (const int lane : Lanes{warp.active()}) {
    const u64 to = resolve(warp, store.to, lane);
    Mbarrier barrier(warp, lane, resolve(warp, store.barrier, lane));
    std::byte* bytes = memory.at(to, lane);
    for (const Operand operand : store.values) {
      u64 old = 0, value = warp.read(operand)[lane];
      std::memcpy(&old, bytes, store.size);
      if (store.reduction) value = (*store.reduction)(old, value);
      std::memcpy(bytes, &value, store.size);
      bytes += store.size;
    }
    if (warp.observer) {
      // Unlike a copy, it releases what the thread did before.
      warp.observer->arrive(warp, lane_bit(lane), barrier.completion().key);
      announce_copy(warp, lane, to, 0, 0, total, barrier.completion(),
                    store.reduction ? Access::atomic : Access::write);
    }
    barrier.expect_bytes(-s64{total});
  }
}

void decode_small_copy(Decoder& d) {
  const bool skips_l1 = d.require_one_of("ca cg") == 1;
  const Space to = d.take_space(), from = d.take_space();
  if (to != Space::shared || from != Space::global) d.refuse_unsupported();
  const u64 size = d.term(2).kind == syntax::Term::integer ? d.term(2).value : 0;
  if (size != 16 && (skips_l1 || (size != 4 && size != 8)))
    d.refuse({"the size must be 16, or with .ca 4 or 8"});
  Operand read = d.constant(size), ignores = d.constant(0);
  std::size_t position = 3;
  if (d.operand_count() > (d.has("L2::cache_hint") ? 4u : 3u)) {
    const syntax::Term& limit = d.term(position++);
    if (limit.kind == syntax::Term::name && d.builder.find(limit.text).type == kPred) {
      ignores = d.source(limit, kPred);
    } else {
      read = d.source(limit, kB32);
    }
  }
  take_cache_hints(d, position);
  emit_with_details(d, copy_async, {read, ignores},
                    SmallCopy{d.address(0, to), d.address(1, from), static_cast<u32>(size)});
}

void decode_copy(Decoder& d) {
  d.require_one_of("async");
  const Completion::Kind kind = d.take("bulk") ? Completion::bulk_group : Completion::group;
  if (d.take("commit_group")) {
    d.emit(commit_group, {}).mode = kind;
  } else if (d.take("wait_group")) {
    if (kind == Completion::bulk_group) d.take("read");
    d.emit(wait_for_groups, {d.source(0, kB32)}).mode = kind;
  } else if (kind == Completion::bulk_group) {
    decode_bulk_copy(d);
  } else if (d.take("wait_all")) {
    d.emit(commit_group, {}).mode = kind;
    d.emit(wait_for_groups, {d.constant(0)}).mode = kind;
  } else if (d.take("mbarrier")) {
    d.require_one_of("arrive");
    d.take_type("b64");
    const Address address = d.address(0, d.take_space());
    Instruction& instruction = d.emit(arrive_after_copies, {});
    instruction.address = address;
    instruction.mode = d.take("noinc");
  } else {
    decode_small_copy(d);
  }
}

constexpr Opcode kOpcodes[] = {{"cp", decode_copy}};

}  // namespace

void decode_async_store(Decoder& d) {
  d.require_one_of("mbarrier::complete_tx::bytes");
  take_memory_order(d);
  const Space space = d.take_space();
  constexpr std::string_view kTypes = "b32 b64 u32 u64 s32 s64 f32 f64";
  std::optional<Reduction> reduction;
  if (d.opcode() == "red") reduction = take_reduction(d, kTypes);
  const Type type = reduction ? reduction->type : d.take_type(kTypes);
  const std::size_t count = std::size_t{1} << (d.take_one_of("v2 v4") + 1);
  emit_with_details(d, store_async, {},
                    AsyncStore{d.address(0, space), d.address(2, space), type.bytes(),
                               d.sources(d.term(1), count, type), reduction});
}

Family async_copy_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
