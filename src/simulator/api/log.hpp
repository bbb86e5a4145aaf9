// The driver log, where the simulator says why a call failed.
#pragma once

#include <string>
#include <string_view>

namespace cudrive::sim::driver {

void write_log(std::string text);

// For what must not go unseen when the simulator presents a driver from before the log.
void write_stderr_if_no_log(std::string_view text);

}  // namespace cudrive::sim::driver
