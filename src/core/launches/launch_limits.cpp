#include "core/launches/launch_limits.hpp"

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

constexpr std::uint64_t portable_cluster_size = 8;

std::uint64_t device_limit(CUdevice device, int attribute) {
  return static_cast<std::uint64_t>(
      driver::query(cu::deviceGetAttribute, static_cast<CUdevice_attribute>(attribute), device));
}

std::string exceeded_dimension(const char* name, const Dimensions& size, CUdevice device,
                               int limit_of_x) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    const std::uint64_t limit = device_limit(device, limit_of_x + static_cast<int>(axis));
    if (size[axis] >= 1 && size[axis] <= limit) continue;
    return concat(name, "=", shape_text(size), ", but ", name, "[", axis, "] must be from 1 to ",
                  limit, ".");
  }
  return {};
}

std::string exceeded_block_limit(const Kernel& kernel, const LaunchShape& shape) {
  const CUdevice device = kernel.context().device();
  for (const std::string& cause :
       {exceeded_dimension("block", shape.block, device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
        exceeded_dimension("grid", shape.grid, device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)}) {
    if (!cause.empty()) return cause;
  }
  const std::uint64_t threads = volume(shape.block);
  const std::string block =
      concat("block=", shape_text(shape.block), ", which is ", threads, " threads");
  const std::uint64_t most = device_limit(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (threads > most) return concat(block, "; the device's limit is ", most, ".");
  const int own_most = kernel.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (threads > static_cast<std::uint64_t>(own_most)) {
    return concat(block, "; this kernel's limit is ", own_most, ", set by its ",
                  kernel.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
                  " registers or its __launch_bounds__.");
  }
  const int most_shared = kernel.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (shape.shared_bytes > static_cast<unsigned>(most_shared)) {
    return concat("shared=", shape.shared_bytes, " bytes; this kernel's limit is ", most_shared,
                  ". set_attribute(function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, ...) raises "
                  "it, up to ",
                  device_limit(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                  " with the static shared memory.");
  }
  return {};
}

std::string exceeded_cluster_limit(const Kernel& kernel, const LaunchShape& shape) {
  if (!device_limit(kernel.context().device(), CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)) {
    if (!shape.cluster) return {};
    return concat("cluster=", shape_text(*shape.cluster),
                  ", but clusters need compute capability 9.0 or later.");
  }
  const std::optional<Dimensions> required = required_cluster(kernel);
  if (!shape.cluster && !required) {
    return kernel.attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)
               ? "no cluster=, which it needs."
               : "";
  }
  const Dimensions size = shape.cluster ? *shape.cluster : *required;
  const std::string cluster =
      concat(shape.cluster ? "cluster=" : "its __cluster_dims__", shape_text(size));
  if (required && size != *required) {
    return concat(cluster, ", but it is declared with __cluster_dims__", shape_text(*required),
                  ".");
  }
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (shape.grid[axis] % size[axis] == 0) continue;
    return concat("grid=", shape_text(shape.grid), " and ", cluster, ", but grid[", axis,
                  "] must be a multiple of ", size[axis],
                  ": the grid counts blocks, not clusters.");
  }
  const std::string blocks = concat(cluster, ", which is ", volume(size), " blocks; ");
  if (volume(size) > portable_cluster_size &&
      !kernel.attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)) {
    return concat(blocks, "the limit is ", portable_cluster_size,
                  ". set_attribute(function_attribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) raises "
                  "it on some devices.");
  }
  const int most =
      kernel.max_cluster_size({.block = shape.block, .shared_bytes = shape.shared_bytes});
  if (volume(size) <= static_cast<std::uint64_t>(most)) return {};
  return concat(blocks, "with such blocks the limit is ", most, ", as max_cluster_size() says.");
}

std::string exceeded_cooperative_limit(const Kernel& kernel, const LaunchShape& shape) {
  if (!shape.cooperative) return {};
  if (!device_limit(kernel.context().device(), CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)) {
    return "cooperative=True, which this device does not support.";
  }
  const std::uint64_t most =
      shape.cluster
          ? static_cast<std::uint64_t>(kernel.max_active_clusters(shape)) * volume(*shape.cluster)
          : static_cast<std::uint64_t>(kernel.max_cooperative_blocks(shape));
  if (volume(shape.grid) <= most) return {};
  return concat("cooperative=True and grid=", shape_text(shape.grid), ", which is ",
                volume(shape.grid), " blocks. They must all run at once, and only ", most,
                " fit, as ", shape.cluster ? "max_active_clusters()" : "max_cooperative_blocks()",
                " says.");
}

}  // namespace

std::optional<Dimensions> required_cluster(const Kernel& kernel) {
  const auto along = [&kernel](CUfunction_attribute name) {
    return static_cast<unsigned>(kernel.attribute(name));
  };
  const Dimensions size{along(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                        along(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                        along(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  return volume(size) > 0 ? std::optional(size) : std::nullopt;
}

std::string explain_refusal(const Kernel& kernel, const LaunchShape& shape, CUresult status,
                            const Stream* stream) {
  if (is_sticky(status)) return {};
  const std::string subject = concat("Kernel '", kernel.name(), "'");
  std::string cause = explain_wrong_context(kernel.context(), subject);
  if (cause.empty() && stream) cause = explain_wrong_context(stream->context(), "The stream");
  if (!cause.empty()) return cause;
  const bool about_arguments =
      status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  if (!about_arguments && status != CUDA_ERROR_INVALID_CLUSTER_SIZE &&
      status != CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE && status != CUDA_ERROR_NOT_SUPPORTED) {
    return {};
  }
  for (const auto exceeded :
       {exceeded_block_limit, exceeded_cluster_limit, exceeded_cooperative_limit}) {
    cause = exceeded(kernel, shape);
    if (!cause.empty()) return concat(subject, " was launched with ", cause);
  }
  return about_arguments ? subject + " was refused. Check that the arguments match its parameters."
                         : "";
}

}  // namespace cudrive::core
