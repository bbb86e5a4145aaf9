// The way in for the interpreter: one observer that passes each event to every chosen check.
#pragma once

#include <memory>

#include "simulator/exec/grid.hpp"

namespace cudrive::sim::checks {

// Null if no check needs to watch kernels.
std::unique_ptr<engine::Observer> observe(const engine::Grid& grid);

}  // namespace cudrive::sim::checks
