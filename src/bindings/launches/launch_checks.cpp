#include "bindings/launches/launch_checks.hpp"

#include "bindings/support/interpreter.hpp"
#include "driver/error.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

bool has_one_axis(const TypedArgument& argument) {
  const py::object shape = argument.description ? argument.description["shape"]
                                                : optional_attribute(argument.array, names.shape);
  return shape && py::len(shape) == 1;
}

}  // namespace

LaunchChecks::LaunchChecks(const core::Kernel& kernel, py::object check_argument,
                           bool synchronises_grid)
    : kernel_(kernel.name()),
      check_argument_(std::move(check_argument)),
      synchronises_grid_(synchronises_grid),
      approved_(kernel.signature() ? kernel.signature()->parameters().size() : 0) {}

LaunchChecks::~LaunchChecks() {
  for (Approved& approved : approved_) Py_XDECREF(approved.layout.load());
}

void LaunchChecks::check_layout(std::size_t index, const core::Parameter& parameter,
                                py::handle array, py::handle layout) {
  const bool is_contiguous = optional_attribute(layout, names.c_contiguous).ptr() == Py_True ||
                             optional_attribute(layout, names.f_contiguous).ptr() == Py_True;
  // Whether a read-only array passes does not follow from its dtype alone.
  const bool is_ordinary =
      is_contiguous && !py::bool_(py::getattr(array, "_read_only", py::none()));
  const py::object kind = is_ordinary ? optional_attribute(layout, names.dtype) : py::object();
  check(index, parameter, {array, kind});
  Py_XDECREF(approved_[parameter.position].layout.exchange(layout.inc_ref().ptr()));
}

void LaunchChecks::check(std::size_t index, const core::Parameter& parameter,
                         const TypedArgument& argument) {
  Approved& approved = approved_[parameter.position];
  const py::handle kind = argument.kind;
  const auto is_in = [kind](const py::set& kinds) {
    const int found = PySet_Contains(kinds.ptr(), kind.ptr());
    if (found < 0) throw py::error_already_set();
    return found > 0;
  };
  if (kind && is_in(approved.kinds)) return;
  if (kind && is_in(approved.kinds_with_one_axis) && has_one_axis(argument)) return;
  const std::string subject =
      concat("Argument ", index + 1, " of kernel '", kernel_, "' (",
             parameter.spelling.empty() ? parameter.describe() : parameter.spelling, ")");
  const py::handle description = argument.description ? argument.description : Py_None;
  const py::object suits_any_shape = call_with(
      check_argument_,
      py::make_tuple(parameter.position, argument.array, description, argument.by_value, subject));
  if (!kind) return;
  if (suits_any_shape.ptr() == Py_True) {
    approved.kinds.add(kind);
  } else if (has_one_axis(argument)) {
    approved.kinds_with_one_axis.add(kind);
  }
}

// The launch is not refused, because the kernel may have a path that avoids its barrier. If it
// reaches the barrier it faults, and this explains the fault.
void LaunchChecks::note_uncooperative_launch() const {
  suspect_of_trapping(concat("Kernel '", kernel_,
                             "' synchronises its grid, which needs a cooperative launch: "
                             "without cooperative=True it faults at grid.sync()."));
}

}  // namespace cudrive::bindings
