// How many blocks of a kernel the card holds at once.
#pragma once

#include "simulator/api/modules.hpp"

namespace cudrive::sim::driver {

// The most threads whose registers fit in one multiprocessor.
int threads_that_fit(const Function& function);

// In the whole card, and in whole clusters.
int resident_blocks(const Function& function, const Launch& launch);

}  // namespace cudrive::sim::driver
