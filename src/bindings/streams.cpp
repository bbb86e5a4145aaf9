// Stream, Event and Graph.
#include "bindings/convert.hpp"
#include "bindings/interpreter.hpp"
#include "core/graph.hpp"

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
  module.def("is_capturing", &Graph::any_capturing);
}

void register_stream(py::module_& module) {
  auto stream = public_class(py::class_<Stream, std::shared_ptr<Stream>>(
      module, "Stream", py::dynamic_attr(), "A queue of work that the device does in order."));
  stream_type = reinterpret_cast<PyTypeObject*>(stream.ptr());
  stream
      .def(py::init([](py::handle flags) { return std::make_shared<Stream>(as_flags(flags)); }),
           py::arg("flags") = 0)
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
