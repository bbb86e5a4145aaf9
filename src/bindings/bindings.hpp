// One registration function for each topic of cudrive._core.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace cudrive::bindings {

namespace py = pybind11;

void register_interpreter(py::module_& module);
void register_errors(py::module_& module);
void register_contexts(py::module_& module);
void register_streams(py::module_& module);
void register_memory(py::module_& module);
void register_cuda_arrays(py::module_& module);
void register_copies(py::module_& module);
void register_function(py::module_& module);
void register_modules(py::module_& module);
void register_dlpack(py::module_& module);

// Call this last.
void guard_classes(py::module_& module);

}  // namespace cudrive::bindings
