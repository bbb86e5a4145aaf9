#include "bindings/packer.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "bindings/interpreter.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

using core::ParameterType;

static_assert(std::endian::native == std::endian::little);

// The least magnitudes that round to infinity.
constexpr double float_overflow = 0x1.ffffffp127;
constexpr double half_overflow = 65520;

std::optional<CUdeviceptr> managed_address(PyObject* array) {
  const auto address = reinterpret_cast<CUdeviceptr>(numpy::data(array));
  const auto memory = core::Memory::containing(address);
  if (!memory || memory->kind() != core::MemoryKind::managed) return std::nullopt;
  memory->context()->check_alive("The managed array");
  return address;
}

std::size_t byte_count(PyObject* object) {
  return HostBuffer(object, "A kernel's argument", HostBuffer::Access::read).size();
}

bool holds_pointers(const core::Parameter& parameter) {
  return parameter.size == sizeof(CUdeviceptr) && parameter.type != ParameterType::real &&
         parameter.type != ParameterType::complex;
}

}  // namespace

void Packer::reserve(std::size_t size) {
  if (size > sizeof small_ && !large_) {
    large_ = std::make_unique<char[]>(core::most_parameter_bytes);
    buffer_ = static_cast<char*>(std::memcpy(large_.get(), small_, size_));
  }
  std::memset(buffer_ + size_, 0, size - size_);
  size_ = size;
}

void Packer::pack(const core::Signature& signature, Arguments arguments) {
  const auto& parameters = signature.parameters();
  if (arguments.size() != parameters.size()) refuse_count(signature, arguments.size());
  reserve(signature.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Slot slot{i, parameters[i]};
    if (!put_common(slot, arguments[i])) put(slot, arguments[i]);
  }
}

void Packer::pack_unchecked(Arguments arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    PyObject* argument = arguments[i];
    const numpy::Scalar kind = numpy::scalar_kind(argument);
    const auto pointer = kind != numpy::Scalar::none ? std::nullopt
                         : numpy::is_array(argument) ? managed_address(argument)
                                                     : pointer_in(argument);
    core::Parameter parameter{ParameterType::unknown, sizeof(CUdeviceptr), sizeof(CUdeviceptr)};
    if (!pointer) {
      if (!PyObject_CheckBuffer(argument)) {
        throw py::type_error(concat("Argument ", i + 1, " of kernel '", kernel_, "' is ",
                                    type_name(argument),
                                    ", and the parameter's type is not known. Pass a NumPy scalar "
                                    "such as numpy.int32(n), or use prepare()."));
      }
      parameter.size = byte_count(argument);
      const bool raw = kind == numpy::Scalar::none || kind == numpy::Scalar::structure;
      parameter.alignment = raw                              ? 1
                            : kind == numpy::Scalar::complex ? parameter.size / 2
                                                             : parameter.size;
    }
    parameter.offset = size_;
    const core::Signature placed({parameter});
    reserve(placed.size());
    const Slot slot{i, placed.parameters().front()};
    pointer ? store(slot, *pointer) : put_bytes(slot, argument);
  }
}

template <class Value>
void Packer::store(const Slot& slot, const Value& value) {
  std::memcpy(buffer_ + slot.parameter.offset, &value, sizeof value);
}

// Allocations and integers are most arguments, so they have a short way.
inline bool Packer::put_common(const Slot& slot, PyObject* argument) {
  if (!is_integer(slot.parameter.type)) return false;
  if (Py_TYPE(argument) == device_allocation_type) {
    const auto* allocation = instance_of<DeviceAllocation>(argument, device_allocation_type);
    if (!allocation || slot.parameter.size != sizeof(CUdeviceptr)) return false;
    store(slot, allocation->address());
    return true;
  }
  std::optional<long long> value = small_integer(argument);
  if (!value) value = numpy::common_integer(argument);
  if (value) put_bits(slot, static_cast<std::uint64_t>(*value), *value < 0, argument);
  return value.has_value();
}

void Packer::put(const Slot& slot, PyObject* argument) {
  if (PyLong_Check(argument)) return put_integer(slot, argument, argument);

  if (const auto* allocation = instance_of<DeviceAllocation>(argument, device_allocation_type)) {
    return put_pointer(slot, allocation->address(), argument);
  }
  if (PyFloat_CheckExact(argument)) return put_real(slot, argument);
  const numpy::Scalar kind = numpy::scalar_kind(argument);
  if (kind != numpy::Scalar::none) return put_numpy_scalar(slot, argument, kind);
  if (numpy::is_array(argument)) return put_array(slot, argument);
  put_object(slot, argument);
}

void Packer::put_numpy_scalar(const Slot& slot, PyObject* scalar, numpy::Scalar kind) {
  const core::Parameter& parameter = slot.parameter;
  if (parameter.type == ParameterType::unknown || parameter.type == ParameterType::raw ||
      kind == numpy::Scalar::structure) {
    return put_bytes(slot, scalar);
  }
  if (parameter.type == ParameterType::structure) {
    // Complex numbers and halves are structs in CUDA. Another number would be reinterpreted.
    if (kind == numpy::Scalar::complex || parameter.size == 2) return put_bytes(slot, scalar);
    refuse(slot, scalar, "If these are the struct's own bytes, pass its tobytes().");
  }
  switch (kind) {
    case numpy::Scalar::boolean:
      return put_integer(slot, PyObject_IsTrue(scalar) ? Py_True : Py_False, scalar);
    case numpy::Scalar::integer:
      return put_integer(slot, own(PyNumber_Index(scalar)).ptr(), scalar);
    case numpy::Scalar::real:
      return put_real(slot, scalar);
    default:
      return put_complex(slot, scalar);
  }
}

void Packer::put_array(const Slot& slot, PyObject* array) {
  const core::Parameter& parameter = slot.parameter;
  if (numpy::dimensions(array) == 0 && !numpy::holds_objects(array) && !managed_address(array)) {
    return put(slot, numpy::first_item(array).ptr());
  }
  if (holds_pointers(parameter)) {
    if (const auto address = managed_address(array)) return store(slot, *address);
  }
  const bool by_value = parameter.type == ParameterType::structure ||
                        parameter.type == ParameterType::raw ||
                        (parameter.type == ParameterType::unknown && !holds_pointers(parameter));
  if (by_value) return put_bytes(slot, array);
  if (holds_pointers(parameter)) {
    refuse(slot, array,
           "A host array is not device memory: wrap it in In(), Out() or InOut(), or copy it with "
           "gpuarray.to_gpu(). For mapped memory, pass array.base.get_device_pointer().");
  }
  if (numpy::size(array) != 1 || numpy::holds_objects(array)) refuse(slot, array);
  put(slot, numpy::first_item(array).ptr());
}

void Packer::put_object(const Slot& slot, PyObject* object) {
  if (PyBytes_Check(object)) return put_bytes(slot, object);
  if (const auto address = pointer_in(object)) return put_pointer(slot, *address, object);
  if (PyFloat_Check(object)) return put_real(slot, object);
  if (PyComplex_Check(object)) return put_complex(slot, object);
  if (PyObject_CheckBuffer(object)) return put_bytes(slot, object);
  if (PyIndex_Check(object)) return put_integer(slot, own(PyNumber_Index(object)).ptr(), object);
  refuse(slot, object,
         object == Py_None && holds_pointers(slot.parameter)
             ? "For a null pointer, pass numpy.intp(0)."
             : "");
}

std::optional<CUdeviceptr> Packer::pointer_in(PyObject* object) {
  if (const auto pointer = find_device_pointer(object)) {
    if (pointer->producer) producers.push_back(*pointer->producer);
    return pointer->address;
  }
  if (!optional_attribute(object, names.get_device_alloc)) return std::nullopt;
  handlers.emplace_back(object);
  return as_address(call_method(object, names.get_device_alloc), "get_device_alloc()");
}

void Packer::put_integer(const Slot& slot, PyObject* integer, PyObject* argument) {
  if (!is_integer(slot.parameter.type)) return put_real(slot, integer);
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  auto bits = static_cast<std::uint64_t>(value);
  if (overflow > 0) bits = PyLong_AsUnsignedLongLong(integer);
  if (overflow < 0 || (overflow > 0 && PyErr_Occurred())) {
    PyErr_Clear();
    refuse_value(slot, argument);
  }
  put_bits(slot, bits, overflow == 0 && value < 0, argument);
}

void Packer::put_bits(const Slot& slot, std::uint64_t bits, bool negative, PyObject* argument) {
  const core::Parameter& parameter = slot.parameter;
  const std::uint64_t most_unsigned = UINT64_MAX >> (64 - 8 * parameter.size);
  const std::uint64_t most_signed = most_unsigned >> 1;
  const bool fits =
      negative
          ? parameter.type != ParameterType::unsigned_integer && ~bits <= most_signed
          : bits <= (parameter.type == ParameterType::signed_integer ? most_signed : most_unsigned);
  if (!fits) refuse_value(slot, argument);
  std::memcpy(buffer_ + parameter.offset, &bits, parameter.size);
}

float Packer::narrowed(const Slot& slot, double value, PyObject* argument) const {
  if (std::isfinite(value) && std::fabs(value) >= float_overflow) refuse_value(slot, argument);
  return static_cast<float>(value);
}

void Packer::put_real(const Slot& slot, PyObject* argument) {
  const core::Parameter& parameter = slot.parameter;
  if (parameter.type == ParameterType::complex) return put_complex(slot, argument);
  if (is_integer(parameter.type))
    refuse(slot, argument, "It would lose its fraction: convert it with int().");
  if (parameter.type != ParameterType::real) {
    refuse(slot, argument, "Pass a NumPy value of the parameter's own type, or use prepare().");
  }
  const double value = PyFloat_AsDouble(argument);
  if (value == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    refuse_value(slot, argument);
  }
  if (parameter.size == sizeof(double)) return store(slot, value);
  if (parameter.size == sizeof(float)) return store(slot, narrowed(slot, value, argument));
  if (std::isfinite(value) && std::fabs(value) >= half_overflow) refuse_value(slot, argument);
  put_bytes(slot, py::module_::import("numpy").attr("float16")(value).ptr());
}

void Packer::put_complex(const Slot& slot, PyObject* argument) {
  if (slot.parameter.type != ParameterType::complex) {
    const bool typed =
        is_integer(slot.parameter.type) || slot.parameter.type == ParameterType::real;
    refuse(slot, argument,
           typed ? "" : "Pass numpy.complex64 or numpy.complex128, or use prepare().");
  }
  const Py_complex value = PyComplex_AsCComplex(argument);
  if (value.real == -1 && PyErr_Occurred()) throw py::error_already_set();
  if (slot.parameter.size == sizeof value) return store(slot, value);
  store(slot,
        std::array{narrowed(slot, value.real, argument), narrowed(slot, value.imag, argument)});
}

void Packer::put_pointer(const Slot& slot, CUdeviceptr address, PyObject* argument) {
  if (!holds_pointers(slot.parameter))
    refuse(slot, argument, "That is device memory, passed by its address.");
  store(slot, address);
}

void Packer::put_bytes(const Slot& slot, PyObject* argument) {
  const HostBuffer bytes(argument, "A kernel's argument", HostBuffer::Access::read);
  if (bytes.size() != slot.parameter.size)
    refuse(slot, argument, concat("That has ", bytes.size(), " bytes."));
  std::memcpy(buffer_ + slot.parameter.offset, bytes.data(), bytes.size());
}

std::string Packer::about(const Slot& slot) const {
  return concat("Argument ", slot.index + 1, " of kernel '", kernel_, "' is ",
                slot.parameter.describe());
}

void Packer::refuse(const Slot& slot, PyObject* argument, const std::string& advice) const {
  throw py::type_error(concat(about(slot), ", but got ", type_name(argument), ".",
                              advice.empty() ? "" : " ", advice));
}

void Packer::refuse_value(const Slot& slot, PyObject* argument) const {
  std::string limits;
  if (const core::Parameter& parameter = slot.parameter; is_integer(parameter.type)) {
    const std::uint64_t most = UINT64_MAX >> (64 - 8 * parameter.size);
    limits = concat(
        " (", parameter.type == ParameterType::unsigned_integer ? "0" : concat("-", most / 2 + 1),
        " to ", parameter.type == ParameterType::signed_integer ? most / 2 : most, ")");
  }
  throw std::overflow_error(
      concat(about(slot), limits, ", and ", std::string(py::str(argument)), " does not fit."));
}

void Packer::refuse_count(const core::Signature& signature, std::size_t given) const {
  const auto& parameters = signature.parameters();
  std::string message =
      concat("Kernel '", kernel_, "' takes ", parameters.size(),
             parameters.size() == 1 ? " argument" : " arguments", ", but got ", given, ".");
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    message += concat("\n  ", i + 1, ": ", parameters[i].describe());
  }
  throw py::type_error(message + signature.advice_on_count(given));
}

}  // namespace cudrive::bindings
