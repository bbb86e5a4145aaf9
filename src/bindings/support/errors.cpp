#include "bindings/support/errors.hpp"

#include <array>
#include <stdexcept>

#include "bindings/support/interpreter.hpp"
#include "driver/error.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

// In the order of ErrorKind.
constinit std::array<PyObject*, 5> error_classes{};

// The pytest plugin must know of a fault even if the test swallows its exception.
void show_to_witness(const py::object& fault) {
  PyObject* findings = PyImport_GetModule(py::str("cudrive._simulator.findings").ptr());
  if (!findings) return PyErr_Clear();
  own(findings).attr("witness")(fault);
}

// Throws nothing, because a launch calls it on its way back into C.
void raise_error(const Error& error) try {
  // Ctrl-C stops a simulated kernel with an error, but it is the interrupt that the user expects.
  if (PyErr_CheckSignals() < 0) return;
  PyObject* type = error_classes[static_cast<std::size_t>(error.kind())];
  const std::string_view text = error.what();
  const py::object message =
      own(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
  const py::object exception = py::handle(type)(message);
  if (error.call()) exception.attr("call") = error.call();
  if (error.status()) exception.attr("code") = static_cast<int>(*error.status());
  if (error.status() && is_sticky(*error.status())) show_to_witness(exception);
  PyErr_SetObject(type, exception.ptr());
} catch (py::error_already_set& failure) {
  failure.restore();
}

}  // namespace

void raise_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    raise_error(error);
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::overflow_error& error) {
    PyErr_SetString(PyExc_OverflowError, error.what());
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void register_errors(py::module_& module) {
  const auto define = [&module](ErrorKind kind, const char* name, const char* doc) {
    PyObject* base = kind == ErrorKind::generic ? PyExc_Exception : error_classes[0];
    const py::object type =
        own(PyErr_NewExceptionWithDoc(concat("cudrive.driver.", name).c_str(), doc, base, nullptr));
    module.attr(name) = type;
    error_classes[static_cast<std::size_t>(kind)] = type.inc_ref().ptr();
  };
  define(ErrorKind::generic, "Error",
         "The base of cudrive's errors.\n\n``call`` names the driver call that failed and ``code`` "
         "is its status. Each is None where there is none.");
  define(ErrorKind::logic, "LogicError", "The program asked for something that cannot be done.");
  define(ErrorKind::launch, "LaunchError", "A kernel could not start, or did not finish.");
  define(ErrorKind::memory, "MemoryError", "The device, or page-locked host memory, is full.");
  define(ErrorKind::runtime, "RuntimeError", "The driver, a device or a file is missing or unfit.");
  module.attr("Error").attr("call") = py::none();
  module.attr("Error").attr("code") = py::none();

  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_error(error);
    }
  });
}

}  // namespace cudrive::bindings
