// The shape of a launch, and the limits on it.
#pragma once

#include "simulator/device/modules.hpp"

namespace cudrive::sim::driver {

// The launch that `config` describes, with the kernel's own cluster shape if it gives none.
Launch launch_of(const Function& function, const CUlaunchConfig& config);

int max_threads(const Kernel& kernel);  // The largest block that its source allows.
int largest_cluster(const Function& function);

// These refuse a launch that the real card would refuse.
void check_cluster(const Function& function, const Launch& launch);
void check_limits(const Function& function, const Launch& launch);

}  // namespace cudrive::sim::driver
