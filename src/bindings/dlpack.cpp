// DLPack capsules. What they mean (dtypes, devices, streams) is decided in cudrive.gpuarray.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace py = pybind11;

namespace cudrive::bindings {
namespace {

// These three structs have the layouts that the DLPack specification gives.
struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  std::uint8_t type_code;
  std::uint8_t type_bits;
  std::uint16_t type_lanes;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct LegacyTensor {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  static constexpr bool kVersioned = false;

  Tensor tensor;
  void* context;
  void (*deleter)(LegacyTensor*);
};

struct VersionedTensor {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr bool kVersioned = true;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

constexpr std::uint32_t kMajorVersion = 1;
constexpr std::uint64_t kReadOnly = 1;
constexpr std::uint64_t kCopied = 2;

using Extents = std::vector<std::int64_t>;

// All that must live until the consumer calls the deleter.
template <class Managed>
struct Loan {
  Managed managed{};
  py::object owner;
  Extents shape;
  Extents strides;
};

bool interpreter_is_running() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsInitialized() && !Py_IsFinalizing();
#else
  return Py_IsInitialized() && !_Py_IsFinalizing();
#endif
}

// A consumer may call this from any thread, and even after Python has ended.
template <class Managed>
void end_loan(Managed* managed) {
  if (!interpreter_is_running()) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  delete static_cast<Loan<Managed>*>(managed->context);
  PyGILState_Release(state);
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
  if (PyCapsule_IsValid(capsule, Managed::kName)) {
    call_deleter<Managed>(PyCapsule_GetPointer(capsule, Managed::kName));
  }
}

template <class Managed>
py::capsule lend(py::object owner, Tensor tensor, Extents shape, Extents strides,
                 [[maybe_unused]] std::uint64_t flags) {
  auto loan = std::make_unique<Loan<Managed>>();
  loan->owner = std::move(owner);
  loan->shape = std::move(shape);
  loan->strides = std::move(strides);
  Managed& managed = loan->managed;
  managed.tensor = tensor;
  managed.tensor.ndim = static_cast<std::int32_t>(loan->shape.size());
  managed.tensor.shape = loan->shape.data();
  managed.tensor.strides = loan->strides.data();
  managed.context = loan.get();
  managed.deleter = end_loan<Managed>;
  if constexpr (Managed::kVersioned) {
    managed.major_version = kMajorVersion;
    managed.flags = flags;
  }
  py::capsule capsule(&managed, Managed::kName, drop_if_unused<Managed>);
  static_cast<void>(loan.release());
  return capsule;
}

py::capsule to_dlpack(py::object owner, std::uintptr_t address,
                      std::pair<std::int32_t, std::int32_t> device,
                      std::pair<std::uint8_t, std::uint8_t> dtype, Extents shape, Extents strides,
                      bool versioned, bool read_only, bool copied) {
  if (shape.size() != strides.size()) throw py::value_error("shape and strides differ in length");
  Tensor tensor{};
  tensor.data = reinterpret_cast<void*>(address);
  tensor.device_type = device.first;
  tensor.device_id = device.second;
  tensor.type_code = dtype.first;
  tensor.type_bits = dtype.second;
  tensor.type_lanes = 1;
  const std::uint64_t flags = (read_only ? kReadOnly : 0) | (copied ? kCopied : 0);
  const auto make = versioned ? lend<VersionedTensor> : lend<LegacyTensor>;
  return make(std::move(owner), tensor, std::move(shape), std::move(strides), flags);
}

template <class Managed>
py::tuple borrow(py::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  bool read_only = false;
  if constexpr (Managed::kVersioned) {
    if (managed->major_version != kMajorVersion) {
      throw py::buffer_error("the capsule has DLPack version " +
                             std::to_string(managed->major_version) +
                             ", but only version 1 is supported");
    }
    read_only = (managed->flags & kReadOnly) != 0;
  }
  const Tensor& tensor = managed->tensor;
  if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape)) {
    throw py::buffer_error("the DLPack capsule has no valid shape");
  }
  const Extents shape(tensor.shape, tensor.shape + tensor.ndim);
  std::optional<Extents> strides;
  if (tensor.strides) strides.emplace(tensor.strides, tensor.strides + tensor.ndim);

  const py::capsule owner(managed, call_deleter<Managed>);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return py::make_tuple(owner, reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
                        py::make_tuple(tensor.device_type, tensor.device_id),
                        py::make_tuple(tensor.type_code, tensor.type_bits, tensor.type_lanes),
                        shape, strides, read_only);
}

py::tuple from_dlpack(py::handle capsule) {
  PyObject* object = capsule.ptr();
  if (PyCapsule_IsValid(object, VersionedTensor::kName)) return borrow<VersionedTensor>(capsule);
  if (PyCapsule_IsValid(object, LegacyTensor::kName)) return borrow<LegacyTensor>(capsule);
  if (PyCapsule_IsValid(object, VersionedTensor::kUsedName) ||
      PyCapsule_IsValid(object, LegacyTensor::kUsedName)) {
    throw py::value_error("this DLPack capsule has already been consumed");
  }
  throw py::type_error(std::string("expected a DLPack capsule or an object with __dlpack__, not ") +
                       Py_TYPE(object)->tp_name);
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
