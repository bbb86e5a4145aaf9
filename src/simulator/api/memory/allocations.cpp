// Allocating, registering and freeing memory, and asking about addresses.
#include <cstring>

#include "simulator/api/entries.hpp"
#include "simulator/device/devices.hpp"
#include "simulator/device/memory.hpp"
#include "simulator/device/settings.hpp"
#include "simulator/device/streams.hpp"
#include "simulator/memory/allocations.hpp"

namespace cudrive::sim::driver {
namespace {

Allocation& allocate(AllocationRecord record) {
  const Context& context = current_context();
  check_unsafe_during_capture();
  record.context_id = context.id;
  record.device = context.device;
  Allocation* allocation = Allocations::all().add(record);
  if (allocation) return *allocation;
  const std::uint64_t available = Allocations::all().free_bytes(context.device);
  if (record.on_host() || record.size <= available) {
    refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot provide ", record.size, " bytes");
  }
  refuse(CUDA_ERROR_OUT_OF_MEMORY, record.size, " bytes do not fit: ", available, " of ",
         settings().memory_bytes, " are free (CUDRIVE_SIM_MEMORY sets the size, in MiB)");
}

Allocation& allocation_at(std::uint64_t address, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  Allocation* allocation = Allocations::all().find(address);
  if (!allocation) {
    refuse(status, "address ", Hex{address}, " ", Allocations::all().explain(address, 1));
  }
  return *allocation;
}

void release(const Allocation& allocation, std::uint64_t address, bool is_right_kind) {
  checks::settle_pinned(allocation);  // The caller may unmap it even if this call fails.
  require(is_right_kind && !allocation.lender, "this is not the call that frees ",
          allocation.describe());
  require(address == allocation.base, "address ", Hex{address}, " is not the start of ",
          allocation.describe());
  const auto owner = context_of(handle_of_context(allocation.context_id));
  owner->check_health();
  check_unsafe_during_capture();
  checks::note_wait(owner->all_work);
  Allocations::all().remove(address);
}

template <class T>
void store(void* destination, T value) {
  std::memcpy(destination, &value, sizeof value);
}

// An address that the driver does not know is no error: its attributes are null.
void get_pointer_attribute(CUpointer_attribute name, void* result, CUdeviceptr address) {
  const Allocation* known = Allocations::all().find(address);
  const AllocationRecord unknown{.label = {}, .device = CU_DEVICE_INVALID};
  const AllocationRecord& record = known ? *known : unknown;
  const unsigned type = record.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  switch (name) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return store(result, handle_of_context(record.context_id));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store<unsigned>(result, known ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return store<CUdeviceptr>(result, known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return store<std::uintptr_t>(result, record.host_visible() ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store<unsigned>(result, record.kind == MemoryKind::managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return store<int>(result, record.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return store<CUdeviceptr>(result, record.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return store<std::size_t>(result, record.size);
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the simulator lacks pointer attribute ",
             static_cast<int>(name));
  }
}

}  // namespace

void api::memGetInfo(std::size_t* available, std::size_t* total) {
  const int device = current_context().device;
  if (available) *available = Allocations::all().free_bytes(device);
  if (total) *total = settings().memory_bytes;
}

void api::memAlloc(CUdeviceptr* address, std::size_t size) {
  current_context();
  require(address && size > 0, "the size is 0");
  *address = allocate({.size = size, .label = "allocation"}).base;
}

void api::memAllocPitch(CUdeviceptr* address, std::size_t* pitch, std::size_t width,
                        std::size_t height, unsigned access_size) {
  current_context();
  require(access_size == 4 || access_size == 8 || access_size == 16, "the access size is ",
          access_size, ", not 4, 8 or 16");
  pointee(pitch) =
      checked_size(width, 1, kTextureAlignment - 1) / kTextureAlignment * kTextureAlignment;
  memAlloc(address, checked_size(height, *pitch));
}

void api::memAllocManaged(CUdeviceptr* address, std::size_t size, unsigned flags) {
  current_context();
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, "the flags are ", flags,
          ", not GLOBAL or HOST");
  require(address && size > 0, "the size is 0");
  *address =
      allocate({.kind = MemoryKind::managed, .size = size, .label = "managed allocation"}).base;
}

void api::memFree(CUdeviceptr address) {
  if (address == 0) return;
  const Allocation& allocation = allocation_at(address);
  release(allocation, address,
          allocation.kind == MemoryKind::device || allocation.kind == MemoryKind::managed);
}

void api::memGetAddressRange(CUdeviceptr* base, std::size_t* size, CUdeviceptr address) {
  current_context();
  const Allocation& allocation = allocation_at(address, CUDA_ERROR_NOT_FOUND);
  if (base) *base = allocation.base;
  if (size) *size = allocation.size;
}

void api::memHostAlloc(void** pointer, std::size_t size, unsigned flags) {
  current_context();
  require_flags(
      flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED);
  pointee(pointer) = nullptr;
  if (size == 0) return;
  // With unified addressing all pinned memory is mapped, and the driver forgets PORTABLE.
  *pointer =
      allocate({.kind = MemoryKind::pinned,
                .size = size,
                .label = "pinned allocation",
                .flags = (flags & CU_MEMHOSTALLOC_WRITECOMBINED) | CU_MEMHOSTALLOC_DEVICEMAP})
          .region()
          .host;
}

void api::memFreeHost(void* pointer) {
  if (!pointer) return;
  const Allocation& allocation = allocation_at(number_of(pointer));
  release(allocation, number_of(pointer), allocation.kind == MemoryKind::pinned);
}

void api::memHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  current_context();
  require_flags(flags, 0);
  require(allocation_at(number_of(pointer)).on_host(), "the address is not of pinned memory");
  pointee(address) = number_of(pointer);
}

void api::memHostGetFlags(unsigned* flags, void* pointer) {
  current_context();
  const Allocation& allocation = allocation_at(number_of(pointer));
  require(allocation.on_host(), "the address is not of pinned memory");
  pointee(flags) = allocation.flags;
}

void api::memHostRegister(void* pointer, std::size_t size, unsigned flags) {
  current_context();
  require_flags(flags, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                           CU_MEMHOSTREGISTER_READ_ONLY);
  const std::uint64_t address = number_of(pointer);
  require(address != 0 && address < kDeviceStart && size > 0 && size < kDeviceStart,
          "the range is empty, or is not host memory");
  const Allocation* holder = Allocations::all().find(address);
  require(!holder || holder->kind == MemoryKind::registered, "the driver allocated this memory");
  if (Allocations::all().overlaps(address, size)) {
    refuse(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the range overlaps page-locked memory");
  }
  allocate({.kind = MemoryKind::registered,
            .size = size,
            .label = "registered host memory",
            .flags = flags | CU_MEMHOSTREGISTER_DEVICEMAP,
            .read_only = (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0,
            .base = address});
}

void api::memHostUnregister(void* pointer) {
  const Allocation& allocation =
      allocation_at(number_of(pointer), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  release(allocation, number_of(pointer), allocation.kind == MemoryKind::registered);
}

void api::pointerGetAttributes(unsigned count, CUpointer_attribute* names, void** results,
                               CUdeviceptr address) {
  require(count > 0 && names && results, "no attribute is asked for");
  for (unsigned i = 0; i < count; ++i) get_pointer_attribute(names[i], results[i], address);
}

void api::streamAttachMemAsync(CUstream handle, CUdeviceptr address, std::size_t size,
                               unsigned flags) {
  const Stream& stream = stream_of(handle);
  check_not_capturing(stream, "managed memory was attached to a capturing stream");
  const Allocation& allocation = allocation_at(address);
  require(allocation.kind == MemoryKind::managed && address == allocation.base &&
              (size == 0 || size == allocation.size),
          "only the whole of a managed allocation can be attached");
  require(
      flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE,
      "the flags are ", flags, ", not GLOBAL, HOST or SINGLE");
  require(flags != CU_MEM_ATTACH_SINGLE || !stream.is_legacy,
          "SINGLE needs a stream other than the default one");
}

}  // namespace cudrive::sim::driver
