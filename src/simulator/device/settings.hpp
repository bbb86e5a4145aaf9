// The CUDRIVE_SIM_* switches, read once.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/device/cards.hpp"
#include "simulator/report/findings.hpp"

namespace cudrive::sim::driver {

struct Fault {
  enum class Action { status, crash, abort, exit, hang };

  std::string call;
  Action action = Action::status;
  CUresult status = CUDA_ERROR_UNKNOWN;
  std::uint64_t nth = 0;  // 0 is every call.
};

struct Settings {
  int version = 13000;
  Card card = kCards[0];
  std::vector<int> devices;  // For each visible ordinal, the card's position on the bus.
  std::uint64_t memory_bytes = 0;
  std::vector<Fault> faults;
  checks::Choice checks;
  std::string error;  // What is wrong with a switch; cuInit fails with it.
};

const Settings& settings();

// Drivers before 12.9 have no log, so when one is simulated, important text goes to stderr.
void write_stderr_if_no_log(std::string_view text);

}  // namespace cudrive::sim::driver
