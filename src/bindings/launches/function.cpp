#include "bindings/launches/function.hpp"

#include <structmember.h>

#include <algorithm>
#include <cstddef>

#include "bindings/launches/launch.hpp"
#include "bindings/support/errors.hpp"
#include "bindings/support/interpreter.hpp"
#include "driver/error.hpp"
#include "driver/platform.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

bool checks_arguments() {
  const std::string value = platform::environment("CUDRIVE_CHECK_ARGS").value_or("1");
  if (value == "0" || value == "1") return value == "1";
  throw Error(ErrorKind::logic,
              concat("CUDRIVE_CHECK_ARGS is \"", value,
                     "\". Valid values are 1 (check, the default) and 0 (do not)."));
}

struct FunctionState {
  FunctionState(core::Kernel loaded, py::object check_argument, bool synchronises_grid)
      : kernel(std::move(loaded)),
        signature(checks_arguments() && kernel.signature() ? &*kernel.signature() : nullptr),
        checks(signature ? std::make_unique<LaunchChecks>(kernel, std::move(check_argument),
                                                          synchronises_grid)
                         : nullptr) {}

  void prepare(const std::string& format) {
    core::Signature given = core::Signature::from_format(format);
    if (signature) {
      given = signature->refined_by(given, kernel.name());
    } else if (kernel.signature()) {
      given = kernel.signature()->placing(given);
    }
    const std::lock_guard lock(mutex);
    prepared = &formats.try_emplace(format, std::move(given)).first->second;
  }

  // Even with the checks off, a Python number needs its parameter's type. PyCUDA refuses those, so
  // no program that relies on its packing passes one.
  const core::Signature* direct_signature(Arguments arguments) const {
    if (signature || !kernel.signature()) return signature;
    const auto is_number = [](PyObject* value) {
      return PyLong_Check(value) || PyFloat_CheckExact(value);
    };
    return std::ranges::any_of(arguments, is_number) ? &*kernel.signature() : nullptr;
  }

  const core::Signature* prepared_signature() const {
    if (const core::Signature* found = prepared.load(std::memory_order_acquire)) return found;
    throw Error(ErrorKind::logic,
                concat("Kernel '", kernel.name(), "' needs prepare() before a prepared call."));
  }

  const core::Kernel kernel;
  const core::Signature* const signature;
  const std::unique_ptr<LaunchChecks> checks;
  std::atomic<const core::Signature*> prepared{nullptr};
  // Never erased: another thread may be launching with an earlier format.
  std::map<std::string, core::Signature> formats;
  std::mutex mutex;
};

struct FunctionObject {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* dict;
  PyObject* weak_references;
  PyObject* before_launch;
  FunctionState* state;
};

constinit PyTypeObject* function_type = nullptr;

FunctionObject& function_object(PyObject* self) { return *reinterpret_cast<FunctionObject*>(self); }

FunctionState& state_of(py::handle self) {
  if (Py_TYPE(self.ptr()) != function_type) throw py::type_error("Expected a Function.");
  return *function_object(self.ptr()).state;
}

// A reference takes effect when it is bound, so naming it at a launch adds nothing.
void check_texture_references(py::handle references) {
  if (references.is_none()) return;
  for (const py::handle reference : references) {
    if (py::hasattr(reference, "get_array")) continue;
    throw py::type_error(
        concat("texrefs takes texture references, not ", type_name(reference), "."));
  }
}

// Keywords are nearly always interned, so identity settles it.
template <std::size_t Count>
void read_keywords(PyObject* keywords, PyObject* const* values,
                   const std::array<PyObject*, Count>& known,
                   const std::array<PyObject**, Count>& targets, const core::Kernel& kernel) {
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
    auto found = std::ranges::find(known, keyword);
    if (found == known.end()) {
      found = std::ranges::find_if(
          known, [keyword](PyObject* name) { return PyUnicode_Compare(name, keyword) == 0; });
    }
    if (found == known.end()) {
      std::string valid;
      for (PyObject* name : known) valid += concat(" ", std::string(py::str(name)));
      throw py::type_error(concat("Kernel '", kernel.name(), "' got the unknown keyword '",
                                  std::string(py::str(keyword)), "'. This call takes:", valid));
    }
    *targets[static_cast<std::size_t>(found - known.begin())] = values[i];
  }
}

// Catches std::exception only, so that the unwinding which ends a thread passes through.
PyObject* call_directly(PyObject* self, PyObject* const* arguments, std::size_t flags,
                        PyObject* keywords) try {
  const FunctionState& state = *function_object(self).state;
  const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flags));
  LaunchRequest request{.arguments = {arguments, count},
                        .before_launch = function_object(self).before_launch,
                        .checks = state.checks.get()};
  PyObject* texrefs = nullptr;
  PyObject* timed = nullptr;
  read_keywords<8>(keywords, arguments + count,
                   {names.block, names.grid, names.stream, names.shared, names.texrefs,
                    names.time_kernel, names.cooperative, names.cluster},
                   {&request.block, &request.grid, &request.stream, &request.shared, &texrefs,
                    &timed, &request.cooperative, &request.cluster},
                   state.kernel);
  if (texrefs) check_texture_references(texrefs);
  request.timed = timed && py::bool_(py::reinterpret_borrow<py::object>(timed));
  const double seconds = launch(state.kernel, state.direct_signature(request.arguments), request);
  if (request.timed) return PyFloat_FromDouble(seconds);
  Py_RETURN_NONE;
} catch (const std::exception&) {
  raise_current_exception();
  return nullptr;
}

enum class Prepared { plain, on_stream, timed };

template <Prepared Kind>
PyObject* call_prepared(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                        PyObject* keywords) try {
  const FunctionState& state = *function_object(self).state;
  constexpr Py_ssize_t leading = Kind == Prepared::on_stream ? 3 : 2;
  if (count < leading) {
    throw py::type_error(concat("A prepared call of kernel '", state.kernel.name(),
                                "' starts with the grid",
                                leading == 3 ? ", the block and the stream." : " and the block."));
  }
  LaunchRequest request{.arguments = {arguments + leading, arguments + count},
                        .grid = arguments[0],
                        .block = arguments[1],
                        .stream = leading == 3 ? arguments[2] : nullptr,
                        .before_launch = function_object(self).before_launch,
                        .checks = state.checks.get()};
  read_keywords<3>(keywords, arguments + count,
                   {names.shared_size, names.cooperative, names.cluster},
                   {&request.shared, &request.cooperative, &request.cluster}, state.kernel);
  if constexpr (Kind == Prepared::timed) {
    const auto start = std::make_shared<core::Event>(0u);
    const auto end = std::make_shared<core::Event>(0u);
    start->record(core::current_stream());
    launch(state.kernel, state.prepared_signature(), request);
    end->record(core::current_stream());
    const auto seconds = [start, end] {
      end->synchronize();
      return static_cast<double>(end->milliseconds_since(*start)) / 1000;
    };
    return py::cpp_function(seconds).release().ptr();
  } else {
    launch(state.kernel, state.prepared_signature(), request);
    Py_RETURN_NONE;
  }
} catch (const std::exception&) {
  raise_current_exception();
  return nullptr;
}

std::string format_of(py::handle types) {
  const py::module_ np = py::module_::import("numpy");
  std::string format;
  for (const py::handle type : types) {
    if (py::isinstance<py::str>(type)) {
      format += type.cast<std::string>();
    } else if (type.is_none()) {
      format += 'P';
    } else {
      const py::object dtype = np.attr("dtype")(type);
      const auto letter = dtype.attr("char").cast<std::string>();
      // A class that NumPy does not know, such as DeviceAllocation, stands for a pointer.
      format += letter == "V"   ? concat(dtype.attr("itemsize").cast<std::size_t>(), "s")
                : letter == "O" ? "P"
                                : letter;
    }
  }
  return format;
}

std::string describe_kernel(const core::Kernel& kernel) {
  if (!kernel.signature()) return concat("<kernel ", kernel.name(), ">");
  std::string parameters;
  for (const core::Parameter& parameter : kernel.signature()->parameters()) {
    parameters += concat(parameters.empty() ? "" : ", ",
                         parameter.spelling.empty() ? parameter.describe() : parameter.spelling);
  }
  return concat("<kernel ", kernel.name(), "(", parameters, ")>");
}

int traverse_function(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(function_object(self).dict);
  Py_VISIT(function_object(self).before_launch);
  return 0;
}

int clear_function(PyObject* self) {
  Py_CLEAR(function_object(self).dict);
  Py_CLEAR(function_object(self).before_launch);
  return 0;
}

void destroy_function(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  clear_function(self);
  delete function_object(self).state;
  type->tp_free(self);
  Py_DECREF(type);
}

template <Prepared Kind>
PyMethodDef prepared_method(const char* name, const char* doc) {
  PyObject* (*const call)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*) = call_prepared<Kind>;
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
          METH_FASTCALL | METH_KEYWORDS, doc};
}

py::object create_function_type() {
  static PyMethodDef methods[] = {
      prepared_method<Prepared::plain>(
          "prepared_call",
          "prepared_call($self, grid, block, /, *args, shared_size=0, cooperative=False, "
          "cluster=None)\n--\n\nLaunch with the types "
          "given to `prepare`."),
      prepared_method<Prepared::on_stream>(
          "prepared_async_call",
          "prepared_async_call($self, grid, block, stream, /, *args, "
          "shared_size=0, cooperative=False, cluster=None)\n--\n\n`prepared_call`, on a stream."),
      prepared_method<Prepared::timed>(
          "prepared_timed_call",
          "prepared_timed_call($self, grid, block, /, *args, "
          "shared_size=0, cooperative=False, cluster=None)\n--\n\n`prepared_call`. Returns a "
          "function that waits for the kernel and gives its time in seconds."),
      {}};
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(FunctionObject, dict), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(FunctionObject, weak_references), READONLY,
       nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr}, {}};
  const char* doc =
      "A kernel, from `Module.get_function`.\n\nLaunch it as ``kernel(*args, block, grid=(1, 1), "
      "stream=None, "
      "shared=0, cooperative=False, cluster=None, time_kernel=False)``. Each argument is checked "
      "against the kernel's own "
      "parameter. Each "
      "`function_attribute` is also a property in lower case, such as ``num_regs``.";
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(&PyVectorcall_Call)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(&destroy_function)},
                         {Py_tp_traverse, reinterpret_cast<void*>(&traverse_function)},
                         {Py_tp_clear, reinterpret_cast<void*>(&clear_function)},
                         {Py_tp_methods, methods},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {Py_tp_doc, const_cast<char*>(doc)},
                         {}};
  PyType_Spec spec{"cudrive.driver.Function", sizeof(FunctionObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                       Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  return own(PyType_FromSpec(&spec));
}

constexpr std::pair<const char*, CUfunction_attribute> attribute_properties[] = {
    {"max_threads_per_block", CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
    {"shared_size_bytes", CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
    {"const_size_bytes", CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES},
    {"local_size_bytes", CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
    {"num_regs", CU_FUNC_ATTRIBUTE_NUM_REGS},
    {"ptx_version", CU_FUNC_ATTRIBUTE_PTX_VERSION},
    {"binary_version", CU_FUNC_ATTRIBUTE_BINARY_VERSION},
    {"cache_mode_ca", CU_FUNC_ATTRIBUTE_CACHE_MODE_CA},
    {"max_dynamic_shared_size_bytes", CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
    {"preferred_shared_memory_carveout", CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
    {"cluster_size_must_be_set", CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET},
    {"required_cluster_width", CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
    {"required_cluster_height", CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT},
    {"required_cluster_depth", CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH},
    {"non_portable_cluster_size_allowed", CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED},
    {"cluster_scheduling_policy_preference",
     CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE},
};

}  // namespace

py::object make_function(core::Kernel kernel, py::object check_argument, bool synchronises_grid,
                         py::object before_launch) {
  auto state = std::make_unique<FunctionState>(std::move(kernel), std::move(check_argument),
                                               synchronises_grid);
  py::object self = own(function_type->tp_alloc(function_type, 0));
  function_object(self.ptr()).vectorcall = call_directly;
  function_object(self.ptr()).state = state.release();
  if (!before_launch.is_none())
    function_object(self.ptr()).before_launch = before_launch.release().ptr();
  return self;
}

const core::Kernel& kernel_of(py::handle function) { return state_of(function).kernel; }

void register_function(py::module_& module) {
  const py::object type = create_function_type();
  function_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
  module.attr("Function") = type;

  // The methods that are not hot are ordinary pybind11 functions.
  const auto method = [&type](const char* name, auto function, const auto&... extra) {
    type.attr(name) = py::cpp_function(function, py::name(name), py::is_method(type), extra...);
  };
  const auto property = [&type](const char* name, auto getter) {
    type.attr(name) =
        py::handle(reinterpret_cast<PyObject*>(&PyProperty_Type))(py::cpp_function(getter));
  };
  method(
      "prepare",
      [](py::object self, py::handle types, py::handle texrefs) {
        check_texture_references(texrefs);
        const std::string format = format_of(types);
        state_of(self).prepare(format);
        self.attr("arg_format") = format;
        return self;
      },
      py::arg("arg_types"), py::arg("texrefs") = py::none(),
      "Give the argument types for prepared calls, as struct letters (\"PPif\") or dtypes. Returns "
      "the kernel.");
  method(
      "get_attribute",
      [](py::handle self, int attribute) {
        return state_of(self).kernel.attribute(static_cast<CUfunction_attribute>(attribute));
      },
      py::arg("attr"), "Read a `function_attribute`.");
  method(
      "set_attribute",
      [](py::handle self, int attribute, int value) {
        state_of(self).kernel.set_attribute(static_cast<CUfunction_attribute>(attribute), value);
      },
      py::arg("attr"), py::arg("value"), "Set a `function_attribute`.");
  method(
      "set_cache_config",
      [](py::handle self, int config) {
        state_of(self).kernel.set_cache_config(static_cast<CUfunc_cache>(config));
      },
      py::arg("fc"), "Prefer shared memory or L1 cache, with `func_cache`.");
  method(
      "max_active_blocks_per_multiprocessor",
      [](py::handle self, int threads, py::handle shared) {
        return state_of(self).kernel.max_active_blocks(threads, as_size(shared, "shared"));
      },
      py::arg("threads"), py::arg("shared") = 0,
      "How many such blocks fit on a multiprocessor at once.");
  method(
      "max_cooperative_blocks",
      [](py::handle self, py::handle block, py::handle shared) {
        const core::Kernel& kernel = state_of(self).kernel;
        return kernel.max_cooperative_blocks(
            read_shape(kernel, {.block = block.ptr(), .shared = shared.ptr()}));
      },
      py::arg("block"), py::arg("shared") = 0,
      "How many such blocks a cooperative launch may have: all that fit on the device at once.");
  method(
      "max_active_clusters",
      [](py::handle self, py::handle block, py::handle cluster, py::handle shared) {
        const core::Kernel& kernel = state_of(self).kernel;
        return kernel.max_active_clusters(read_shape(
            kernel, {.block = block.ptr(), .shared = shared.ptr(), .cluster = cluster.ptr()}));
      },
      py::arg("block"), py::arg("cluster") = py::none(), py::arg("shared") = 0,
      "How many such clusters fit on the device at once. None means the kernel's own "
      "``__cluster_dims__``.");
  method(
      "max_cluster_size",
      [](py::handle self, py::handle block, py::handle shared) {
        const core::Kernel& kernel = state_of(self).kernel;
        return kernel.max_cluster_size(
            read_shape(kernel, {.block = block.ptr(), .shared = shared.ptr()}));
      },
      py::arg("block"), py::arg("shared") = 0,
      "How many such blocks a cluster may have. Zero on a device with no clusters.");
  method(
      "param_set_texref",
      [](py::handle, py::handle reference) { check_texture_references(py::make_tuple(reference)); },
      py::arg("texref"), "Does nothing: a reference takes effect when it is bound.");
  method("__repr__", [](py::handle self) { return describe_kernel(state_of(self).kernel); });
  property("handle", [](py::handle self) {
    return reinterpret_cast<std::uintptr_t>(state_of(self).kernel.handle());
  });
  for (const auto& entry : attribute_properties) {
    property(entry.first, [attribute = entry.second](py::handle self) {
      return state_of(self).kernel.attribute(attribute);
    });
  }
}

}  // namespace cudrive::bindings
