// Asking how many blocks or clusters the card holds at once.
#include <algorithm>

#include "simulator/api/entries.hpp"
#include "simulator/device/devices.hpp"
#include "simulator/device/launch_shapes.hpp"
#include "simulator/device/occupancy.hpp"

namespace cudrive::sim::driver {

void api::occupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads,
                                                    std::size_t dynamic_shared_bytes) {
  pointee(blocks) =
      blocks_per_multiprocessor(resource<Function>(handle), threads, dynamic_shared_bytes);
}

void api::occupancyMaxActiveClusters(int* clusters, CUfunction handle,
                                     const CUlaunchConfig* config) {
  const Function& function = resource<Function>(handle);
  require_hopper("clusters");
  const Launch launch = launch_of(function, pointee(config));
  if (!launch.has_clusters) refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "no cluster shape is given");
  check_cluster(function, launch);
  pointee(clusters) = resident_blocks(function, launch) / static_cast<int>(volume(launch.cluster));
}

void api::occupancyMaxPotentialClusterSize(int* size, CUfunction handle,
                                           const CUlaunchConfig* config) {
  const Function& function = resource<Function>(handle);
  require_hopper("clusters");
  Launch launch = launch_of(function, pointee(config));
  launch.cluster = {1, 1, 1};
  pointee(size) = std::min(largest_cluster(function), resident_blocks(function, launch));
}

}  // namespace cudrive::sim::driver
