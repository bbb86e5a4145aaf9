// The packer's conversions of numbers to their parameters' types.
#include <algorithm>
#include <bit>
#include <cmath>

#include "bindings/launches/packer.hpp"
#include "bindings/support/interpreter.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

using core::ParameterType;

static_assert(std::endian::native == std::endian::little);

// The least magnitude that rounds to infinity.
constexpr double float_overflow = 0x1.ffffffp127;

// The nearest 16-bit float with `fraction` bits after its point, unless it is out of range.
std::optional<std::uint16_t> as_short_float(double value, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const int infinity = (2 * bias + 1) << fraction;
  int bits = std::isnan(value) ? infinity | 1 << (fraction - 1) : infinity;
  if (std::isfinite(value)) {
    const double magnitude = std::fabs(value);
    const int exponent = std::ilogb(std::max(magnitude, std::ldexp(1.0, 1 - bias)));
    const double significand = std::nearbyint(std::ldexp(magnitude, fraction - exponent));
    // The significand's leading bit carries into the exponent.
    bits = ((exponent + bias - 1) << fraction) + static_cast<int>(significand);
    if (bits >= infinity) return std::nullopt;
  }
  return static_cast<std::uint16_t>(std::signbit(value) ? bits | 0x8000 : bits);
}

std::uint64_t most_unsigned(const core::Parameter& parameter) {
  return UINT64_MAX >> (64 - 8 * parameter.size);
}

// Whether `number`, such as a longdouble, became infinite only by its conversion to `value`.
bool overflowed(double value, py::handle number, const char* part) {
  return std::isinf(value) && !py::float_(value).equal(py::object(number.attr(part)));
}

}  // namespace

py::bytes Packer::pack_number(const std::string& subject, const core::Parameter& parameter,
                              py::handle value) {
  Packer packer(subject, nullptr);
  const Slot slot{alone, parameter};
  PyObject* const number = value.ptr();
  const bool is_plain = PyLong_Check(number) || PyFloat_Check(number) ||
                        numpy::scalar_kind(number) != numpy::Scalar::none;
  if (!is_plain && find_device_pointer(value)) packer.refuse_pointer(slot, number);
  packer.reserve(parameter.size);
  packer.put(slot, number);
  return {packer.buffer_, parameter.size};
}

void Packer::put_numpy_scalar(const Slot& slot, PyObject* scalar, numpy::Scalar kind) {
  const core::Parameter& parameter = slot.parameter;
  const auto size = [scalar] { return py::handle(scalar).attr("itemsize").cast<std::size_t>(); };
  const auto put_own_bytes = [&] {
    // A number of another package may have no buffer.
    if (kind != numpy::Scalar::extension || size() != parameter.size)
      return put_bytes(slot, scalar);
    put_bytes(slot, py::handle(scalar).attr("tobytes")().ptr());
  };
  if (kind == numpy::Scalar::structure) return put_elements(slot, scalar);
  if (parameter.type == ParameterType::unknown || parameter.type == ParameterType::raw) {
    return put_own_bytes();
  }
  if (parameter.type == ParameterType::structure) {
    if (!parameter.wraps_a_number()) {
      // A struct that is as aligned as it is large has one member, or is a union.
      const bool is_one_value = parameter.size == 2 || (parameter.alignment == parameter.size &&
                                                        parameter.member_size == 0);
      if (kind == numpy::Scalar::complex) return put_elements(slot, scalar);
      if (is_one_value) return put_own_bytes();
      refuse(slot, scalar, "If these are the struct's own bytes, pass its tobytes().");
    }
    // A program with no cuda_fp16.h keeps a short float's bits in a struct of its own.
    const bool is_float = kind == numpy::Scalar::real || kind == numpy::Scalar::extension;
    if (is_float && is_integer(parameter.member) && parameter.size <= 2) return put_own_bytes();
    if (is_real(parameter.member) && parameter.size == 2 && kind == numpy::Scalar::integer &&
        size() == 2) {
      // NumPy has no bfloat16, so programs pass the bits of one as a uint16.
      const bool is_unsigned = py::handle(scalar).attr("dtype").attr("kind").cast<char>() == 'u';
      if (is_unsigned && parameter.member == ParameterType::bfloat) return put_own_bytes();
      refuse(slot, scalar,
             "That could be its value or its bits: pass a float for a value, or tobytes() for "
             "bits.");
    }
  }
  switch (kind) {
    case numpy::Scalar::boolean:
      return put_integer(slot, PyObject_IsTrue(scalar) ? Py_True : Py_False, scalar);
    case numpy::Scalar::integer:
      return put_integer(slot, own(PyNumber_Index(scalar)).ptr(), scalar);
    case numpy::Scalar::complex:
      return put_complex(slot, scalar);
    case numpy::Scalar::extension:
      if (is_integer(parameter.type) && size() == parameter.size && size() <= 2)
        return put_own_bytes();
      [[fallthrough]];
    default:
      return put_real(slot, scalar, scalar);
  }
}

bool Packer::put_ctypes_scalar(const Slot& slot, PyObject* object) {
  const core::Parameter& parameter = slot.parameter;
  const bool is_number = parameter.wraps_a_number() ||
                         (!parameter.may_have_fields() && parameter.type != ParameterType::raw);
  if (!is_number || !py::isinstance(object, py::module_::import("ctypes").attr("_SimpleCData")))
    return false;
  const py::object value = py::handle(object).attr("value");
  if (PyFloat_Check(value.ptr())) {
    put_real(slot, value.ptr(), object);
  } else if (PyLong_Check(value.ptr())) {
    put_integer(slot, value.ptr(), object);
  } else {
    return false;
  }
  return true;
}

void Packer::put_integer(const Slot& slot, PyObject* integer, PyObject* argument) {
  if (slot.parameter.wraps_a_number())
    return put_integer({slot.index, slot.parameter.first_member()}, integer, argument);
  if (slot.parameter.type == ParameterType::boolean)
    return store(slot, PyObject_IsTrue(integer) != 0);
  if (!is_integer(slot.parameter.type)) return put_real(slot, integer, argument);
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
  if (bits > most_unsigned(slot.parameter) >> 1) [[unlikely]] {
    check_range(slot, bits, negative, argument);
  }
  std::memcpy(buffer_ + slot.parameter.offset, &bits, slot.parameter.size);
}

// For a value that only one of the two signs can hold, or neither.
void Packer::check_range(const Slot& slot, std::uint64_t bits, bool negative, PyObject* argument) {
  const core::Parameter& parameter = slot.parameter;
  const std::uint64_t most = most_unsigned(parameter);
  const ParameterType excluded =
      negative ? ParameterType::unsigned_integer : ParameterType::signed_integer;
  if (parameter.type == excluded || (negative ? ~bits > most >> 1 : bits > most))
    refuse_value(slot, argument);
  if (parameter.sign != excluded || (!checks_ && slot.index != alone)) return;
  // -1 is how C spells an unsigned number with all bits set.
  if (negative && bits == UINT64_MAX) return;
  // A scalar of the parameter's own width is a pattern of bits.
  if (PyObject_CheckBuffer(argument) && byte_count(argument) == parameter.size) return;
  refuse_value(slot, argument);
}

float Packer::narrowed(const Slot& slot, double value, PyObject* argument) const {
  if (std::isfinite(value) && std::fabs(value) >= float_overflow) refuse_value(slot, argument);
  return static_cast<float>(value);
}

void Packer::put_real(const Slot& slot, PyObject* number, PyObject* argument) {
  const core::Parameter& parameter = slot.parameter;
  if (parameter.wraps_a_number())
    return put_real({slot.index, parameter.first_member()}, number, argument);
  if (parameter.type == ParameterType::complex) return put_complex(slot, number);
  if (is_integer(parameter.type) || parameter.type == ParameterType::boolean) {
    refuse(slot, argument, "It would lose its fraction: convert it with int().");
  }
  if (!is_real(parameter.type)) {
    refuse(slot, argument, "Pass a NumPy value of the parameter's own type, or use prepare().");
  }
  const double value = PyFloat_AsDouble(number);
  if (value == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    refuse_value(slot, argument);
  }
  if (overflowed(value, number, "real")) refuse_value(slot, argument);
  if (parameter.size == sizeof(double)) return store(slot, value);
  if (parameter.size == sizeof(float)) return store(slot, narrowed(slot, value, argument));
  const auto bits = as_short_float(value, parameter.type == ParameterType::bfloat ? 7 : 10);
  if (!bits) refuse_value(slot, argument);
  store(slot, *bits);
}

void Packer::put_complex(const Slot& slot, PyObject* argument) {
  if (slot.parameter.wraps_a_number())
    return put_complex({slot.index, slot.parameter.first_member()}, argument);
  if (slot.parameter.type != ParameterType::complex) {
    const bool typed =
        !slot.parameter.may_have_fields() && slot.parameter.type != ParameterType::raw;
    refuse(slot, argument,
           typed ? "" : "Pass numpy.complex64 or numpy.complex128, or use prepare().");
  }
  const Py_complex value = PyComplex_AsCComplex(argument);
  if (value.real == -1 && PyErr_Occurred()) throw py::error_already_set();
  if (overflowed(value.real, argument, "real") || overflowed(value.imag, argument, "imag"))
    refuse_value(slot, argument);
  if (slot.parameter.size == sizeof value) return store(slot, value);
  store(slot,
        std::array{narrowed(slot, value.real, argument), narrowed(slot, value.imag, argument)});
}

void Packer::refuse_value(const Slot& slot, PyObject* argument) const {
  const core::Parameter& parameter = slot.parameter;
  std::string limits;
  if (is_integer(parameter.type)) {
    const std::uint64_t most = most_unsigned(parameter);
    const auto is = [&parameter](ParameterType sign) {
      return parameter.type == sign || parameter.sign == sign;
    };
    limits = concat(" (", is(ParameterType::unsigned_integer) ? "0" : concat("-", most / 2 + 1),
                    " to ", is(ParameterType::signed_integer) ? most / 2 : most, ")");
  }
  const char* const remedy =
      parameter.spelling == "char" && parameter.type == ParameterType::unsigned_integer
          ? "A plain char is unsigned here, as on any Linux for ARM: declare it as signed char."
          : "Declare the parameter with a type that holds it.";
  throw std::overflow_error(concat(about(slot), limits, ", and ", std::string(py::str(argument)),
                                   " does not fit. ", remedy));
}

}  // namespace cudrive::bindings
