#include "bindings/arguments/convert.hpp"

#include "bindings/arguments/view_address.hpp"
#include "bindings/support/interpreter.hpp"
#include "bindings/support/numpy.hpp"
#include "core/work/recording.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

CUstream as_stream_handle(py::handle value) {
  return reinterpret_cast<CUstream>(as_unsigned(value, "A stream's handle"));
}

std::optional<CUstream> stream_named_by(py::handle description) {
  const py::object stream = description.attr("get")("stream");
  return stream.is_none() ? std::nullopt : std::optional(as_stream_handle(stream));
}

DevicePointer pointer_in_gpudata(py::handle data) {
  const ViewAddress* view = as_view_address(data.ptr());
  return {address_in_gpudata(data),
          view && view->exporter ? producer_of(view->exporter) : std::nullopt};
}

// The array of another library that `object` is, or is a view of. Else null.
py::object exporter_of(py::handle object) {
  const py::object data = optional_attribute(object, names.gpudata);
  if (const ViewAddress* view = as_view_address(data ? data.ptr() : object.ptr())) {
    return py::reinterpret_borrow<py::object>(view->exporter);
  }
  if (data || !optional_attribute(object, names.cuda_array_interface)) return {};
  return py::reinterpret_borrow<py::object>(object);
}

// What users' own allocators return: not a number, though int() gives an address.
bool only_converts_to_int(py::handle object) {
  const PyNumberMethods* number = Py_TYPE(object.ptr())->tp_as_number;
  return number && number->nb_int && !number->nb_index && !number->nb_float;
}

CUdeviceptr address_in(py::handle value, const char* name) {
  if (const auto* allocation = instance_of<DeviceAllocation>(value.ptr(), device_allocation_type)) {
    return allocation->address();
  }
  if (only_converts_to_int(value)) return as_unsigned(own(PyNumber_Long(value.ptr())), name);
  // An empty array has no memory.
  return value.is_none() ? 0 : as_unsigned(value, name);
}

py::object python_function(const char* module, const char* name) {
  return own(or_sleep_at_exit([module] { return PyImport_ImportModule(module); })).attr(name);
}

}  // namespace

std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

std::uint64_t as_unsigned(py::handle value, const char* name, std::uint64_t most) {
  if (!PyIndex_Check(value.ptr())) {
    throw py::type_error(concat(name, " must be an integer, not ", type_name(value), "."));
  }
  const py::object integer = own(PyNumber_Index(value.ptr()));
  const unsigned long long result = PyLong_AsUnsignedLongLong(integer.ptr());
  if (result <= most && (result != UINT64_MAX || !PyErr_Occurred())) return result;
  PyErr_Clear();
  throw std::overflow_error(
      concat(name, " must be from 0 to ", most, ", not ", std::string(py::str(integer)), "."));
}

CUdeviceptr address_in_gpudata(py::handle value) {
  // An array has an allocation there, and a view has an integer.
  if (Py_TYPE(value.ptr()) == device_allocation_type) {
    const auto* allocation = instance_of<DeviceAllocation>(value.ptr(), device_allocation_type);
    if (allocation) return allocation->address();
  } else if (const ViewAddress* view = as_view_address(value.ptr())) {
    return view->value;
  } else if (const long long address = small_integer(value.ptr()).value_or(-1); address >= 0) {
    return static_cast<CUdeviceptr>(address);
  }
  return address_in(value, "gpudata");
}

py::object array_interface_of(py::handle object) {
  if (py::object description = optional_attribute(object, names.cuda_array_interface)) {
    return description;
  }
  if (PyObject_CheckBuffer(object.ptr()) || !optional_attribute(object, names.dlpack)) return {};
  const py::object view =
      call_with(python_function("cudrive.gpuarray", "from_dlpack"), py::make_tuple(object));
  return optional_attribute(view, names.cuda_array_interface);
}

std::optional<DevicePointer> find_device_pointer(py::handle object) {
  if (const auto* allocation =
          instance_of<DeviceAllocation>(object.ptr(), device_allocation_type)) {
    return DevicePointer{allocation->address(), {}};
  }
  if (as_view_address(object.ptr())) return pointer_in_gpudata(object);
  // Before get_pointer(), which some of the classes that have both leave broken.
  if (const py::object data = optional_attribute(object, names.gpudata)) {
    return pointer_in_gpudata(data);
  }
  if (optional_attribute(object, names.get_pointer)) {
    return DevicePointer{address_in(call_method(object, names.get_pointer), "get_pointer()"), {}};
  }
  const py::object description = array_interface_of(object);
  if (!description) {
    if (!only_converts_to_int(object)) return std::nullopt;
    return DevicePointer{address_in(object, "An address"), {}};
  }
  DevicePointer pointer{address_in(description["data"][py::int_(0)], "An array's data pointer"),
                        {}};
  pointer.producer = stream_named_by(description);
  pointer.description = description;
  return pointer;
}

CUdeviceptr as_address(py::handle object, const char* name, const StreamArgument* consumer) {
  if (PyLong_Check(object.ptr()) && !as_view_address(object.ptr()))
    return as_unsigned(object, name);
  if (const auto pointer = find_device_pointer(object)) {
    if (consumer) {
      if (pointer->producer) consumer->follow(*pointer->producer);
      keep_if_capturing(object, *consumer);
    } else if (pointer->producer) {
      core::wait_for_stream(*pointer->producer, nullptr);
    }
    return pointer->address;
  }
  if (numpy::is_array(object.ptr())) {
    const auto address = reinterpret_cast<CUdeviceptr>(numpy::data(object.ptr()));
    const auto memory = core::Memory::containing(address);
    if (memory && memory->kind() == core::MemoryKind::managed) return address;
  } else if (PyIndex_Check(object.ptr())) {
    return as_unsigned(object, name);
  }
  throw py::type_error(concat(name, " must be device memory (an allocation, a GPU array or an ",
                              "address), not ", type_name(object), "."));
}

void check_copy(py::handle target, py::handle source, std::size_t size) {
  call_with(python_function("cudrive.driver._copy_checks", "check_copy"),
            py::make_tuple(target, source, size));
}

void refuse_mask(py::handle object, const char* name) {
  if (numpy::is_array(object.ptr()) && numpy::is_of_subclass(object.ptr())) {
    call_with(python_function("cudrive._checks", "refuse_mask"), py::make_tuple(object, name));
  }
}

HostBuffer::HostBuffer(py::handle object, const char* name, Access access) {
  if (!PyObject_CheckBuffer(object.ptr())) {
    throw py::type_error(concat(name, " must be host memory, such as a NumPy array or bytes, not ",
                                type_name(object), "."));
  }
  if (numpy::is_array(object.ptr()) && numpy::holds_objects(object.ptr())) {
    throw py::type_error(concat(name, " holds Python objects, which a GPU cannot use."));
  }
  refuse_mask(object, name);
  if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_STRIDES) < 0) throw py::error_already_set();
  const bool writes = access == Access::write;
  const char* fault = writes && view_.readonly ? " is read-only." : nullptr;
  if (!PyBuffer_IsContiguous(&view_, 'A')) {
    fault = writes ? " is not contiguous. Fill a new array, and assign that to the view."
                   : " is not contiguous. numpy.ascontiguousarray() gives a copy that is.";
  }
  if (!fault) return;
  PyBuffer_Release(&view_);
  throw py::value_error(concat(name, fault));
}

StreamArgument::StreamArgument(py::handle object) {
  if (!object || object.is_none()) {
    stream_ = core::current_stream();
    return;
  }
  stream_ = instance_of<core::Stream>(object.ptr(), stream_type);
  if (stream_) return;
  py::object protocol = optional_attribute(object, names.cuda_stream);
  if (!protocol) {
    throw py::type_error(concat("stream must be None, a Stream or an object with __cuda_stream__, ",
                                "not ", type_name(object),
                                ". Stream.from_handle() wraps a raw handle."));
  }
  // The protocol's first users made it an attribute.
  if (PyCallable_Check(protocol.ptr())) protocol = call_method(object, names.cuda_stream);
  foreign_ = std::make_unique<core::Stream>(as_stream_handle(protocol[py::int_(1)]));
  stream_ = foreign_.get();
}

std::optional<CUstream> producer_of(py::handle array) {
  const py::object description = optional_attribute(array, names.cuda_array_interface);
  return description ? stream_named_by(description) : std::nullopt;
}

void keep_if_capturing(py::handle object, const StreamArgument& stream) {
  const auto recording = core::Recording::of(stream.get());
  if (!recording) return;
  recording->keep(hold(py::reinterpret_borrow<py::object>(object)));
  if (const py::object exporter = exporter_of(object)) {
    recording->add_producer(exporter.ptr(), [held = hold(exporter)] {
      return producer_of(static_cast<PyObject*>(held.get()));
    });
  }
}

void keep_buffer_if_capturing(py::handle object, const StreamArgument& stream) {
  if (!core::any_capturing()) return;
  // A reference stops NumPy from resizing. A bytearray or an mmap needs an open view.
  if (numpy::is_array(object.ptr())) return keep_if_capturing(object, stream);
  keep_if_capturing(own(PyMemoryView_FromObject(object.ptr())), stream);
}

}  // namespace cudrive::bindings
