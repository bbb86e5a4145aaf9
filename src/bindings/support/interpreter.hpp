// Calling Python from C++ in a way that survives the interpreter's exit.
#pragma once

#include <memory>

#include "bindings/support/bindings.hpp"

namespace cudrive::bindings {

[[noreturn]] void sleep_forever();

// Before 3.14, CPython ends a daemon thread that asks for the GIL at exit by unwinding its stack.
// That aborts at the first destructor, so the thread sleeps here instead, as it does in 3.14.
// `call` is plain C API, and throws nothing.
template <class Call>
auto or_sleep_at_exit(Call call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      if (!returned) sleep_forever();
    }
  } guard;
  const auto result = call();
  guard.returned = true;
  return result;
}

// Takes over a new reference. Throws the pending exception if it is null.
py::object own(PyObject* result);
py::object call_with(py::handle callable, const py::tuple& arguments);
py::object call_method(py::handle object, PyObject* name, py::handle argument = {});
// A null object if there is no such attribute.
py::object optional_attribute(py::handle object, PyObject* name);

// Lets the layers that know nothing of Python keep `object` alive.
std::shared_ptr<void> hold(py::object object);

// Calls a held object from a thread of the driver's, and reports its exception as unraisable.
// `held` is dropped, and Python's main thread then runs `afterwards`.
void call_from_driver(std::shared_ptr<void> held, void (*afterwards)());

// Interned once, at import.
struct Names {
  PyObject *block, *grid, *stream, *shared, *shared_size, *texrefs, *time_kernel, *cooperative,
      *cluster;
  PyObject *gpudata, *reach, *get_pointer, *get_device_alloc, *pre_call, *post_call, *copy_back;
  PyObject *cuda_stream, *cuda_array_interface, *layout, *dtype, *array;
  PyObject *shape, *c_contiguous, *f_contiguous, *writes_back, *texels, *dlpack;
  PyObject *typestr, *strides, *mask;
};
inline constinit Names names{};

}  // namespace cudrive::bindings
