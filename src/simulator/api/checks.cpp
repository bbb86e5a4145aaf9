// The exports that only the simulator has, through which the extension and the checks talk.
#include "simulator/api/gate.hpp"
#include "simulator/api/streams.hpp"
#include "simulator/checks/findings.hpp"
#include "simulator/memory/allocations.hpp"

namespace cudrive::sim::driver {
namespace {

thread_local const char* line_of_caller = nullptr;

}  // namespace

std::string calling_line() { return line_of_caller ? line_of_caller : ""; }

// Names the line of Python that makes this thread's next calls. The text lasts until it is null.
CUDRIVE_EXPORT void cudriveSimulatorCaller(const char* line) { line_of_caller = line; }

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

}  // namespace cudrive::sim::driver
