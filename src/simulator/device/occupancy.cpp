#include "simulator/device/occupancy.hpp"

#include <algorithm>

#include "simulator/device/devices.hpp"

namespace cudrive::sim::driver {
namespace {

int divide_up(int value, int unit) { return (value + unit - 1) / unit; }

}  // namespace

// A warp's registers come from one of four register files, in units of 256.
int threads_that_fit(const Function& function) {
  const int units_per_warp = divide_up(function.registers * 32, 256);
  return kRegistersPerMultiprocessor / 4 / 256 / units_per_warp * 4 * 32;
}

int blocks_per_multiprocessor(const Function& function, int threads,
                              std::size_t dynamic_shared_bytes) {
  require(threads > 0, "a block needs at least one thread");
  if (threads > kMaxThreadsPerBlock ||
      dynamic_shared_bytes > static_cast<unsigned>(function.max_dynamic_shared_bytes)) {
    return 0;
  }
  const int warps = std::min(card().threads_per_multiprocessor, threads_that_fit(function)) / 32;
  const auto shared = static_cast<int>(function.kernel->static_shared_bytes + dynamic_shared_bytes);
  const int units = divide_up(shared + card().reserved_shared, card().shared_unit);
  return std::min({card().blocks_per_multiprocessor, warps / divide_up(threads, 32),
                   card().shared_per_multiprocessor / card().shared_unit / std::max(units, 1)});
}

int resident_blocks(const Function& function, const Launch& launch) {
  const auto threads = static_cast<int>(std::min<std::uint64_t>(volume(launch.block), INT32_MAX));
  const int blocks = card().multiprocessors *
                     blocks_per_multiprocessor(function, threads, launch.dynamic_shared_bytes);
  return blocks - blocks % static_cast<int>(volume(launch.cluster));
}

}  // namespace cudrive::sim::driver
