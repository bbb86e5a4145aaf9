// Device memory: its classes, its allocators, and questions about it.
#include "bindings/arguments/allocations.hpp"
#include "bindings/support/errors.hpp"
#include "bindings/support/interpreter.hpp"
#include "core/memory/array_cache.hpp"
#include "core/memory/stream_memory.hpp"
#include "core/work/recording.hpp"

namespace cudrive::bindings {
namespace {

using core::Memory;
using core::MemoryKind;

struct ManagedAllocation : DeviceAllocation {
  using DeviceAllocation::DeviceAllocation;
};
struct IpcMemory : DeviceAllocation {
  using DeviceAllocation::DeviceAllocation;
};

struct StreamOrderedAllocation : DeviceAllocation {
  StreamOrderedAllocation(std::shared_ptr<Memory> memory,
                          std::shared_ptr<core::StreamOrderedRelease> ordered)
      : DeviceAllocation(std::move(memory)), release(std::move(ordered)) {}

  const std::shared_ptr<core::StreamOrderedRelease> release;
};

core::FreeingStream freeing_stream(py::handle object) {
  const StreamArgument argument(object);
  const core::Stream* stream = argument.get();
  if (id_of(stream) == core::default_stream_id) {
    return {nullptr, core::Current("cuMemFreeAsync")->default_timeline, nullptr};
  }
  const std::string cause = explain_wrong_context(stream->context(), "The stream");
  if (!cause.empty()) throw Error(ErrorKind::logic, cause);
  return {stream->handle(), stream->timeline(), hold(py::reinterpret_borrow<py::object>(object))};
}

std::unique_ptr<StreamOrderedAllocation> mem_alloc_async(py::handle bytes, py::handle stream) {
  const std::size_t size = as_size(bytes, "bytes");
  const core::Current context("cuMemAllocFromPoolAsync");
  const StreamArgument queue(stream);
  const auto release = std::make_shared<core::StreamOrderedRelease>();
  release->on = freeing_stream(stream);
  // A captured allocation would exist only while its graph runs. Ordinary memory keeps every
  // promise of stream-ordered memory, and the graph keeps it alive.
  const auto memory = core::Recording::of(queue.get())
                          ? Memory::make(MemoryKind::device, allocate_device(context, size))
                          : allocate_on_stream(context, size, release);
  // Work on other streams must wait for the allocation, as it would for a write.
  const core::Span whole{memory->address(), memory->address() + size};
  copy_in_order(context, queue.get(), {{memory, whole, {true, core::Worker::arrays}}}, [] {});
  return std::make_unique<StreamOrderedAllocation>(memory, release);
}

// Exports a range of device addresses as a buffer, for libraries such as CUDA-aware MPI.
struct DeviceBuffer {
  py::object owner;
  CUdeviceptr address;
  std::size_t size;
};

// A type slot, because some libraries ask for addresses too often for pybind11's dispatch.
PyObject* allocation_as_int(PyObject* self) try {
  const auto* allocation = instance_of<DeviceAllocation>(self, device_allocation_type);
  if (!allocation) refuse_unfinished_object();
  return PyLong_FromUnsignedLongLong(allocation->lent_address());
} catch (const std::exception&) {
  raise_current_exception();
  return nullptr;
}

// py::cast would look the type up, and enter the object in a table by which C++ can find it again.
// Nothing here does, and those two steps cost as much as the allocation.
py::object new_allocation(std::shared_ptr<Memory> memory) {
  using Holder = std::unique_ptr<DeviceAllocation>;
  Holder holder = std::make_unique<DeviceAllocation>(std::move(memory));
  py::object self = own(device_allocation_type->tp_alloc(device_allocation_type, 0));
  auto& instance = *reinterpret_cast<py::detail::instance*>(self.ptr());
  instance.simple_layout = true;
  instance.owned = true;
  instance.simple_value_holder[0] = holder.get();
  new (&instance.simple_value_holder[1]) Holder(std::move(holder));
  instance.simple_holder_constructed = true;
  return self;
}

// Plain C API, because every operator calls it.
PyObject* ordered_alloc(PyObject*, PyObject* const* arguments, Py_ssize_t count) try {
  if (count != 2) throw py::type_error("ordered_alloc takes a size and a stream.");
  const StreamArgument stream(arguments[1]);
  auto memory = core::ArrayCache::allocate_for(as_size(arguments[0], "bytes"), stream.get());
  return new_allocation(std::move(memory)).release().ptr();
} catch (const std::exception&) {
  raise_current_exception();
  return nullptr;
}

py::memoryview device_buffer(py::object owner, py::handle size, py::handle offset) {
  const CUdeviceptr start = as_address(owner, "The pointer");
  const std::size_t length = as_unsigned(size, "size", INT64_MAX);
  const std::size_t skipped = as_unsigned(offset, "offset", INT64_MAX);
  const auto held = core::claim_range("as_buffer", "allocation", start, skipped + length);
  core::ArrayCache::expect_borrower(held);
  return py::memoryview(py::cast(DeviceBuffer{std::move(owner), start + skipped, length}));
}

void register_allocation_classes(py::module_& module) {
  py::class_<DeviceBuffer>(module, "DeviceBuffer", py::buffer_protocol())
      .def_buffer([](DeviceBuffer& self) {
        return bytes_at(reinterpret_cast<void*>(self.address), self.size);
      });
  module.def("device_buffer", &device_buffer);

  const auto address = [](const DeviceAllocation& self) { return self.address(); };
  const auto size = [](const DeviceAllocation& self) { return self.size(); };
  const auto release = [](DeviceAllocation& self) { self.free(); };
  auto allocation = public_class(py::class_<DeviceAllocation>(
      module, "DeviceAllocation", py::dynamic_attr(),
      "Device memory, freed with its last reference. ``int()`` gives its address.",
      py::custom_type_setup([](PyHeapTypeObject* type) {
        type->as_number.nb_int = type->as_number.nb_index = allocation_as_int;
      })));
  device_allocation_type = reinterpret_cast<PyTypeObject*>(allocation.ptr());
  allocation.def_property_readonly("size", size, "The size in bytes.")
      .def("free", release, "Free it now. Any later use raises `LogicError`.")
      .def("as_buffer", &device_buffer, py::arg("size"), py::arg("offset") = 0,
           "A memoryview of device addresses, for CUDA-aware libraries. Python must not read it.");

  public_class(py::class_<PooledDeviceAllocation, DeviceAllocation>(
                   module, "PooledDeviceAllocation", "Device memory that returns to its pool."))
      .def("__len__", size);

  public_class(py::class_<StreamOrderedAllocation, DeviceAllocation>(
                   module, "StreamOrderedAllocation",
                   "Device memory from `mem_alloc_async`, which is freed in its stream's order."))
      .def(
          "free_async",
          [](StreamOrderedAllocation& self, py::handle stream) {
            core::FreeingStream on = freeing_stream(stream);
            const auto freed_on_return = Memory::containing(self.address());
            self.free();
            self.release->on = std::move(on);
          },
          py::arg("stream") = py::none(),
          "Free it after the work now on `stream`, in place of the stream that allocated it.");

  public_class(py::class_<ManagedAllocation, DeviceAllocation>(
                   module, "ManagedAllocation", py::buffer_protocol(),
                   "The ``base`` of an array that both the host and kernels can use."))
      .def(py::init([](py::handle bytes, py::handle flags) {
        const core::Current context("cuMemAllocManaged");
        return std::make_unique<ManagedAllocation>(
            Memory::make(MemoryKind::managed,
                         allocate_managed(context, as_size(bytes, "bytes"), as_flags(flags))));
      }))
      .def_buffer(
          [](ManagedAllocation& self) { return bytes_at(self.host_pointer(), self.size()); })
      .def("get_device_pointer", address, "Its address, which is the same on host and device.")
      .def(
          "attach",
          [](const ManagedAllocation& self, py::handle flags, py::handle stream) {
            const core::Current context("cuStreamAttachMemAsync");
            driver::call(cu::streamAttachMemAsync, handle_of(StreamArgument(stream).get()),
                         self.address(), 0, as_flags(flags));
          },
          py::arg("mem_flags"), py::arg("stream") = py::none(),
          "Say which streams may use it, with `mem_attach_flags`.");

  public_class(
      py::class_<IpcMemory, DeviceAllocation>(
          module, "IPCMemoryHandle", "Another process's memory, from `mem_get_ipc_handle`."))
      .def(py::init([](py::handle handle, py::handle flags) {
             const auto shared = as_ipc_handle<CUipcMemHandle>(handle);
             const core::Current context("cuIpcOpenMemHandle");
             return std::make_unique<IpcMemory>(Memory::make(
                 MemoryKind::device, open_ipc_memory(context, shared, as_flags(flags))));
           }),
           py::arg("ipc_handle"),
           py::arg("flags") = static_cast<int>(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS))
      .def("close", release, "Stop using the memory.");
}

void register_allocators(py::module_& module) {
  module.def(
      "mem_alloc",
      [](py::handle bytes) {
        const std::size_t size = as_size(bytes, "bytes");
        const core::Current context("cuMemAlloc");
        return std::make_unique<DeviceAllocation>(
            Memory::make(MemoryKind::device, allocate_device(context, size)));
      },
      py::arg("bytes"), "Allocate device memory.");
  module.def(
      "mem_alloc_async", &mem_alloc_async, py::arg("bytes"), py::arg("stream") = py::none(),
      "Allocate device memory for the work that follows on `stream`, from the driver's pool.\n\n"
      "It is freed in that stream's order too, and the host waits for neither step.");
  module.def(
      "mem_alloc_pitch",
      [](py::handle width, py::handle height, py::handle access_size) {
        const core::Current context("cuMemAllocPitch");
        std::size_t pitch = 0;
        core::Block block = allocate_pitched(
            context, as_size(width, "width"), as_size(height, "height"),
            static_cast<unsigned>(as_unsigned(access_size, "access_size", 16)), pitch);
        return py::make_tuple(
            std::make_unique<DeviceAllocation>(Memory::make(MemoryKind::device, std::move(block))),
            pitch);
      },
      py::arg("width"), py::arg("height"), py::arg("access_size"),
      "Allocate `height` aligned rows of `width` bytes. Returns the allocation and its pitch.");
  module.def(
      "cached_alloc",
      [](py::handle bytes) {
        return new_allocation(core::ArrayCache::allocate(as_size(bytes, "bytes")));
      },
      py::arg("bytes"),
      "Allocate device memory from the context's cache: the default for GPU arrays.\n\nFreed "
      "memory is reused, safely across streams, and is given back when memory runs short.");
  static PyMethodDef plain_functions[] = {
      {"ordered_alloc", as_method(ordered_alloc), METH_FASTCALL,
       "ordered_alloc(bytes, stream, /)\n--\n\n`cached_alloc`, for memory whose first use is "
       "queued on `stream`."},
      {}};
  if (PyModule_AddFunctions(module.ptr(), plain_functions) < 0) throw py::error_already_set();
  module.def(
      "cached_bytes",
      [] { return core::ArrayCache::idle_bytes(*core::Current("cuMemGetInfo").shared()); },
      "How much idle memory `cached_alloc` holds in the current context.");
  module.def(
      "free_cached", [] { core::give_back_idle_memory(*core::Current("cuMemFree").shared()); },
      "Give the idle memory of `cached_alloc` and `mem_alloc_async` back to the driver.");
}

void register_memory_queries(py::module_& module) {
  module.def(
      "mem_get_info",
      [] {
        const core::Current context("cuMemGetInfo");
        // Programs size their work by this, and expect dropped arrays to count as free.
        core::give_back_idle_memory(*context.shared());
        std::pair<std::size_t, std::size_t> memory;
        driver::call(cu::memGetInfo, &memory.first, &memory.second);
        return memory;
      },
      "The device's free and total memory in bytes, after `free_cached`.");
  module.def(
      "mem_get_address_range",
      [](py::handle pointer) {
        const core::Current context("cuMemGetAddressRange");
        std::pair<CUdeviceptr, std::size_t> range;
        driver::call(cu::memGetAddressRange, &range.first, &range.second,
                     as_address(pointer, "devptr"));
        core::ArrayCache::expect_borrower(Memory::containing(range.first));
        return range;
      },
      py::arg("devptr"), "The start and size of the allocation that holds an address.");
  module.def(
      "mem_get_ipc_handle",
      [](py::handle pointer) {
        const core::Current context("cuIpcGetMemHandle");
        const CUdeviceptr address = as_address(pointer, "devptr");
        const auto handle = driver::query(cu::ipcGetMemHandle, address);
        if (const auto memory = Memory::containing(address)) {
          core::ArrayCache::expect_borrower(memory);
          memory->bypasses_cache = true;
        }
        return py::bytearray(handle.reserved, sizeof handle.reserved);
      },
      py::arg("devptr"), "Bytes that another process can give to `IPCMemoryHandle`.");
  module.def(
      "context_of_memory",
      [](CUdeviceptr address) {
        const auto memory = Memory::containing(address);
        return memory ? memory->context() : nullptr;
      },
      "The context in which cudrive allocated an address, or None.");
  module.def(
      "pointer_info",
      [](py::handle pointer) {
        CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
        int values[3] = {};
        void* results[] = {&values[0], &values[1], &values[2]};
        driver::call(cu::pointerGetAttributes, 3, wanted, results, as_address(pointer, "address"));
        return py::make_tuple(values[0], values[1], values[2] != 0);
      },
      py::arg("address"),
      "An address's `memory_type` (0 if CUDA does not know it), its device's number, and "
      "whether it is managed.");
}

}  // namespace

CUdeviceptr as_target(py::handle object, const char* name, const StreamArgument* consumer) {
  const CUdeviceptr address = as_address(object, name, consumer);
  if (is_bare_address(object)) return address;
  // A GPUArray is asked directly, since reading its interface counts as lending it.
  py::object read_only = py::getattr(object, "_read_only", py::none());
  if (!optional_attribute(object, names.gpudata)) {
    const py::object description = array_interface_of(object);
    if (description) read_only = description["data"][py::int_(1)];
  }
  if (py::bool_(read_only)) {
    throw py::value_error(concat(name, " is read-only, as the library that owns it says."));
  }
  return address;
}

void register_device_memory(py::module_& module) {
  register_allocation_classes(module);
  register_allocators(module);
  register_memory_queries(module);
}

}  // namespace cudrive::bindings
