// Closes two ways in which any pybind11 class can crash Python.
#include "bindings/arguments/convert.hpp"

namespace cudrive::bindings {
namespace {

void refuse_pickling(py::handle self) {
  throw py::type_error("Cannot pickle or copy a " + type_name(self) +
                       ": it belongs to a context of this process.");
}

}  // namespace

void refuse_unfinished_object() {
  throw py::type_error("The object cannot be used: its __init__ has not run.");
}

void guard_classes(py::module_& module) {
  for (const auto item : module.attr("__dict__").cast<py::dict>()) {
    const py::handle type = item.second;
    if (!PyType_Check(type.ptr()) || PyExceptionClass_Check(type.ptr())) continue;
    auto* info = py::detail::get_type_info(reinterpret_cast<PyTypeObject*>(type.ptr()));
    // pybind11 asks this for raw memory when a method meets an instance with no C++ object in it.
    if (info) info->operator_new = [](std::size_t) -> void* { refuse_unfinished_object(); };
    // Pickle's oldest protocols would otherwise construct pybind11's base class, which aborts.
    type.attr("__reduce__") =
        py::cpp_function(refuse_pickling, py::name("__reduce__"), py::is_method(type));
  }
}

}  // namespace cudrive::bindings
