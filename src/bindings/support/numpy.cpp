#include "bindings/support/numpy.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

namespace cudrive::bindings::numpy {
namespace {

PyArrayObject* as_array(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }

}  // namespace

void import_api() {
  // Not import_array(), which prints the cause and then discards it.
  if (_import_array() == 0) return;
  const py::error_already_set cause;
  // pybind11 turns this into the ImportError.
  throw std::runtime_error("cudrive needs NumPy 1.26 or later, which could not be imported (" +
                           std::string(py::str(cause.value())) +
                           "). Reinstall it: pip install --force-reinstall numpy");
}

Scalar scalar_kind(PyObject* object) {
  if (!PyArray_IsScalar(object, Generic)) return Scalar::none;
  if (PyArray_IsScalar(object, Integer)) return Scalar::integer;
  if (PyArray_IsScalar(object, Floating)) return Scalar::real;
  if (PyArray_IsScalar(object, ComplexFloating)) return Scalar::complex;
  if (PyArray_IsScalar(object, Bool)) return Scalar::boolean;
  if (PyArray_IsScalar(object, Void)) return Scalar::structure;
  return PyArray_IsScalar(object, Flexible) || PyArray_IsScalar(object, Datetime)
             ? Scalar::none
             : Scalar::extension;
}

std::optional<long long> common_integer(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  if (type == &PyIntArrType_Type) return PyArrayScalar_VAL(object, Int);
  if (type == &PyLongArrType_Type) return PyArrayScalar_VAL(object, Long);
  if (type == &PyUIntArrType_Type) return PyArrayScalar_VAL(object, UInt);
  return std::nullopt;
}

std::optional<double> common_real(PyObject* object) {
  if (Py_TYPE(object) == &PyFloatArrType_Type) return PyArrayScalar_VAL(object, Float);
  return std::nullopt;
}

PyObject* dtype_if_contiguous(PyObject* array) {
  return PyArray_ISONESEGMENT(as_array(array))
             ? reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(array)))
             : nullptr;
}

bool is_array(PyObject* object) { return PyArray_Check(object); }

bool is_of_subclass(PyObject* array) { return !PyArray_CheckExact(array); }

bool holds_objects(PyObject* array) { return PyDataType_REFCHK(PyArray_DESCR(as_array(array))); }

void* data(PyObject* array) { return PyArray_DATA(as_array(array)); }

std::size_t size(PyObject* array) {
  return static_cast<std::size_t>(PyArray_SIZE(as_array(array)));
}

int dimensions(PyObject* array) { return PyArray_NDIM(as_array(array)); }

py::object first_item(PyObject* array) {
  PyObject* item = PyArray_ToScalar(data(array), as_array(array));
  if (!item) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(item);
}

}  // namespace cudrive::bindings::numpy
