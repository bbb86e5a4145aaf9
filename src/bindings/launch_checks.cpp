#include "bindings/launch_checks.hpp"

#include "bindings/interpreter.hpp"
#include "driver/error.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

void warn_about_launch(const std::string& message) {
  const py::module_ warnings = py::module_::import("cudrive.warnings");
  call_with(warnings.attr("warn"), py::make_tuple(message, warnings.attr("ArgumentWarning")));
}

}  // namespace

LaunchChecks::LaunchChecks(const core::Kernel& kernel, py::object find_fault,
                           bool synchronises_grid)
    : kernel_(kernel.name()),
      find_fault_(std::move(find_fault)),
      synchronises_grid_(synchronises_grid),
      watches_(kernel.signature() ? kernel.signature()->parameters().size() : 0) {}

LaunchChecks::~LaunchChecks() {
  for (Watch& watch : watches_) Py_XDECREF(watch.layout.load());
}

void LaunchChecks::check_layout(std::size_t index, const core::Parameter& parameter,
                                py::handle array, py::handle layout) {
  const bool is_dense = optional_attribute(layout, names.is_dense).ptr() == Py_True;
  check_array(index, parameter, array,
              is_dense ? optional_attribute(layout, names.dtype) : py::object());
  Py_XDECREF(watches_[parameter.position].layout.exchange(layout.inc_ref().ptr()));
}

void LaunchChecks::check_array(std::size_t index, const core::Parameter& parameter,
                               py::handle array, py::handle kind) {
  Watch& watch = watches_[parameter.position];
  if (watch.warned || (kind && watch.kinds.contains(kind))) return;
  const py::object fault = call_with(find_fault_, py::make_tuple(parameter.position, array));
  if (!fault.is_none()) return warn_once(index, parameter, fault.cast<std::string>());
  if (kind) watch.kinds.add(kind);
}

// A warning that is an error is not counted, so it stops every such launch.
void LaunchChecks::warn_once(std::size_t index, const core::Parameter& parameter,
                             const std::string& fault) {
  Watch& watch = watches_[parameter.position];
  if (watch.warned) return;
  warn_about_launch(concat("Argument ", index + 1, " of kernel '", kernel_, "' is ",
                           parameter.describe(), ", but ", fault));
  watch.warned = true;
}

// It is not refused, because the kernel may have a path that avoids its barrier.
void LaunchChecks::note_uncooperative_launch() {
  const std::string message = concat("Kernel '", kernel_,
                                     "' synchronises its grid, which needs a cooperative launch: "
                                     "without cooperative=True it faults at grid.sync().");
  suspect_of_trapping(message);
  if (warned_of_grid_) return;
  warn_about_launch(message);
  warned_of_grid_ = true;
}

}  // namespace cudrive::bindings
