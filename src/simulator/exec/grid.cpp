#include "simulator/exec/grid.hpp"

#include <algorithm>
#include <list>

#include "simulator/exec/windows.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr u64 kMostResidentThreads = 64 * 1024;
constexpr u64 kMostResidentBlocks = 1024;

// Notices that a counter has stood still for some number of rounds.
class Watchdog {
 public:
  explicit Watchdog(u64 patience) : patience_(patience) {}

  bool barks(u64 counter) {
    rounds_ = counter == last_ ? rounds_ + 1 : 0;
    last_ = counter;
    return rounds_ % patience_ == patience_ - 1;
  }

 private:
  u64 patience_;
  u64 last_ = 0;
  u64 rounds_ = 0;
};

}  // namespace

Grid::Grid(const Program& code, std::span<const Row> addresses, AddressSpace& space,
           const Kernel& entry, const Launch& request, Outcome& result)
    : program(code),
      variable_addresses(addresses),
      memory(space),
      kernel(entry),
      launch(request),
      outcome(result),
      parameters(request.parameters.begin(), request.parameters.end()),
      shared_layout(code.shared_variables.size()) {
  parameters.resize(kernel.parameter_bytes);
  const auto place = [&](u32 slot, u64 size) {
    shared_layout[slot] = {static_cast<u32>(shared_bytes), static_cast<u32>(size)};
    shared_bytes += size;
  };
  for (const u32 slot : kernel.routine->shared_slots)
    place(slot, program.shared_variables[slot].size);
  place(kDynamicSharedSlot, launch.dynamic_shared_bytes);
}

// Blocks run one at a time, in index order. When those in flight seem to be waiting for later
// ones, more join them, up to about as many as a GPU would hold.
void Grid::run() {
  const u64 width = launch.grid[0], height = launch.grid[1];
  const u64 total = width * height * launch.grid[2];
  const u64 most = std::min(kMostResidentBlocks, kMostResidentThreads / threads_per_block());
  u64 started = 0;
  const auto start_next = [&](Block& block) {
    block.start({static_cast<u32>(started % width), static_cast<u32>(started / width % height),
                 static_cast<u32>(started / width / height)});
    ++started;
  };
  std::list<Block> resident;
  u64 wanted = 1;
  Watchdog spinning(256), looping_on_barriers(1 << 16);
  do {
    while (resident.size() < wanted && started < total) start_next(resident.emplace_back(*this));
    for (auto block = resident.begin(); block != resident.end();) {
      if (block->run_round()) {
        ++block;
      } else if (started < total) {
        start_next(*block++);
      } else {
        block = resident.erase(block);
      }
    }
    const bool spins = spinning.barks(exits + arrivals), loops = looping_on_barriers.barks(exits);
    if ((spins || loops) && wanted < most) wanted = std::min(2 * wanted, most);
  } while (!resident.empty());
}

}  // namespace cudrive::sim::engine
