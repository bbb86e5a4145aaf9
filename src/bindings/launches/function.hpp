// The Function type. It is not a pybind11 class, so that a call reaches C++ by vectorcall.
#pragma once

#include "bindings/support/bindings.hpp"
#include "core/launches/kernel.hpp"

namespace cudrive::bindings {

// LaunchChecks explains the middle two. For `before_launch`, which may be None, see LaunchRequest.
py::object make_function(core::Kernel kernel, py::object check_argument, bool synchronises_grid,
                         py::object before_launch);

const core::Kernel& kernel_of(py::handle function);

}  // namespace cudrive::bindings
