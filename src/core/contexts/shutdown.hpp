// What happens when the interpreter exits.
#pragma once

namespace cudrive::core {

// Waits for kernels, so that their printf output and their faults are not lost; then leaves all
// that is still alive to the driver, which reclaims it with the process.
void shut_down();

}  // namespace cudrive::core
