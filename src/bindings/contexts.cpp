// The driver, devices and contexts. cudrive.driver builds Device and Context on these.
#include "bindings/arguments/convert.hpp"
#include "bindings/support/errors.hpp"
#include "bindings/support/interpreter.hpp"
#include "core/contexts/context_stack.hpp"
#include "core/streams/stream.hpp"
#include "driver/gate.hpp"

namespace cudrive::bindings {
namespace {

using core::Context;
using core::Current;

// A call on the current context.
template <class Entry, class... Arguments>
void call_in_context(Entry entry, Arguments... arguments) {
  const Current context(driver::call_name(entry));
  driver::call(entry, arguments...);
}

template <class Entry, class... Arguments>
std::uint64_t query_context(Entry entry, Arguments... arguments) {
  const Current context(driver::call_name(entry));
  return static_cast<std::uint64_t>(driver::query(entry, arguments...));
}

template <class Entry>
std::string device_text(Entry entry, int device) {
  char text[256] = {};
  driver::call(entry, text, static_cast<int>(sizeof text), device);
  return text;
}

int device_by_number(int number) {
  CUdevice device = 0;
  const CUresult status = driver::attempt(cu::deviceGet, &device, number);
  if (status == CUDA_SUCCESS) return device;
  if (status != CUDA_ERROR_INVALID_DEVICE) driver::throw_failure(cu::deviceGet.index, status);
  throw Error("cuDeviceGet", status,
              concat("There is no device ", number, ": this process sees ",
                     driver::query(cu::deviceGetCount), ", numbered from 0."));
}

void register_driver(py::module_& module) {
  module.attr("CUDA_VERSION") = CUDA_VERSION;
  module.def(
      "init", [](py::handle flags) { driver::initialize(as_flags(flags)); }, py::arg("flags") = 0,
      "Load and start the driver. Importing cudrive never does.");
  module.def(
      "get_driver_version", [] { return driver::table().version; },
      "The newest CUDA that the driver supports, such as 12040 for 12.4.");
  module.def(
      "driver_path", [] { return own(PyUnicode_DecodeFSDefault(driver::table().path.c_str())); },
      "The path of the driver library in use.");
  module.def("driver_is_loaded", [] { return driver::loaded_table.load() != nullptr; });
  module.def("faults_raised", &faults_raised);
  module.def("raise_unreported_fault", [] {
    if (const auto fault = unreported_fault()) throw Error("cuCtxSynchronize", *fault);
  });
  module.def("give_findings", &driver::simulator::give_findings);
  module.def("recover_simulator", &driver::simulator::recover);
  module.def("is_simulator", &driver::is_simulator,
             "Whether the CPU simulator is, or will be, the driver. Loads nothing.");
  module.def(
      "start_profiler", [] { call_in_context(cu::profilerStart); },
      "Let an attached profiler collect data.");
  module.def(
      "stop_profiler", [] { call_in_context(cu::profilerStop); },
      "Stop an attached profiler from collecting data.");
}

void register_devices(py::module_& module) {
  module.def("device_count", [] { return driver::query(cu::deviceGetCount); });
  module.def("device_by_number", &device_by_number);
  module.def("device_by_pci_bus_id", [](const std::string& id) {
    return driver::query(cu::deviceGetByPCIBusId, id.c_str());
  });
  module.def("device_name", [](int device) { return device_text(cu::deviceGetName, device); });
  module.def("device_pci_bus_id",
             [](int device) { return device_text(cu::deviceGetPCIBusId, device); });
  module.def("device_memory", [](int device) { return driver::query(cu::deviceTotalMem, device); });
  module.def("device_attribute", [](int device, int attribute) {
    return driver::query(cu::deviceGetAttribute, static_cast<CUdevice_attribute>(attribute),
                         device);
  });
  module.def("device_can_access_peer", [](int device, int peer) {
    return driver::query(cu::deviceCanAccessPeer, device, peer) != 0;
  });
}

void register_context_class(py::module_& module) {
  py::class_<Context, std::shared_ptr<Context>>(module, "Context")
      .def_property_readonly(
          "handle",
          [](const Context& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); })
      .def_property_readonly("id", [](const Context& self) { return self.id(); })
      .def("describe", &Context::describe, NoArguments())
      .def("hold",
           [](Context& self) {
             using Held = std::shared_ptr<void>;
             return py::capsule(new Held(self.hold()),
                                [](void* held) { delete static_cast<Held*>(held); });
           })
      .def("push", &core::push_context)
      .def("leave", &core::leave_context)
      .def("detach", &core::detach_context)
      .def("synchronize",
           [](Context& self) {
             const core::Pushed pushed(self, "The context");
             driver::call(cu::ctxSynchronize);
           })
      .def("api_version",
           [](Context& self) {
             const Context::Use use(self, "The context");
             unsigned version = 0;
             driver::call(cu::ctxGetApiVersion, self.handle(), &version);
             return version;
           })
      .def("enable_as_peer",
           [](Context& self, unsigned flags) {
             const Context::Use use(self, "The peer context");
             call_in_context(cu::ctxEnablePeerAccess, self.handle(), flags);
             self.has_peers = true;
             Current("cuCtxEnablePeerAccess")->reaches_peers = true;
           })
      .def("disable_as_peer", [](Context& self) {
        const Context::Use use(self, "The peer context");
        call_in_context(cu::ctxDisablePeerAccess, self.handle());
      });
  module.def("create_context", &core::create_context);
  module.def("retain_primary_context", &core::retain_primary_context);
  module.def("current_context", &core::current_context);
  module.def("living_contexts", [] {
    py::list contexts;
    for (const auto& context : core::living_contexts()) contexts.append(context);
    return contexts;
  });
  module.def("pop_context", &core::pop_context);
  module.def("attach_context", [] {
    const Current context("cuCtxAttach");
    context->attach();
    return context.shared();
  });
}

// Plain C API, because every operator calls it.
PyObject* context_cache(PyObject*, PyObject*) try {
  const Current context("cuCtxGetCurrent");
  const auto cache = context->attached<PyObject>(Context::Attachment::python_cache,
                                                 [] { return hold(py::dict()); });
  return Py_NewRef(cache.get());
} catch (const std::exception&) {
  raise_current_exception();
  return nullptr;
}

void register_current_context(py::module_& module) {
  module.def("current_device", [] { return Current("cuCtxGetDevice")->device(); });
  module.def("reaches_peers", [] { return Current("cuCtxGetDevice")->reaches_peers.load(); });
  module.def("synchronize", [] { core::synchronize_context(Current("cuCtxSynchronize")); });
  module.def("get_limit",
             [](int limit) { return query_context(cu::ctxGetLimit, static_cast<CUlimit>(limit)); });
  module.def("set_limit", [](int limit, py::handle value) {
    call_in_context(cu::ctxSetLimit, static_cast<CUlimit>(limit), as_size(value, "value"));
  });
  module.def("get_cache_config", [] { return query_context(cu::ctxGetCacheConfig); });
  module.def("set_cache_config", [](int config) {
    call_in_context(cu::ctxSetCacheConfig, static_cast<CUfunc_cache>(config));
  });
  module.def("get_shared_config", [] { return query_context(cu::ctxGetSharedMemConfig); });
  module.def("set_shared_config", [](int config) {
    call_in_context(cu::ctxSetSharedMemConfig, static_cast<CUsharedconfig>(config));
  });

  static PyMethodDef plain_functions[] = {
      {"context_cache", context_cache, METH_NOARGS,
       "context_cache()\n--\n\nA dict that lasts as long as the current context."},
      {}};
  if (PyModule_AddFunctions(module.ptr(), plain_functions) < 0) throw py::error_already_set();
  module.def("device_writes", [] { return driver::device_writes(); });
  module.def("clear_context_caches", [] {
    for (const auto& context : core::living_contexts()) {
      const auto cache = context->attachment(Context::Attachment::python_cache);
      if (cache) PyDict_Clear(static_cast<PyObject*>(cache.get()));
    }
  });
}

}  // namespace

void register_contexts(py::module_& module) {
  register_driver(module);
  register_devices(module);
  register_context_class(module);
  register_current_context(module);
}

}  // namespace cudrive::bindings
