#include "simulator/api/contexts.hpp"

#include <mutex>
#include <utility>

#include "simulator/api/devices.hpp"
#include "simulator/api/log.hpp"
#include "simulator/api/streams.hpp"
#include "simulator/checks/findings.hpp"
#include "simulator/memory/allocations.hpp"

namespace cudrive::sim::driver {
namespace {

constexpr unsigned kApiVersion = 3020;

// A primary context keeps its handle when it is released and retained again, but not its id.
struct Primary {
  CUcontext handle = reinterpret_cast<CUcontext>(new_handle());
  int references = 0;
};

struct Contexts {
  std::mutex mutex;  // Quick calls read these maps without the driver's lock.
  std::map<CUcontext, std::shared_ptr<Context>> live;
  std::map<CUdevice, Primary> primaries;
  std::uint64_t last_id = 0;
};

Contexts& contexts() {
  static auto* const all = new Contexts;
  return *all;
}

// A list of plain pointers, so that nothing has to run when a thread ends.
struct StackEntry {
  CUcontext handle;
  StackEntry* below;
};
thread_local StackEntry* stack_top = nullptr;

void pop_context() { delete std::exchange(stack_top, stack_top->below); }

std::shared_ptr<Context> find_context(CUcontext handle) {
  const std::scoped_lock lock(contexts().mutex);
  const auto found = contexts().live.find(handle);
  return found == contexts().live.end() ? nullptr : found->second;
}

std::shared_ptr<Context> top_context() {
  if (!stack_top) refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current in this thread");
  auto context = find_context(stack_top->handle);
  if (!context) {
    refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "this thread's current context has been destroyed");
  }
  return context;
}

Primary& primary_of(CUdevice device) {
  check_device(device);
  const std::scoped_lock lock(contexts().mutex);
  return contexts().primaries[device];
}

bool is_primary(CUcontext handle) {
  const std::scoped_lock lock(contexts().mutex);
  for (const auto& [device, primary] : contexts().primaries) {
    if (primary.handle == handle) return true;
  }
  return false;
}

void create_context(CUcontext handle, CUdevice device) {
  const std::scoped_lock lock(contexts().mutex);
  contexts().live[handle] = std::make_shared<Context>(handle, ++contexts().last_id, device);
}

void destroy_context(CUcontext handle) {
  const auto context = context_of(handle);
  checks::note_wait(context->all_work);
  std::erase_if(resources(), [&](const auto& entry) { return entry.second->context == context; });
  Allocations::all().remove_context(context->id);
  const std::scoped_lock lock(contexts().mutex);
  contexts().live.erase(handle);
}

void check_context_flags(unsigned flags) {
  require_flags(flags, CU_CTX_FLAGS_MASK);
  const unsigned scheduling = flags & CU_CTX_SCHED_MASK;
  require((scheduling & (scheduling - 1)) == 0, "the flags name two ways of scheduling");
}

std::size_t& limit_of(CUlimit name) {
  auto& limits = current_context().limits;
  const auto found = limits.find(name);
  require(found != limits.end(), "there is no limit ", static_cast<int>(name));
  return found->second;
}

}  // namespace

void Context::check_health() const {
  if (fault != CUDA_SUCCESS) refuse(fault, fault_report);
}

void Context::poison(CUresult status, std::string report) {
  if (fault != CUDA_SUCCESS) return;
  // No wait will succeed now, and a finding is often the fault's cause.
  for (const std::string& finding : checks::take_findings()) report += "\nBefore that, " + finding;
  write_stderr_if_no_log(report);
  fault_report = std::move(report);
  fault = status;
}

Context& current_context() {
  Context& context = *top_context();  // The driver's lock keeps it alive.
  context.check_health();
  return context;
}

std::shared_ptr<Context> context_of(CUcontext handle) {
  if (!handle) return top_context();
  auto context = find_context(handle);
  if (!context) {
    refuse(is_primary(handle) ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_CONTEXT,
           "there is no context ", Hex{number_of(handle)}, ": it may have been destroyed");
  }
  return context;
}

CUcontext handle_of_context(std::uint64_t id) {
  const std::scoped_lock lock(contexts().mutex);
  for (const auto& [handle, context] : contexts().live) {
    if (context->id == id) return handle;
  }
  return nullptr;
}

void clear_faults() {
  const std::scoped_lock lock(contexts().mutex);
  for (const auto& entry : contexts().live) entry.second->fault = CUDA_SUCCESS;
}

std::uintptr_t new_handle() {
  // Wider than 32 bits, as real handles are, so that code which truncates one fails here too.
  static constinit std::atomic<std::uintptr_t> last{std::uintptr_t{0x5100} << 32};
  return last += 16;
}

std::map<std::uintptr_t, std::shared_ptr<Resource>>& resources() {
  static auto* const live = new std::map<std::uintptr_t, std::shared_ptr<Resource>>;
  return *live;
}

void api::devicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  Primary& primary = primary_of(device);
  pointee(handle) = primary.handle;
  if (primary.references++ == 0) create_context(primary.handle, device);
}

void api::devicePrimaryCtxRelease(CUdevice device) {
  Primary& primary = primary_of(device);
  if (primary.references == 0) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
  }
  if (--primary.references == 0) destroy_context(primary.handle);
}

void api::ctxCreate(CUcontext* handle, unsigned flags, CUdevice device) {
  check_device(device);
  check_context_flags(flags);
  pointee(handle) = reinterpret_cast<CUcontext>(new_handle());
  create_context(*handle, device);
  stack_top = new StackEntry{*handle, stack_top};
}

void api::ctxDestroy(CUcontext handle) {
  require(handle != nullptr, "the context is null");
  if (is_primary(handle)) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
  }
  destroy_context(handle);
  if (stack_top && stack_top->handle == handle) pop_context();
}

void api::ctxPushCurrent(CUcontext handle) {
  require(handle != nullptr, "the context is null");
  if (!is_primary(handle)) context_of(handle);
  stack_top = new StackEntry{handle, stack_top};
}

void api::ctxPopCurrent(CUcontext* handle) {
  if (!stack_top) refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current in this thread");
  if (handle) *handle = stack_top->handle;
  pop_context();
}

void api::ctxGetCurrent(CUcontext* handle) {
  pointee(handle) = stack_top ? stack_top->handle : nullptr;
}

void api::ctxGetDevice(CUdevice* device) { pointee(device) = top_context()->device; }

void api::ctxGetId(CUcontext handle, unsigned long long* id) {
  const auto context = context_of(handle);
  context->check_health();
  pointee(id) = context->id;
}

void api::ctxGetApiVersion(CUcontext handle, unsigned* version) {
  context_of(handle);
  pointee(version) = kApiVersion;
}

void api::ctxSynchronize() {
  const Context& context = current_context();
  check_may_synchronize(context);
  checks::note_wait(context.all_work);
}

void api::ctxGetLimit(std::size_t* value, CUlimit name) { pointee(value) = limit_of(name); }

void api::ctxSetLimit(CUlimit name, std::size_t value) {
  std::size_t& limit = limit_of(name);
  require(name != CU_LIMIT_STACK_SIZE || value <= 512 << 10, "a thread's stack is at most 512 KiB");
  require(value < SIZE_MAX / 2, "the limit is more than any memory");
  const std::size_t unit = name == CU_LIMIT_STACK_SIZE         ? 16
                           : name == CU_LIMIT_PRINTF_FIFO_SIZE ? 256
                           : name == CU_LIMIT_MALLOC_HEAP_SIZE ? 65536
                                                               : 1;
  limit = (value + unit - 1) / unit * unit;
}

void api::ctxGetCacheConfig(CUfunc_cache* config) {
  pointee(config) = current_context().cache_config;
}

void api::ctxSetCacheConfig(CUfunc_cache config) {
  Context& context = current_context();
  require(static_cast<unsigned>(config) <= CU_FUNC_CACHE_PREFER_EQUAL, "no such cache setting");
  context.cache_config = config;
}

// Since compute capability 5.0, banks are four bytes wide whatever is asked for.
void api::ctxGetSharedMemConfig(CUsharedconfig* config) {
  current_context();
  pointee(config) = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
}

void api::ctxSetSharedMemConfig(CUsharedconfig config) {
  current_context();
  require(static_cast<unsigned>(config) <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE,
          "no such bank size");
}

void api::ctxEnablePeerAccess(CUcontext handle, unsigned flags) {
  Context& context = current_context();
  require_flags(flags, 0);
  const auto peer = context_of(handle);
  if (peer->device == context.device) {
    refuse(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "both contexts are on device ", context.device);
  }
  if (!context.memory.set_peer(peer->id, true)) refuse(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
}

void api::ctxDisablePeerAccess(CUcontext handle) {
  if (!current_context().memory.set_peer(context_of(handle)->id, false)) {
    refuse(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  }
}

// With no profiler attached, the real calls also only check the context.
void api::profilerStart() { current_context(); }
void api::profilerStop() { current_context(); }

}  // namespace cudrive::sim::driver
