// The warnings of one kernel, each given once, and the arrays that are known to deserve none.
#pragma once

#include <atomic>
#include <vector>

#include "bindings/bindings.hpp"
#include "core/kernel.hpp"

namespace cudrive::bindings {

class LaunchChecks {
 public:
  // `find_fault(position, array)` says how an array contradicts a parameter, or gives None.
  LaunchChecks(const core::Kernel& kernel, py::object find_fault, bool synchronises_grid);
  ~LaunchChecks();

  // A GPUArray's layout never changes, so its identity stands for the dtype and the strides.
  bool has_approved(const core::Parameter& parameter, PyObject* layout) const {
    return watches_[parameter.position].layout.load(std::memory_order_relaxed) == layout;
  }
  // `index` counts the arguments of the call.
  void check_layout(std::size_t index, const core::Parameter& parameter, py::handle array,
                    py::handle layout);
  // `kind`, unless it is null, names the element type of an array that has no gaps.
  void check_array(std::size_t index, const core::Parameter& parameter, py::handle array,
                   py::handle kind);
  // Warns "Argument ... is ..., but `fault`".
  void warn_once(std::size_t index, const core::Parameter& parameter, const std::string& fault);

  bool synchronises_grid() const { return synchronises_grid_; }
  void note_uncooperative_launch();

 private:
  struct Watch {
    std::atomic<bool> warned{false};
    std::atomic<PyObject*> layout{nullptr};  // Owned, so that no other can take its address.
    py::set kinds;
  };

  const std::string& kernel_;
  const py::object find_fault_;
  const bool synchronises_grid_;
  std::atomic<bool> warned_of_grid_{false};
  std::vector<Watch> watches_;
};

}  // namespace cudrive::bindings
