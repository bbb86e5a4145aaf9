// What no GPU allows: going on after a kernel's fault. The pytest plugin does so between tests.
#include "simulator/api/contexts.hpp"
#include "simulator/api/gate.hpp"
#include "simulator/checks/findings.hpp"

namespace cudrive::sim::driver {

CUDRIVE_EXPORT void cudriveSimulatorRecover() {
  const auto lock = lock_driver();
  clear_faults();
  checks::forget_reported();
}

}  // namespace cudrive::sim::driver
