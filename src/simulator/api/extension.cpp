// The exports that only the simulator has, through which the extension and the checks talk.
#include "simulator/api/gate.hpp"
#include "simulator/device/streams.hpp"
#include "simulator/memory/allocations.hpp"
#include "simulator/report/findings.hpp"

namespace cudrive::sim::driver {

// Names the line of Python that makes this thread's next calls. The text lasts until it is null.
CUDRIVE_EXPORT void cudriveSimulatorCaller(const char* line) { set_calling_line(line); }

// Hands over what has been found since the last call, and says whether findings are errors.
CUDRIVE_EXPORT bool cudriveSimulatorFindings(void (*take)(void*, const char*), void* taker) {
  for (const std::string& finding : checks::take_findings()) take(taker, finding.c_str());
  return checks::chosen.are_errors;
}

// The array cache gives out the first `size` bytes of a block, and gets them back.
CUDRIVE_EXPORT CUdeviceptr cudriveSimulatorLend(CUdeviceptr block, std::size_t size) {
  const auto lock = lock_driver();
  Allocation* lender = Allocations::all().find(block);
  return lender ? Allocations::all().lend(*lender, size).base : block;
}

CUDRIVE_EXPORT void cudriveSimulatorReclaim(CUdeviceptr lent) {
  const auto lock = lock_driver();
  if (Allocation* loan = Allocations::all().find(lent)) loan->is_dropped = true;
}

// Goes on after a kernel's fault, which no GPU allows. The pytest plugin does so between tests.
CUDRIVE_EXPORT void cudriveSimulatorRecover() {
  const auto lock = lock_driver();
  clear_faults();
  checks::forget_reported();
}

}  // namespace cudrive::sim::driver
