// `cp.async.bulk` and `cp.reduce.async.bulk`.
#include "simulator/instructions/async/bulk_copy.hpp"

#include <cstring>
#include <tuple>
#include <utility>

#include "simulator/exec/fault.hpp"
#include "simulator/instructions/async/mbarrier.hpp"
#include "simulator/instructions/details.hpp"
#include "simulator/instructions/families.hpp"
#include "simulator/instructions/memory/memory.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr u32 kBulkUnit = 16;

u64 copy_range(Warp& warp, int lane, const BulkCopy& copy, u64 to, Completion completion) {
  const auto size = static_cast<u32>(warp.read(copy.size)[lane]);
  if (size % kBulkUnit) {
    raise_fault(warp, lane, FaultKind::illegal_instruction,
                {"a bulk copy moves a multiple of 16 bytes, not ", size});
  }
  const u64 from = resolve(warp, copy.from, lane);
  Transfer transfer(warp, lane, kBulkUnit, completion, copy.reduction);
  for (u32 offset = 0; offset < size; offset += kBulkUnit)
    transfer.copy(to + offset, from + offset);
  return transfer.finish();
}

void copy_in_bulk(Warp& warp, const Instruction& instruction) {
  const auto& copy = details_of<BulkCopy>(warp, instruction);
  const auto move = copy.coordinates.empty() ? copy_range : copy_tensor;
  for (const int lane : Lanes{warp.active()}) {
    const u64 to = resolve(warp, copy.to, lane);
    if (!copy.barrier) {
      move(warp, lane, copy, to, {Completion::bulk_group});
      continue;
    }
    const u64 signal = resolve(warp, *copy.barrier, lane);
    const Mask ranks = copy.ranks ? static_cast<u16>(warp.read(*copy.ranks)[lane]) : 1;
    for (const int rank : Lanes{ranks}) {
      const auto there = [&](u64 address) {
        return copy.ranks ? address_in_block(warp, lane, address, static_cast<u32>(rank)) : address;
      };
      Mbarrier barrier(warp, lane, there(signal));
      barrier.expect_bytes(
          -static_cast<s64>(move(warp, lane, copy, there(to), barrier.completion())));
    }
  }
}

// `[map, {x, y}]`
void take_tensor(Decoder& d, std::size_t position, BulkCopy& copy) {
  const auto rank = static_cast<std::size_t>(d.require_one_of("1d 2d 3d 4d 5d")) + 1;
  if (d.has("im2col im2col_no_offs")) d.refuse_unsupported("im2col");
  d.take("tile");
  const syntax::Term& brackets = d.term(position);
  if (brackets.kind != syntax::Term::address || brackets.elements.size() != 2)
    d.refuse({"expected a tensor map and coordinates in brackets"});
  copy.size = d.source(brackets.elements[0], kB64);
  copy.coordinates = d.sources(brackets.elements[1], rank, kB32);
}

// There is no cache to fill.
void decode_bulk_prefetch(Decoder& d, bool of_tensor) {
  d.require_one_of("L2");
  const Space space = d.take_space();
  if (BulkCopy unused; of_tensor) {
    take_tensor(d, 0, unused);
  } else {
    d.address(0, space);
    d.source(1, kB32);
  }
  take_cache_hints(d, of_tensor ? 1 : 2);
}

}  // namespace

Transfer::Transfer(Warp& warp, int lane, u32 piece, Completion completion,
                   std::optional<Reduction> reduction)
    : warp_(warp),
      lane_(lane),
      piece_(piece),
      completion_(completion),
      reduction_(reduction),
      sources_(warp, Access::read, piece),
      targets_(warp, Access::write, piece) {}

std::byte* Transfer::copy(u64 to, u64 from) {
  const std::byte* const source = sources_.at(from, lane_);
  std::byte* const target = targets_.at(to, lane_);
  if (reduction_) {
    const u32 size = reduction_->type.bytes();
    for (u32 offset = 0; offset < piece_; offset += size) {
      u64 old = 0, value = 0;
      std::memcpy(&old, target + offset, size);
      std::memcpy(&value, source + offset, size);
      value = (*reduction_)(old, value);
      std::memcpy(target + offset, &value, size);
    }
  } else {
    std::memmove(target, source, piece_);
  }
  if (to != to_ + run_ || from != from_ + run_ || from_ == 0) announce_run();
  if (run_ == 0) std::tie(to_, from_) = std::pair(to, from);
  run_ += piece_;
  return target;
}

void Transfer::fill(u64 to, u64 bits) {
  std::memcpy(targets_.at(to, lane_), &bits, piece_);
  if (to != to_ + run_ || from_ != 0) announce_run();
  if (run_ == 0) std::tie(to_, from_) = std::pair(to, u64{0});
  run_ += piece_;
}

void Transfer::announce_run() {
  const u32 bytes = std::exchange(run_, 0);
  total_ += bytes;
  if (!warp_.observer || bytes == 0) return;
  announce_copy(warp_, lane_, to_, from_, from_ ? bytes : 0, from_ ? 0 : bytes, completion_,
                reduction_ ? Access::atomic : Access::write);
}

u64 Transfer::finish() {
  announce_run();
  return total_;
}

void decode_bulk_copy(Decoder& d) {
  const bool of_tensor = d.take("tensor");
  if (d.take("prefetch")) return decode_bulk_prefetch(d, of_tensor);
  const Space to = d.take_space(), from = d.take_space();
  const bool to_shared = to == Space::shared;
  d.require_one_of(to_shared ? "mbarrier::complete_tx::bytes" : "bulk_group");
  BulkCopy copy;
  if (of_tensor) take_tensor(d, to_shared ? 1 : 0, copy);
  if (!of_tensor || to_shared) copy.to = d.address(0, to);
  if (!of_tensor || !to_shared) copy.from = d.address(1, from);
  std::size_t position = 2;
  if (!of_tensor) copy.size = d.source(position++, kB32);
  if (to_shared) copy.barrier = d.address(position++, Space::shared);
  if (to_shared && d.take("multicast::cluster"))
    copy.ranks = d.source(position++, {Type::untyped, 16});
  if (d.take("reduce")) {
    // A tensor's map gives the type.
    copy.reduction = of_tensor ? Reduction{take_operation(d), {}}
                               : take_reduction(d, "b32 b64 u32 u64 s32 s64 f16 bf16 f32 f64");
  }
  take_cache_hints(d, position);
  emit_with_details(d, copy_in_bulk, {}, std::move(copy));
}

}  // namespace cudrive::sim::engine
