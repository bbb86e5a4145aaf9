// DLPack capsules. What they mean (dtypes, devices, streams) is decided in the array layer.
#include "bindings/memory/dlpack.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/arguments/convert.hpp"
#include "bindings/support/interpreter.hpp"

namespace cudrive::bindings {
namespace {

// The capsule's name, before and after a consumer has taken it.
template <class Managed>
struct CapsuleNames {
  static constexpr bool versioned = std::is_same_v<Managed, dlpack::Versioned>;
  static constexpr const char* fresh = versioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* used = versioned ? "used_dltensor_versioned" : "used_dltensor";
};

using Extents = std::vector<std::int64_t>;

// All that must live until the consumer calls the deleter.
template <class Managed>
struct Loan {
  Managed managed{};
  std::shared_ptr<void> owner;
  Extents shape;
  Extents strides;
};

// A consumer may call this from any thread, and even after Python has ended.
template <class Managed>
void end_loan(Managed* managed) {
  delete static_cast<Loan<Managed>*>(managed->owner);
}

template <class Managed>
void call_deleter(void* pointer) {
  const py::error_scope keep_pending_exception;
  auto* managed = static_cast<Managed*>(pointer);
  if (managed->deleter) managed->deleter(managed);
}

// A consumer renames the capsule when it takes over the duty to call the deleter.
template <class Managed>
void drop_if_unused(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, CapsuleNames<Managed>::fresh)) {
    call_deleter<Managed>(PyCapsule_GetPointer(capsule, CapsuleNames<Managed>::fresh));
  }
}

template <class Managed>
py::capsule lend(py::object owner, dlpack::Tensor tensor, Extents shape, Extents strides,
                 [[maybe_unused]] std::uint64_t flags) {
  auto loan = std::make_unique<Loan<Managed>>();
  loan->owner = hold(std::move(owner));
  loan->shape = std::move(shape);
  loan->strides = std::move(strides);
  Managed& managed = loan->managed;
  managed.tensor = tensor;
  managed.tensor.ndim = static_cast<std::int32_t>(loan->shape.size());
  managed.tensor.shape = loan->shape.data();
  managed.tensor.strides = loan->strides.data();
  managed.owner = loan.get();
  managed.deleter = end_loan<Managed>;
  if constexpr (CapsuleNames<Managed>::versioned) {
    managed.major = dlpack::major_version;
    managed.flags = flags;
  }
  py::capsule capsule(&managed, CapsuleNames<Managed>::fresh, drop_if_unused<Managed>);
  static_cast<void>(loan.release());
  return capsule;
}

py::capsule to_dlpack(py::object owner, std::uintptr_t address,
                      std::pair<std::int32_t, std::int32_t> device,
                      std::pair<std::uint8_t, std::uint8_t> dtype, Extents shape, Extents strides,
                      bool versioned, bool read_only, bool copied) {
  if (shape.size() != strides.size()) throw py::value_error("shape and strides differ in length");
  dlpack::Tensor tensor{};
  tensor.data = reinterpret_cast<void*>(address);
  std::tie(tensor.device_type, tensor.device_id) = device;
  std::tie(tensor.type_code, tensor.type_bits) = dtype;
  tensor.type_lanes = 1;
  const std::uint64_t flags =
      (read_only ? dlpack::read_only_flag : 0) | (copied ? dlpack::copied_flag : 0);
  if (versioned)
    return lend<dlpack::Versioned>(std::move(owner), tensor, std::move(shape), std::move(strides),
                                   flags);
  return lend<dlpack::Unversioned>(std::move(owner), tensor, std::move(shape), std::move(strides),
                                   flags);
}

template <class Managed>
py::tuple borrow(py::handle capsule) {
  auto* managed =
      static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), CapsuleNames<Managed>::fresh));
  bool read_only = false;
  if constexpr (CapsuleNames<Managed>::versioned) {
    if (managed->major != dlpack::major_version) {
      throw py::buffer_error("the capsule has DLPack version " + std::to_string(managed->major) +
                             ", but only version 1 is supported");
    }
    read_only = (managed->flags & dlpack::read_only_flag) != 0;
  }
  const dlpack::Tensor& tensor = managed->tensor;
  if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape)) {
    throw py::buffer_error("the DLPack capsule has no valid shape");
  }
  const Extents shape(tensor.shape, tensor.shape + tensor.ndim);
  std::optional<Extents> strides;
  if (tensor.strides) strides.emplace(tensor.strides, tensor.strides + tensor.ndim);

  const py::capsule owner(managed, call_deleter<Managed>);
  PyCapsule_SetName(capsule.ptr(), CapsuleNames<Managed>::used);
  return py::make_tuple(owner, reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
                        py::make_tuple(tensor.device_type, tensor.device_id),
                        py::make_tuple(tensor.type_code, tensor.type_bits, tensor.type_lanes),
                        shape, strides, read_only);
}

py::tuple from_dlpack(py::handle capsule) {
  PyObject* object = capsule.ptr();
  if (PyCapsule_IsValid(object, CapsuleNames<dlpack::Versioned>::fresh))
    return borrow<dlpack::Versioned>(capsule);
  if (PyCapsule_IsValid(object, CapsuleNames<dlpack::Unversioned>::fresh))
    return borrow<dlpack::Unversioned>(capsule);
  if (PyCapsule_IsValid(object, CapsuleNames<dlpack::Versioned>::used) ||
      PyCapsule_IsValid(object, CapsuleNames<dlpack::Unversioned>::used)) {
    throw py::value_error("this DLPack capsule has already been consumed");
  }
  throw py::type_error("expected a DLPack capsule or an object with __dlpack__, not " +
                       type_name(capsule));
}

}  // namespace

void register_dlpack(py::module_& module) {
  using namespace py::literals;
  module.def("to_dlpack", to_dlpack, "owner"_a, "address"_a, "device"_a, "dtype"_a, "shape"_a,
             "strides"_a, "versioned"_a, "read_only"_a, "copied"_a,
             "Return a DLPack capsule that keeps `owner` alive. Strides count elements.");
  module.def("from_dlpack", from_dlpack, "capsule"_a,
             "Consume a capsule: (owner, address, device, dtype, shape, strides, read_only).");
}

}  // namespace cudrive::bindings
