#include "core/kernel.hpp"

#include "core/graph.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

constexpr const char* what = "The kernel";

std::string describe(const Dimensions& size) {
  return concat("(", size[0], ", ", size[1], ", ", size[2], ")");
}

std::uint64_t device_limit(CUdevice device, int attribute) {
  return static_cast<std::uint64_t>(
      driver::query(cu::deviceGetAttribute, static_cast<CUdevice_attribute>(attribute), device));
}

std::string exceeded_dimension(const char* name, const Dimensions& size, CUdevice device,
                               int limit_of_x) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    const std::uint64_t limit = device_limit(device, limit_of_x + static_cast<int>(axis));
    if (size[axis] >= 1 && size[axis] <= limit) continue;
    return concat(name, "=", describe(size), ", but ", name, "[", axis, "] must be from 1 to ",
                  limit, ".");
  }
  return {};
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Module> module, std::string name,
               std::optional<std::vector<Parameter>> declared)
    : module_(std::move(module)), name_(std::move(name)) {
  const Context::Use use(module_->context(), "The module");
  const Pushed pushed(module_->context());
  handle_ = driver::query(cu::moduleGetFunction, module_->handle(), name_.c_str());
  signature_ = Signature::of(handle_, std::move(declared));
}

CUfunction Kernel::handle() const {
  module_->context().check_alive(what);
  return handle_;
}

int Kernel::attribute(CUfunction_attribute attribute) const {
  const Context::Use use(module_->context(), what);
  const Pushed pushed(module_->context());
  return driver::query(cu::funcGetAttribute, attribute, handle_);
}

void Kernel::set_attribute(CUfunction_attribute attribute, int value) const {
  const Context::Use use(module_->context(), what);
  const Pushed pushed(module_->context());
  driver::call(cu::funcSetAttribute, handle_, attribute, value);
}

void Kernel::set_cache_config(CUfunc_cache config) const {
  const Context::Use use(module_->context(), what);
  const Pushed pushed(module_->context());
  driver::call(cu::funcSetCacheConfig, handle_, config);
}

int Kernel::max_active_blocks(int threads, std::size_t shared_bytes) const {
  const Context::Use use(module_->context(), what);
  const Pushed pushed(module_->context());
  return driver::query(cu::occupancyMaxActiveBlocksPerMultiprocessor, handle_, threads,
                       shared_bytes);
}

void Kernel::launch(const LaunchShape& shape, const Stream* stream, void* arguments,
                    std::size_t size) const {
  const Context::Use use(module_->context(), what);
  const CUstream queue = handle_of(stream);
  if (trace::enabled()) [[unlikely]] {
    trace::note(
        concat("launch ", name_, " grid=", describe(shape.grid), " block=", describe(shape.block)));
  }
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  // The driver checks the limits. Finding which one was exceeded costs nothing until it says so.
  const CUresult status =
      driver::attempt(cu::launchKernel, handle_, shape.grid[0], shape.grid[1], shape.grid[2],
                      shape.block[0], shape.block[1], shape.block[2], shape.shared_bytes, queue,
                      nullptr, size > 0 ? extra : nullptr);
  if (status != CUDA_SUCCESS) [[unlikely]] {
    throw Error("cuLaunchKernel", status, explain_failure(status, shape, stream));
  }
  if (Graph::any_capturing()) [[unlikely]] {
    Graph::keep(module_);
  } else if constexpr (trace::detailed) {
    const CUresult outcome = driver::attempt(cu::streamSynchronize, queue);
    if (outcome == CUDA_SUCCESS) return;
    throw Error("cuLaunchKernel", outcome)
        .add(concat("The trace build waited for this launch: the fault is in kernel '", name_,
                    "'."));
  }
}

std::string Kernel::explain_failure(CUresult status, const LaunchShape& shape,
                                    const Stream* stream) const {
  if (is_sticky(status)) return {};
  const std::string kernel = concat("Kernel '", name_, "'");
  std::string cause = explain_wrong_context(module_->context(), kernel);
  if (cause.empty() && stream) cause = explain_wrong_context(stream->context(), "The stream");
  if (!cause.empty()) return cause;
  if (status != CUDA_ERROR_INVALID_VALUE && status != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) return {};
  cause = exceeded_limit(shape);
  if (!cause.empty()) return concat(kernel, " was launched with ", cause);
  return kernel + " was refused. Check that the arguments match its parameters.";
}

std::string Kernel::exceeded_limit(const LaunchShape& shape) const {
  const CUdevice device = module_->context().device();
  for (const std::string& cause :
       {exceeded_dimension("block", shape.block, device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
        exceeded_dimension("grid", shape.grid, device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)}) {
    if (!cause.empty()) return cause;
  }
  const std::uint64_t threads = std::uint64_t{shape.block[0]} * shape.block[1] * shape.block[2];
  const std::string block =
      concat("block=", describe(shape.block), ", which is ", threads, " threads");
  const std::uint64_t most = device_limit(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (threads > most) return concat(block, "; the device's limit is ", most, ".");
  const int own_most = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (threads > static_cast<std::uint64_t>(own_most)) {
    return concat(block, "; this kernel's limit is ", own_most, ", set by its ",
                  attribute(CU_FUNC_ATTRIBUTE_NUM_REGS), " registers or its __launch_bounds__.");
  }
  const int most_shared = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (shape.shared_bytes > static_cast<unsigned>(most_shared)) {
    return concat("shared=", shape.shared_bytes, " bytes; this kernel's limit is ", most_shared,
                  ". set_attribute(function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, ...) raises "
                  "it, up to ",
                  device_limit(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                  " with the static shared memory.");
  }
  return {};
}

}  // namespace cudrive::core
