// How many blocks of a kernel the card holds at once.
#pragma once

#include "simulator/device/modules.hpp"

namespace cudrive::sim::driver {

// The most threads whose registers fit in one multiprocessor.
int threads_that_fit(const Function& function);

int blocks_per_multiprocessor(const Function& function, int threads,
                              std::size_t dynamic_shared_bytes);

// The blocks that the whole card holds, rounded down to whole clusters.
int resident_blocks(const Function& function, const Launch& launch);

}  // namespace cudrive::sim::driver
