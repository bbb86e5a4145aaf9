// The Function type. It is not a pybind11 class, so that a call reaches C++ by vectorcall.
#pragma once

#include "bindings/bindings.hpp"
#include "core/kernel.hpp"

namespace cudrive::bindings {

py::object make_function(core::Kernel kernel);

}  // namespace cudrive::bindings
