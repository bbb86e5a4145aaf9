// Telling why a library file will not load, where the system's own message misleads.
#pragma once

#include <string>

namespace cudrive::driver {

// Empty unless `path` is a readable file that this process cannot load as a library.
std::string describe_unfit_library(const std::string& path);

}  // namespace cudrive::driver
