// All that the extension asks of NumPy's C API.
#pragma once

#include "bindings/support/bindings.hpp"

namespace cudrive::bindings::numpy {

// Call this from module init, never from a static constructor: on Windows those run under the
// loader lock and without the GIL. Failure is an ImportError.
void import_api();

// An extension is a number of another package, such as ml_dtypes.bfloat16.
enum class Scalar { none, boolean, integer, real, complex, structure, extension };
Scalar scalar_kind(PyObject* object);

// The value of the scalars that launches see most, found with no look-up.
std::optional<long long> common_integer(PyObject* object);
std::optional<double> common_real(PyObject* object);

bool is_array(PyObject* object);
// These take an object for which is_array() is true.
bool is_of_subclass(PyObject* array);
bool holds_objects(PyObject* array);
// The dtype, or null if the array has gaps. It is borrowed.
PyObject* dtype_if_contiguous(PyObject* array);
void* data(PyObject* array);
std::size_t size(PyObject* array);
int dimensions(PyObject* array);
py::object first_item(PyObject* array);

}  // namespace cudrive::bindings::numpy
