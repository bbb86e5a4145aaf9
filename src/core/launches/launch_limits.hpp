// Why the driver refused a launch. None of this runs until it has.
#pragma once

#include "core/launches/kernel.hpp"

namespace cudrive::core {

// What the kernel's __cluster_dims__ says, if it has one.
std::optional<Dimensions> required_cluster(const Kernel& kernel);

// Empty if there is nothing to add to `status`.
std::string explain_refusal(const Kernel& kernel, const LaunchShape& shape, CUresult status,
                            const Stream* stream = nullptr);

}  // namespace cudrive::core
