// C++ exceptions, as Python's.
#pragma once

#include "bindings/support/bindings.hpp"

namespace cudrive::bindings {

// Sets the Python exception for the C++ exception being handled. For code outside pybind11.
void raise_current_exception();

}  // namespace cudrive::bindings
