// `with stream:`. The current stream is a context variable, so each asyncio task has its own.
#include <algorithm>
#include <thread>

#include "bindings/arguments/convert.hpp"
#include "bindings/support/errors.hpp"
#include "bindings/support/interpreter.hpp"
#include "driver/error.hpp"

namespace cudrive::bindings {
namespace {

using core::Stream;
using Streams = std::vector<std::shared_ptr<const Stream>>;

// The variable's value, which never changes: a new task shares it with the one that made it.
struct OpenBlocks {
  explicit OpenBlocks(Streams entered) : streams(std::move(entered)) { ++core::stream_scopes; }
  ~OpenBlocks() { --core::stream_scopes; }
  OpenBlocks(const OpenBlocks&) = delete;
  OpenBlocks& operator=(const OpenBlocks&) = delete;

  const Streams streams;  // Innermost last.
  // Some Pythons copy the variables to new threads, which have neither the context nor the order.
  const std::thread::id thread = std::this_thread::get_id();
};

constinit PyObject* blocks_variable = nullptr;

// Null outside every block. The variable keeps the result alive.
const OpenBlocks* open_blocks() {
  PyObject* value = nullptr;
  if (PyContextVar_Get(blocks_variable, Py_None, &value) < 0) throw py::error_already_set();
  const auto held = py::reinterpret_steal<py::object>(value);
  if (!PyCapsule_CheckExact(value)) return nullptr;
  const auto* blocks = static_cast<const OpenBlocks*>(PyCapsule_GetPointer(value, nullptr));
  return blocks->thread == std::this_thread::get_id() ? blocks : nullptr;
}

Streams entered_streams() {
  const OpenBlocks* const blocks = open_blocks();
  return blocks ? blocks->streams : Streams{};
}

void set_entered_streams(Streams streams) {
  py::object value = py::none();
  if (!streams.empty()) {
    value = py::capsule(new OpenBlocks(std::move(streams)),
                        [](void* blocks) { delete static_cast<OpenBlocks*>(blocks); });
  }
  own(PyContextVar_Set(blocks_variable, value.ptr()));
}

const Stream* innermost_stream() {
  const OpenBlocks* const blocks = open_blocks();
  return blocks ? blocks->streams.back().get() : nullptr;
}

// Not through pybind11: the array layer asks this for most operations.
PyObject* python_current_stream(PyObject*, PyObject*) try {
  const Stream* stream = core::current_stream();
  if (!stream) Py_RETURN_NONE;
  return py::cast(std::const_pointer_cast<Stream>(stream->shared_from_this())).release().ptr();
} catch (const std::exception&) {
  raise_current_exception();
  return nullptr;
}

}  // namespace

void enter_block(const Stream& stream) {
  core::enter_stream_scope(stream, core::current_stream());
  Streams streams = entered_streams();
  streams.push_back(stream.shared_from_this());
  set_entered_streams(std::move(streams));
}

void leave_block(const Stream& stream) {
  // Generators may leave their blocks in any order.
  Streams streams = entered_streams();
  const auto found = std::find(streams.rbegin(), streams.rend(), stream.shared_from_this());
  if (found == streams.rend()) {
    throw Error(ErrorKind::logic,
                "A stream's `with` block must end in the task and the thread that began it.");
  }
  const auto outer = found + 1 == streams.rend() ? nullptr : *(found + 1);
  streams.erase(found.base() - 1);
  set_entered_streams(std::move(streams));
  core::leave_stream_scope(stream, outer.get());
}

void register_current_stream(py::module_& module) {
  blocks_variable = own(PyContextVar_New("cudrive stream", nullptr)).release().ptr();
  core::find_current_stream = innermost_stream;
  static PyMethodDef functions[] = {{"current_stream", python_current_stream, METH_NOARGS,
                                     "current_stream($module, /)\n--\n\nThe stream of the "
                                     "innermost ``with stream:`` block, or None."},
                                    {}};
  if (PyModule_AddFunctions(module.ptr(), functions) < 0) throw py::error_already_set();
}

}  // namespace cudrive::bindings
