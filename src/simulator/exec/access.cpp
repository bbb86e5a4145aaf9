#include "simulator/exec/access.hpp"

#include "simulator/exec/fault.hpp"
#include "simulator/exec/grid.hpp"
#include "simulator/exec/windows.hpp"

namespace cudrive::sim::engine {
namespace {

struct Attempt {
  Warp& warp;
  Access access;
  u32 bytes;
  u64 address;
  int lane;

  [[noreturn]] void fail(FaultKind kind, Message reason) const {
    constexpr const char* kVerbs[] = {"read", "write", "atomic operation"};
    raise_fault(warp, lane, kind,
                {kind == FaultKind::misaligned ? "misaligned " : "invalid ",
                 kVerbs[static_cast<int>(access)], " of ", bytes,
                 bytes == 1 ? " byte: " : " bytes: ", compose(reason)});
  }

  // Checks that the access lies within a region that belongs to the kernel.
  Region within(Region region, Message name) const {
    if (region.translate(address, bytes)) return region;
    const bool before = address < region.base;
    fail(FaultKind::illegal_address,
         {"offset ", before ? "-" : "", before ? region.base - address : address - region.base,
          " is outside the ", region.size, " bytes of ", compose(name)});
  }
};

// An address a little below a window is a negative index into it.
bool is_near(u64 address, u64 window) { return address + kWindowSize - window < 2 * kWindowSize; }

Region find_shared(const Attempt& attempt) {
  const Grid& grid = attempt.warp.grid;
  const u64 slot = (attempt.address - kSharedWindow) / kSharedSlotSize;
  if (slot >= grid.shared_layout.size()) {
    attempt.fail(FaultKind::illegal_address,
                 {"the address is far outside the block's shared memory"});
  }
  const FrameSlot place = grid.shared_layout[slot];
  const Region region{kSharedWindow + shared_address(slot), place.size,
                      attempt.warp.block.shared.data() + place.offset};
  if (region.translate(attempt.address, attempt.bytes)) return region;
  if (slot == kDynamicSharedSlot) {
    return attempt.within(region, {"dynamic shared memory that the launch asked for"});
  }
  return attempt.within(region,
                        {"shared variable '", grid.program.shared_variables[slot].name, "'"});
}

Region find_global(const Attempt& attempt) {
  Grid& grid = attempt.warp.grid;
  for (const Region& region : grid.recent_regions) {
    if (region.translate(attempt.address, attempt.bytes)) return region;
  }
  const Region region = grid.memory.find(attempt.address);
  if (!region.translate(attempt.address, attempt.bytes)) {
    attempt.fail(FaultKind::illegal_address, {"address ", HexNumber{attempt.address}, " ",
                                              grid.memory.explain(attempt.address, attempt.bytes)});
  }
  return grid.recent_regions[grid.regions_found++ % grid.recent_regions.size()] = region;
}

}  // namespace

Accessor::Range Accessor::find(Warp& warp, Access access, u32 bytes, u64 address, int lane) {
  const Attempt attempt{warp, access, bytes, address, lane};
  constexpr u64 kParameters = kLocalWindow + kKernelParameters;
  Region region;
  std::size_t lane_stride = 0;
  if (is_near(address, kSharedWindow)) {
    region = find_shared(attempt);
  } else if (!is_near(address, kLocalWindow)) {
    region = find_global(attempt);
  } else if (address >= kParameters - kKernelParameters / 2) {
    std::vector<std::byte>& parameters = warp.grid.parameters;
    region = attempt.within({kParameters, parameters.size(), parameters.data(), true},
                            {"the kernel's parameters"});
  } else {
    region = attempt.within({kLocalWindow, warp.stack_top(), warp.stack(0)},
                            {"the thread's local memory"});
    lane_stride = warp.stack_stride();
  }
  if (address % bytes) {
    attempt.fail(FaultKind::misaligned,
                 {"address ", HexNumber{address}, " is not a multiple of ", bytes});
  }
  if (region.read_only && access != Access::read) {
    attempt.fail(FaultKind::illegal_address, {"address ", HexNumber{address}, " is read-only"});
  }
  return {region.base, region.size - bytes + 1, region.host, lane_stride};
}

}  // namespace cudrive::sim::engine
