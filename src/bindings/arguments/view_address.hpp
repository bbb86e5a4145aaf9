// The `gpudata` of an array that has no allocation of its own. To a program it is an integer, as in
// PyCUDA. It also keeps the memory alive, and knows which part of it the array has.
#pragma once

#include "bindings/support/bindings.hpp"
#include "core/streams/history.hpp"

namespace cudrive::bindings {

struct ViewAddress {
  PyLongObject integer;
  char more_digits[16];  // An integer's digits run on past its struct.
  CUdeviceptr value;
  PyObject* owner;
  PyObject* layout;
  // Another library's array, if it names a stream. It is asked at each use: CuPy, for one, names
  // its current stream, and does not keep that alive.
  PyObject* exporter;
  core::Stamp stamp;

  core::Span span() const;
};

inline constinit PyTypeObject* view_address_type = nullptr;

// Null if `object` is anything else.
inline ViewAddress* as_view_address(PyObject* object) {
  return Py_TYPE(object) == view_address_type ? reinterpret_cast<ViewAddress*>(object) : nullptr;
}

}  // namespace cudrive::bindings
