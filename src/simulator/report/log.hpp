// The driver log, where the simulator says why a call failed.
#pragma once

#include <string>

namespace cudrive::sim::driver {

void write_log(std::string text);

// How many entries have been written.
unsigned log_position();

// The newest entries that fit in `limit` characters; if not even one does, its beginning. Given a
// position, it reads only the entries after that, and moves the position to the end.
std::string read_log(unsigned* position, std::size_t limit);

}  // namespace cudrive::sim::driver
