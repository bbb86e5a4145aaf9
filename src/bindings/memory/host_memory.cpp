// Page-locked, aligned and registered host memory.
#include "bindings/arguments/allocations.hpp"
#include "bindings/support/interpreter.hpp"

namespace cudrive::bindings {
namespace {

using core::Memory;
using core::MemoryKind;

struct AlignedAllocation : HostPointer {
  using HostPointer::HostPointer;
};
struct RegisteredMemory : HostPointer {
  using HostPointer::HostPointer;
};

}  // namespace

void register_host_memory(py::module_& module) {
  const auto release = [](HostPointer& self) { self.allocation.free(); };
  constexpr const char* free_doc =
      "End its use with the device. The pages last until the last array over them has gone.";
  public_class(py::class_<HostPointer>(module, "HostPointer", py::buffer_protocol(),
                                       py::dynamic_attr(),
                                       "The ``base`` of an array in special host memory."))
      .def_buffer([](HostPointer& self) { return bytes_at(self.data, self.size); })
      .def(
          "get_device_pointer",
          [](const HostPointer& self) { return self.query(cu::memHostGetDevicePointer, 0u); },
          "The address at which kernels reach this memory.");

  public_class(py::class_<PagelockedAllocation, HostPointer>(module, "PagelockedHostAllocation",
                                                             py::buffer_protocol(),
                                                             "Page-locked memory."))
      .def(py::init([](py::handle bytes, py::handle flags) {
        const core::Current context("cuMemHostAlloc");
        return std::make_unique<PagelockedAllocation>(
            Memory::make(MemoryKind::pinned,
                         allocate_pinned(context, as_size(bytes, "bytes"), as_flags(flags))));
      }))
      .def("free", release, free_doc)
      .def(
          "get_flags", [](const HostPointer& self) { return self.query(cu::memHostGetFlags); },
          "The `host_alloc_flags` that it has.");

  public_class(py::class_<PooledHostAllocation, PagelockedAllocation>(
                   module, "PooledHostAllocation", py::buffer_protocol(),
                   "Page-locked memory that returns to its pool."))
      .def("__len__", [](const HostPointer& self) { return self.size; });

  public_class(py::class_<AlignedAllocation, HostPointer>(module, "AlignedHostAllocation",
                                                          py::buffer_protocol(),
                                                          "Aligned ordinary memory."))
      .def(py::init([](py::object storage) {
        const HostBuffer buffer(storage, "storage", HostBuffer::Access::write);
        return std::make_unique<AlignedAllocation>(nullptr, py::memoryview(storage), buffer);
      }))
      .def("free", release, free_doc);

  public_class(py::class_<RegisteredMemory, HostPointer>(
                   module, "RegisteredHostMemory", py::buffer_protocol(),
                   "An array's own memory, page-locked in place."))
      .def(py::init([](py::object array, py::handle flags) {
        const HostBuffer buffer(array, "ary", HostBuffer::Access::write);
        const core::Current context("cuMemHostRegister");
        core::Block block = core::register_host_memory(context, buffer.data(), buffer.size(),
                                                       as_flags(flags), hold(array));
        return std::make_unique<RegisteredMemory>(
            Memory::make(MemoryKind::registered, std::move(block)), array, buffer);
      }))
      .def_property_readonly(
          "base", [](const HostPointer& self) { return self.base; },
          "The array that was registered.")
      .def("unregister", release, "Make it ordinary memory again.");
}

}  // namespace cudrive::bindings
