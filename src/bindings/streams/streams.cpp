// Stream, Event and Graph.
#include "bindings/arguments/convert.hpp"
#include "bindings/support/interpreter.hpp"
#include "core/work/graph.hpp"
#include "core/work/host_callback.hpp"
#include "driver/gate.hpp"

namespace cudrive::bindings {
namespace {

using core::Event;
using core::Graph;
using core::Stream;

std::uintptr_t handle_number(const Stream& stream) {
  return reinterpret_cast<std::uintptr_t>(stream.handle());
}

CUstream stream_from_number(py::handle number) {
  return reinterpret_cast<CUstream>(as_unsigned(number, "handle"));
}

void add_python_callback(const Stream& stream, py::handle callback, const py::args& arguments) {
  if (!PyCallable_Check(callback.ptr())) {
    throw py::type_error(concat("callback must be callable, not ", type_name(callback), "."));
  }
  const py::object bound = py::module_::import("functools").attr("partial")(callback, *arguments);
  core::add_callback(stream, [held = hold(bound)](bool again) mutable {
    call_from_driver(again ? held : std::move(held), core::release_postponed);
  });
}

// A prefetch is a hint, so it is left out where the system cannot move pages on demand.
void prefetch_range(py::handle start, std::size_t size, CUdevice target, py::handle stream) {
  const core::Current context("cuMemPrefetchAsync");
  const StreamArgument queue(stream);
  const CUdeviceptr address = as_address(start, "memory", &queue);
  const CUdevice device = target == CU_DEVICE_CPU ? context->device() : target;
  if (!driver::query(cu::deviceGetAttribute, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device))
    return;
  driver::call(cu::memPrefetchAsync, address, size, target, handle_of(queue.get()));
}

void register_event(py::module_& module) {
  public_class(py::class_<Event>(module, "Event", py::dynamic_attr(),
                                 "A mark in a stream's work, to wait for or to time."))
      .def(py::init([](py::handle flags) { return std::make_unique<Event>(as_flags(flags)); }),
           py::arg("flags") = 0)
      .def(
          "record",
          [](py::object self, py::handle stream) {
            self.cast<const Event&>().record(StreamArgument(stream).get());
            return self;
          },
          py::arg("stream") = py::none(), "Put the mark at the end of `stream`. Returns the event.")
      .def(
          "synchronize",
          [](py::object self) {
            self.cast<const Event&>().synchronize();
            return self;
          },
          "Wait until the device reaches the mark. Returns the event.")
      .def("query", &Event::is_done, NoArguments(), "Whether the device has reached the mark.")
      .def("time_since", &Event::milliseconds_since, py::arg("event"),
           "Milliseconds from `event` to this one. Both must have been reached.")
      .def(
          "time_till",
          [](const Event& self, const Event& end) { return end.milliseconds_since(self); },
          py::arg("event"), "Milliseconds from this event to `event`.")
      .def(
          "ipc_handle",
          [](const Event& self) {
            const CUipcEventHandle handle = self.ipc_handle();
            return py::bytearray(handle.reserved, sizeof handle.reserved);
          },
          "Bytes that another process can give to `from_ipc_handle`.")
      .def_static(
          "from_ipc_handle",
          [](py::handle handle) {
            return std::make_unique<Event>(as_ipc_handle<CUipcEventHandle>(handle));
          },
          py::arg("handle"), "Open an event of another process.")
      .def_property_readonly(
          "handle",
          [](const Event& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); },
          "The CUevent, as an integer.");
}

void register_graph(py::module_& module) {
  public_class(py::class_<Graph>(module, "Graph",
                                 "Work captured by ``with stream.capture() as graph:``.\n\nIt "
                                 "keeps alive the memory, kernels and host buffers that it uses."))
      .def("__enter__",
           [](py::object self) {
             self.cast<Graph&>().begin_capture();
             return self;
           })
      .def("__exit__",
           [](Graph& self, py::handle type, py::handle, py::handle) {
             if (type.is_none()) return self.end_capture();
             self.abandon_capture();
           })
      .def(
          "launch",
          [](const Graph& self, py::handle stream) { self.launch(StreamArgument(stream).get()); },
          py::arg("stream") = py::none(), "Queue all the captured work on `stream`.");
  module.def("is_capturing", &core::any_capturing);
  module.def("stream_is_capturing", [](const Stream& stream) { return stream.is_capturing(); });
}

void register_stream(py::module_& module) {
  auto stream = public_class(py::class_<Stream, std::shared_ptr<Stream>>(
      module, "Stream", py::dynamic_attr(),
      "A queue of work that the device does in order.\n\nA lower `priority` runs sooner; see "
      "`priority_range`. Inside ``with stream:`` it is the stream of all the work that names none, "
      "in this thread or asyncio task."));
  stream_type = reinterpret_cast<PyTypeObject*>(stream.ptr());
  stream
      .def(py::init([](py::handle flags, int priority) {
             return std::make_shared<Stream>(as_flags(flags), priority);
           }),
           py::arg("flags") = 0, py::kw_only(), py::arg("priority") = 0)
      .def_property_readonly(
          "priority", [](const Stream& self) { return self.priority(); },
          "Its priority, within `priority_range`.")
      .def_static(
          "priority_range",
          [] {
            const core::Current context("cuCtxGetStreamPriorityRange");
            std::pair<int, int> range;
            driver::call(cu::ctxGetStreamPriorityRange, &range.first, &range.second);
            return range;
          },
          "The least and the most urgent priority of the current device, such as ``(0, -5)``.")
      .def("__enter__",
           [](py::object self) {
             enter_block(self.cast<const Stream&>());
             return self;
           })
      .def("__exit__",
           [](const Stream& self, py::handle type, py::handle, py::handle) {
             try {
               leave_block(self);
             } catch (const Error&) {
               if (type.is_none()) throw;  // Otherwise it follows from the block's own error.
             }
           })
      .def("add_callback", &add_python_callback, py::arg("callback"),
           "Call ``callback(*args)`` when the work queued so far is done. Later work waits for "
           "it.\n\nIt runs on another thread, and cannot use CUDA.")
      .def_static(
          "from_handle",
          [](py::handle handle) { return std::make_shared<Stream>(stream_from_number(handle)); },
          py::arg("handle"), "Wrap another library's CUstream, which that library must keep alive.")
      .def_property_readonly("handle", &handle_number, "The CUstream, as an integer.")
      .def("__cuda_stream__",
           [](const Stream& self) { return py::make_tuple(0, handle_number(self)); })
      .def("synchronize", &Stream::synchronize, NoArguments(),
           "Wait until all queued work is done.")
      .def("is_done", &Stream::is_done, NoArguments(), "Whether all queued work is done.")
      .def("wait_for_event", &Stream::wait_for, py::arg("evt"),
           "Make later work on this stream wait for the event.")
      .def(
          "capture", [](Stream& self) { return std::make_unique<Graph>(self.shared_from_this()); },
          "A `Graph` whose ``with`` block records this stream's work instead of running it.");
  module.def("prefetch", &prefetch_range);
  module.def(
      "wait_for_stream",
      [](py::handle producer, py::handle consumer) {
        core::wait_for_stream(stream_from_number(producer), StreamArgument(consumer).get());
      },
      py::arg("producer_handle"), py::arg("stream") = py::none(),
      "Order later work on `stream` after the work now on another library's CUstream.");
}

}  // namespace

void register_streams(py::module_& module) {
  register_event(module);
  register_graph(module);
  register_stream(module);
}

}  // namespace cudrive::bindings
