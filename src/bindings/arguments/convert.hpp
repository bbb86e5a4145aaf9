// Python arguments as sizes, addresses, host buffers and streams, with errors that name them.
#pragma once

#include <optional>
#include <string>

#include "bindings/support/bindings.hpp"
#include "core/streams/producers.hpp"
#include "core/work/copy.hpp"

namespace cudrive::bindings {

class StreamArgument;

struct DeviceAllocation : core::Allocation {
  using Allocation::Allocation;
};

// Set as the classes are registered. The launch path tests against them directly.
inline constinit PyTypeObject* device_allocation_type = nullptr;
inline constinit PyTypeObject* stream_type = nullptr;

// The C++ object inside an instance of `type`, or null. py::cast would look the type up each time.
template <class Value>
Value* instance_of(PyObject* object, PyTypeObject* type) {
  if (!PyObject_TypeCheck(object, type)) return nullptr;
  auto* instance = reinterpret_cast<py::detail::instance*>(object);
  if (instance->simple_layout) {
    return instance->simple_holder_constructed
               ? static_cast<Value*>(instance->simple_value_holder[0])
               : nullptr;
  }
  // A Python class with several bound bases.
  const auto held = instance->get_value_and_holder(py::detail::get_type_info(typeid(Value)));
  return held.holder_constructed() ? held.value_ptr<Value>() : nullptr;
}

// Makes the class read as cudrive.driver's, which is where users find it.
template <class Class>
Class public_class(Class type) {
  type.attr("__module__") = "cudrive.driver";
  return type;
}

std::string type_name(py::handle object);

// The value of a Python int of modest size, or nothing. From 3.12 this makes no call.
inline std::optional<long long> small_integer(PyObject* object) {
  if (!PyLong_CheckExact(object)) return std::nullopt;
#if PY_VERSION_HEX >= 0x030C0000
  const auto* integer = reinterpret_cast<PyLongObject*>(object);
  if (PyUnstable_Long_IsCompact(integer)) return PyUnstable_Long_CompactValue(integer);
#endif
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow ? std::nullopt : std::optional(value);
}

// Takes anything with __index__.
std::uint64_t as_unsigned(py::handle value, const char* name, std::uint64_t most = UINT64_MAX);
inline std::size_t as_size(py::handle value, const char* name) { return as_unsigned(value, name); }
inline unsigned as_flags(py::handle value) {
  return static_cast<unsigned>(as_unsigned(value, "flags", UINT32_MAX));
}

struct DevicePointer {
  CUdeviceptr address;
  // The stream that __cuda_array_interface__ asks its reader to wait for.
  std::optional<CUstream> producer;
  // The __cuda_array_interface__ that it was read from, if any.
  py::object description{};
};

// What a `gpudata` attribute holds.
CUdeviceptr address_in_gpudata(py::handle value);
// Its __cuda_array_interface__, or one made for a device array that has only DLPack. Else null.
py::object array_interface_of(py::handle object);
// From an allocation, `gpudata`, `get_pointer()` or an array interface; not from a number.
std::optional<DevicePointer> find_device_pointer(py::handle object);
// From those or an integer. The work on `consumer` follows the producer's stream.
CUdeviceptr as_address(py::handle object, const char* name,
                       const StreamArgument* consumer = nullptr);

// Whether it is a number or an allocation, which has no elements that could be checked.
inline bool is_bare_address(py::handle object) {
  return PyLong_Check(object.ptr()) || PyObject_TypeCheck(object.ptr(), device_allocation_type);
}
// Throws unless a copy of `size` bytes keeps to the elements of both, and to their meaning.
void check_copy(py::handle target, py::handle source, std::size_t size);
// Throws if it is a NumPy array in which a cell is masked.
void refuse_mask(py::handle object, const char* name);

// The contiguous memory of a Python buffer, for the length of a call.
class HostBuffer {
 public:
  enum class Access { read, write };
  HostBuffer(py::handle object, const char* name, Access access);
  ~HostBuffer() { PyBuffer_Release(&view_); }
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;

  char* data() const { return static_cast<char*>(view_.buf); }
  std::size_t size() const { return static_cast<std::size_t>(view_.len); }
  std::string_view bytes() const { return {data(), size()}; }

 private:
  Py_buffer view_{};
};

// A Stream, an object with __cuda_stream__, or None for the current stream.
class StreamArgument {
 public:
  explicit StreamArgument(py::handle object);
  StreamArgument(const StreamArgument&) = delete;
  StreamArgument& operator=(const StreamArgument&) = delete;

  const core::Stream* get() const { return stream_; }
  // Keeps this call's work in order with another library's stream, both before and after it.
  void follow(CUstream producer) const { producers_.follow(producer, stream_); }

 private:
  std::unique_ptr<core::Stream> foreign_;
  const core::Stream* stream_ = nullptr;
  mutable core::Producers producers_;
};

// The two ends of `with stream:`.
void enter_block(const core::Stream& stream);
void leave_block(const core::Stream& stream);

// The stream that the __cuda_array_interface__ of `array` names now.
std::optional<CUstream> producer_of(py::handle array);

// The graph that is capturing `stream`, if any, keeps `object` alive.
void keep_if_capturing(py::handle object, const StreamArgument& stream);
// The same for a host buffer, whose memory must also stay where it is.
void keep_buffer_if_capturing(py::handle object, const StreamArgument& stream);

// The bytes of an IPC handle.
template <class Handle>
Handle as_ipc_handle(py::handle object) {
  const HostBuffer buffer(object, "handle", HostBuffer::Access::read);
  Handle handle{};
  if (buffer.size() != sizeof handle.reserved) {
    throw py::value_error("An IPC handle has " + std::to_string(sizeof handle.reserved) +
                          " bytes, not " + std::to_string(buffer.size()) + ".");
  }
  buffer.bytes().copy(handle.reserved, sizeof handle.reserved);
  return handle;
}

}  // namespace cudrive::bindings
