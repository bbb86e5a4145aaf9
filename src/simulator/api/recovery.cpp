// What no GPU allows: going on after a kernel's fault. The pytest plugin does so between tests.
#include "simulator/api/contexts.hpp"
#include "simulator/api/gate.hpp"

namespace cudrive::sim::driver {
namespace {

void clear_current_fault() { context_of(nullptr)->fault = CUDA_SUCCESS; }

}  // namespace

CUDRIVE_EXPORT CUresult cudriveSimulatorClearFault() {
  return enter(Entry::ctxSynchronize, clear_current_fault);
}

}  // namespace cudrive::sim::driver
