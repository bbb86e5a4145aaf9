// Kernels: their attributes, occupancy and launches.
#include <algorithm>
#include <cstring>

#include "simulator/api/devices.hpp"
#include "simulator/api/occupancy.hpp"
#include "simulator/api/streams.hpp"
#include "simulator/host/interrupt.hpp"
#include "simulator/host/process.hpp"

namespace cudrive::sim::driver {
namespace {

int max_threads(const Kernel& kernel) {
  const bool bounded = kernel.max_threads > 0 && kernel.max_threads < kMaxThreadsPerBlock;
  return bounded ? static_cast<int>(kernel.max_threads) : kMaxThreadsPerBlock;
}

int attribute_of(const Function& function, CUfunction_attribute name) {
  const Kernel& kernel = *function.kernel;
  switch (name) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return std::min(max_threads(kernel), threads_that_fit(function));
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return static_cast<int>(kernel.static_shared_bytes);
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
      return static_cast<int>(kernel.constant_bytes);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return static_cast<int>(kernel.local_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return function.registers;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return kernel.target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return card().architecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return function.max_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return function.shared_carveout;
    default:
      require(static_cast<unsigned>(name) < CU_FUNC_ATTRIBUTE_MAX,
              "there is no function attribute ", static_cast<int>(name));
      return 0;
  }
}

std::string shape_text(const auto& shape) {
  return message("(", shape[0], ", ", shape[1], ", ", shape[2], ")");
}

void check_shape(const Dim3& shape, const int (&largest)[3], const char* what) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (shape[axis] == 0 || shape[axis] > static_cast<unsigned>(largest[axis])) {
      refuse(CUDA_ERROR_INVALID_VALUE, "the ", what, " ", shape_text(shape),
             " is not between (1, 1, 1) and ", shape_text(largest));
    }
  }
}

void check_limits(const Function& function, const Launch& launch) {
  const Kernel& kernel = *function.kernel;
  check_shape(launch.grid, kMaxGrid, "grid");
  check_shape(launch.block, kMaxBlock, "block");
  const auto threads = static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
  require(threads <= max_threads(kernel), "a block of ", threads, " threads is more than the ",
          max_threads(kernel), " that ", kernel.name, " allows");
  if (threads > threads_that_fit(function)) {
    refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, kernel.name, " uses ", function.registers,
           " registers a thread on ", card().name, ", so a block can have ",
           threads_that_fit(function), " threads, not ", threads);
  }
  if (kernel.required_block != Dim3{} && kernel.required_block != launch.block) {
    refuse(CUDA_ERROR_INVALID_VALUE, kernel.name, " requires the block ",
           shape_text(kernel.required_block));
  }
  require(launch.dynamic_shared_bytes <= static_cast<unsigned>(function.max_dynamic_shared_bytes),
          launch.dynamic_shared_bytes, " bytes of dynamic shared memory are more than the ",
          function.max_dynamic_shared_bytes, " that ", kernel.name, " allows");
}

std::vector<std::byte> gather_arguments(const Kernel& kernel, void** pointers, void** extra) {
  require(!pointers || !extra, "the arguments are given in two ways");
  std::vector<std::byte> arguments(kernel.parameter_bytes);
  if (pointers) {
    for (const Parameter& parameter : kernel.parameters) {
      std::memcpy(arguments.data() + parameter.offset, *pointers++, parameter.size);
    }
    return arguments;
  }

  const std::byte* buffer = nullptr;
  std::size_t size = 0;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, "no such launch option");
      size = pointee(static_cast<const std::size_t*>(extra[1]));
    }
  }
  if (!buffer) size = 0;
  if (size != arguments.size()) {
    refuse(size > arguments.size() ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES : CUDA_ERROR_INVALID_VALUE,
           kernel.name, " takes ", arguments.size(), " bytes of arguments, but was given ", size);
  }
  std::copy_n(buffer, size, arguments.begin());
  return arguments;
}

// As on a GPU, a fault is not the launch's own error, but that of every later call.
void run(const Function& function, Launch launch, std::span<const std::byte> arguments) {
  const InterruptWatch watch;
  launch.interrupt = watch.flag();
  launch.parameters = arguments;
  launch.heap = &function.context->heap;
  launch.heap->limit = function.context->limits.at(CU_LIMIT_MALLOC_HEAP_SIZE);
  Outcome outcome = function.code->launch(*function.kernel, launch);
  write_stdout(outcome.output);
  write_stderr(outcome.assertions);
  if (outcome.status != CUDA_SUCCESS) {
    function.context->poison(outcome.status, std::move(outcome.report));
  }
}

}  // namespace

void api::funcGetParamInfo(CUfunction handle, std::size_t index, std::size_t* offset,
                           std::size_t* size) {
  const auto& parameters = resource<Function>(handle).kernel->parameters;
  // Callers count the parameters by asking until this fails, so it is not worth logging.
  if (index >= parameters.size()) refuse(CUDA_ERROR_INVALID_VALUE);
  pointee(offset) = parameters[index].offset;
  if (size) *size = parameters[index].size;
}

void api::funcGetAttribute(int* value, CUfunction_attribute name, CUfunction handle) {
  pointee(value) = attribute_of(resource<Function>(handle), name);
}

void api::funcSetAttribute(CUfunction handle, CUfunction_attribute name, int value) {
  Function& function = resource<Function>(handle);
  if (name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    const int most =
        card().most_shared_per_block() - static_cast<int>(function.kernel->static_shared_bytes);
    require(value >= 0 && value <= most, function.kernel->name, " can have from 0 to ", most,
            " bytes of dynamic shared memory");
    function.max_dynamic_shared_bytes = value;
  } else {
    require(name == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, "function attribute ",
            static_cast<int>(name), " cannot be set");
    require(value >= -1 && value <= 100, "the carve-out is a percentage, or -1");
    function.shared_carveout = value;
  }
}

void api::funcSetCacheConfig(CUfunction handle, CUfunc_cache config) {
  resource<Function>(handle);
  require(static_cast<unsigned>(config) <= CU_FUNC_CACHE_PREFER_EQUAL, "no such cache setting");
}

void api::launchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                       CUstream stream_handle, void** pointers, void** extra) {
  Stream& stream = stream_of(stream_handle);
  const Function& function = resource<Function>(handle);
  if (function.context != stream.context) {
    refuse(CUDA_ERROR_INVALID_HANDLE, function.kernel->name,
           " was loaded in another context than the one it is launched in");
  }
  Launch launch;
  launch.grid = {grid_x, grid_y, grid_z};
  launch.block = {block_x, block_y, block_z};
  launch.dynamic_shared_bytes = shared_bytes;
  check_limits(function, launch);
  submit(stream, [handle, launch, arguments = gather_arguments(*function.kernel, pointers, extra)] {
    run(resource<Function>(handle), launch, arguments);
  });
}

}  // namespace cudrive::sim::driver
