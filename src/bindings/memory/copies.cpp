// Copies and fills. cudrive.driver gives the fills and the box copies PyCUDA's shapes.
#include "bindings/arguments/allocations.hpp"
#include "bindings/support/numpy.hpp"
#include "core/work/box_copy.hpp"
#include "driver/text.hpp"

namespace cudrive::bindings {
namespace {

// Where a copy or fill goes: on `stream` if it is asynchronous, otherwise the synchronous call.
// Inside `with stream:` that too goes on the stream, and the host waits if its memory takes part.
class QueueArgument {
 public:
  QueueArgument(bool asynchronous, py::handle stream)
      : stream_(stream), asynchronous_(asynchronous) {}
  core::Queue get() const {
    return asynchronous_ || stream_.get() ? core::Queue(stream_.get()) : std::nullopt;
  }
  bool waits() const { return !asynchronous_; }
  void finish_with_host() const {
    if (!asynchronous_ && stream_.get()) stream_.get()->synchronize();
  }
  CUdeviceptr address(py::handle object, const char* name) const {
    return as_address(object, name, &stream_);
  }
  CUdeviceptr target(py::handle object, const char* name) const {
    return as_target(object, name, &stream_);
  }
  void keep(py::handle buffer) const { keep_buffer_if_capturing(buffer, stream_); }

 private:
  StreamArgument stream_;
  bool asynchronous_;
};

void host_to_device(py::handle target, py::handle source, const QueueArgument& queue) {
  const CUdeviceptr address = queue.target(target, "dest");
  const HostBuffer host(source, "src", HostBuffer::Access::read);
  if (!is_bare_address(target)) {
    // As data, a NumPy integer must not be taken for an address.
    const bool is_number = numpy::scalar_kind(source.ptr()) == numpy::Scalar::integer;
    check_copy(target,
               is_number ? source.attr("reshape")(1) : py::reinterpret_borrow<py::object>(source),
               host.size());
  }
  queue.keep(source);
  core::copy_to_device(address, host.data(), host.size(), queue.get(), queue.waits());
}

void device_to_host(py::handle target, py::handle source, const QueueArgument& queue) {
  const HostBuffer host(target, "dest", HostBuffer::Access::write);
  if (!is_bare_address(source)) check_copy(target, source, host.size());
  queue.keep(target);
  core::copy_to_host(host.data(), queue.address(source, "src"), host.size(), queue.get(),
                     queue.waits());
}

void device_to_device(py::handle target, py::handle source, py::handle size,
                      const QueueArgument& queue) {
  const std::size_t bytes = as_size(size, "size");
  if (!is_bare_address(target) || !is_bare_address(source)) check_copy(target, source, bytes);
  core::copy_on_device(queue.target(target, "dest"), queue.address(source, "src"), bytes,
                       queue.get());
}

std::uint32_t fill_value(py::handle value, unsigned item_size) {
  return static_cast<std::uint32_t>(as_unsigned(value, "data", UINT32_MAX >> (32 - 8 * item_size)));
}

// One side of a Memcpy2D or Memcpy3D, and the host buffer that it reads or writes.
struct BoxSideArgument {
  BoxSideArgument(const py::tuple& fields, const char* name, HostBuffer::Access access,
                  const QueueArgument& queue) {
    const py::object place = fields[1];
    const auto field = [&](std::size_t index, const char* suffix) {
      return as_size(fields[index], concat(name, suffix).c_str());
    };
    side.type =
        static_cast<CUmemorytype>(as_unsigned(fields[0], "The memory type", CU_MEMORYTYPE_UNIFIED));
    side.x_in_bytes = field(2, "_x_in_bytes");
    side.y = field(3, "_y");
    side.z = field(4, "_z");
    side.lod = field(5, "_lod");
    side.pitch = field(6, "_pitch");
    side.height = field(7, "_height");
    side.context = fields[8].cast<core::Context*>();
    if (side.type == CU_MEMORYTYPE_ARRAY) {
      if (!py::isinstance<core::CudaArray>(place)) {
        throw py::type_error(concat(name, " must be an Array, not ", type_name(place), "."));
      }
      side.array = place.cast<const core::CudaArray&>().storage();
    } else if (side.type == CU_MEMORYTYPE_HOST ||
               (side.type == CU_MEMORYTYPE_UNIFIED && PyObject_CheckBuffer(place.ptr()))) {
      buffer.emplace(place, name, access);
      queue.keep(place);
      side.address = reinterpret_cast<CUdeviceptr>(buffer->data());
      side.buffer_size = buffer->size();
    } else {
      side.address = access == HostBuffer::Access::write ? queue.target(place, name)
                                                         : queue.address(place, name);
    }
  }

  core::BoxSide side;
  std::optional<HostBuffer> buffer;
};

void register_linear_copies(py::module_& module) {
  const auto default_stream = py::arg("stream") = py::none();
  module.def(
      "memcpy_htod",
      [](py::handle dest, py::handle src) { host_to_device(dest, src, {false, {}}); },
      py::arg("dest"), py::arg("src"), "Copy all of a contiguous host buffer to the device.");
  module.def(
      "memcpy_htod_async",
      [](py::handle dest, py::handle src, py::handle stream) {
        host_to_device(dest, src, {true, stream});
      },
      py::arg("dest"), py::arg("src"), default_stream,
      "Queue `memcpy_htod`. It overlaps other work only if `src` is page-locked.");
  module.def(
      "memcpy_dtoh",
      [](py::handle dest, py::handle src) { device_to_host(dest, src, {false, {}}); },
      py::arg("dest"), py::arg("src"), "Fill a contiguous host buffer from the device.");
  module.def(
      "memcpy_dtoh_async",
      [](py::handle dest, py::handle src, py::handle stream) {
        device_to_host(dest, src, {true, stream});
      },
      py::arg("dest"), py::arg("src"), default_stream,
      "Queue `memcpy_dtoh`. It overlaps other work only if `dest` is page-locked.");
  module.def(
      "memcpy_dtod",
      [](py::handle dest, py::handle src, py::handle size) {
        device_to_device(dest, src, size, {false, {}});
      },
      py::arg("dest"), py::arg("src"), py::arg("size"), "Copy `size` bytes on the device.");
  module.def(
      "memcpy_dtod_async",
      [](py::handle dest, py::handle src, py::handle size, py::handle stream) {
        device_to_device(dest, src, size, {true, stream});
      },
      py::arg("dest"), py::arg("src"), py::arg("size"), default_stream, "Queue `memcpy_dtod`.");
  module.def("copy_between_contexts", [](py::handle dest, core::Context* dest_context,
                                         py::handle src, core::Context* src_context,
                                         py::handle size, bool asynchronous, py::handle stream) {
    const QueueArgument queue(asynchronous, stream);
    const std::size_t bytes = as_size(size, "size");
    if (!is_bare_address(dest) || !is_bare_address(src)) check_copy(dest, src, bytes);
    core::copy_between_contexts(queue.target(dest, "dest"), dest_context, queue.address(src, "src"),
                                src_context, bytes, queue.get());
  });
}

}  // namespace

void register_copies(py::module_& module) {
  register_linear_copies(module);
  module.def("array_interface_of", [](py::handle object) {
    const py::object description = array_interface_of(object);
    return description ? description : py::none();
  });
  module.def("copy_ahead_of_launch", [](py::handle dest, py::handle src) {
    const HostBuffer host(src, "The array", HostBuffer::Access::read);
    core::copy_ahead_of_launch(as_address(dest, "dest"), host.data(), host.size());
  });
  module.def("copy_after_launch", [](py::handle dest, py::handle src) {
    const QueueArgument queue(false, {});
    if (queue.get() || !is_bare_address(src)) return device_to_host(dest, src, queue);
    const HostBuffer host(dest, "dest", HostBuffer::Access::write);
    core::copy_after_launch(host.data(), queue.address(src, "src"), host.size());
  });
  module.def("fill", [](py::handle dest, unsigned item_size, py::handle value, py::handle count,
                        bool asynchronous, py::handle stream) {
    const QueueArgument queue(asynchronous, stream);
    const std::size_t items = as_size(count, "count");
    if (!is_bare_address(dest)) {
      check_copy(dest, py::none(), core::pitched_extent(item_size, item_size, items));
    }
    core::fill(queue.target(dest, "dest"), item_size, fill_value(value, item_size), items,
               queue.get());
  });
  module.def("fill_rows",
             [](py::handle dest, py::handle pitch, unsigned item_size, py::handle value,
                py::handle width, py::handle height, bool asynchronous, py::handle stream) {
               const QueueArgument queue(asynchronous, stream);
               core::fill_rows(queue.target(dest, "dest"), as_size(pitch, "pitch"), item_size,
                               fill_value(value, item_size), as_size(width, "width"),
                               as_size(height, "height"), queue.get());
             });
  module.def("copy_box",
             [](int call, const py::tuple& source, const py::tuple& target, py::handle width,
                py::handle height, py::handle depth, bool asynchronous, py::handle stream) {
               const QueueArgument queue(asynchronous, stream);
               const BoxSideArgument from(source, "src", HostBuffer::Access::read, queue);
               const BoxSideArgument to(target, "dst", HostBuffer::Access::write, queue);
               core::copy_box({from.side, to.side, as_size(width, "width_in_bytes"),
                               as_size(height, "height"), as_size(depth, "depth")},
                              static_cast<core::BoxCall>(call), queue.get());
               if (from.buffer || to.buffer) queue.finish_with_host();
             });
}

}  // namespace cudrive::bindings
