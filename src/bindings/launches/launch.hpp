// One launch from Python: its shape, its arguments, and the work before and after it.
#pragma once

#include "bindings/launches/packer.hpp"
#include "core/launches/kernel.hpp"

namespace cudrive::bindings {

// Borrowed references. Null stands for an option that was left out.
struct LaunchRequest {
  Arguments arguments{};
  PyObject* grid = nullptr;
  PyObject* block = nullptr;
  PyObject* stream = nullptr;
  PyObject* shared = nullptr;
  PyObject* cluster = nullptr;
  PyObject* cooperative = nullptr;
  // Called with whether a graph is being captured. What it returns, unless None, is called after
  // the launch.
  PyObject* before_launch = nullptr;
  // Null if the checks are off.
  LaunchChecks* checks = nullptr;
  bool timed = false;
};

core::LaunchShape read_shape(const core::Kernel& kernel, const LaunchRequest& request);

// With no `signature`, the arguments are unchecked. Returns the seconds taken, if timed.
double launch(const core::Kernel& kernel, const core::Signature* signature,
              const LaunchRequest& request);

}  // namespace cudrive::bindings
