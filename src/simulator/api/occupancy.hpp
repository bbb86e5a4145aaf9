// How many blocks of a kernel the card holds at once.
#pragma once

#include "simulator/api/modules.hpp"

namespace cudrive::sim::driver {

// The most threads whose registers fit in one multiprocessor.
int threads_that_fit(const Function& function);

int blocks_per_multiprocessor(const Function& function, int threads,
                              std::size_t dynamic_shared_bytes);

}  // namespace cudrive::sim::driver
