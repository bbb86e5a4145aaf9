// The arrays that one kernel is known to take. Python is asked about each new kind, and an array
// that it refuses is refused again at every launch.
#pragma once

#include <atomic>
#include <vector>

#include "bindings/support/bindings.hpp"
#include "core/launches/kernel.hpp"

namespace cudrive::bindings {

// An argument that has elements of some type.
struct TypedArgument {
  py::handle array;
  // Stands for the type of the elements. Null unless that is all there is to check.
  py::handle kind{};
  // Its __cuda_array_interface__, if that has been read.
  py::handle description{};
  // Whether the kernel gets its bytes, and not its address.
  bool by_value = false;
};

class LaunchChecks {
 public:
  // `check_argument` is that of cudrive.driver._array_checks, with the kernel's part filled in.
  LaunchChecks(const core::Kernel& kernel, py::object check_argument, bool synchronises_grid);
  ~LaunchChecks();

  // A GPUArray's layout never changes, so its identity stands for the dtype and the strides.
  bool has_approved(const core::Parameter& parameter, PyObject* layout) const {
    return approved_[parameter.position].layout.load(std::memory_order_relaxed) == layout;
  }
  // These throw if the argument contradicts the parameter. `index` counts the call's arguments.
  void check_layout(std::size_t index, const core::Parameter& parameter, py::handle array,
                    py::handle layout);
  void check(std::size_t index, const core::Parameter& parameter, const TypedArgument& argument);

  bool synchronises_grid() const { return synchronises_grid_; }
  void note_uncooperative_launch() const;

 private:
  struct Approved {
    std::atomic<PyObject*> layout{nullptr};  // Owned, so that no other can take its address.
    py::set kinds;
    py::set kinds_with_one_axis;
  };

  const std::string& kernel_;
  const py::object check_argument_;
  const bool synchronises_grid_;
  std::vector<Approved> approved_;
};

}  // namespace cudrive::bindings
