// The shape of a launch, and the limits on it.
#pragma once

#include "simulator/api/modules.hpp"

namespace cudrive::sim::driver {

// The launch that `config` describes, with the kernel's own cluster shape if it gives none.
Launch launch_of(const Function& function, const CUlaunchConfig& config);

int max_threads(const Kernel& kernel);  // That its source allows.
int largest_cluster(const Function& function);

// These refuse what the card would.
void check_cluster(const Function& function, const Launch& launch);
void check_limits(const Function& function, const Launch& launch);

}  // namespace cudrive::sim::driver
