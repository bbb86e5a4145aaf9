// Loading and linking modules, and finding their kernels and variables.
#include "simulator/device/modules.hpp"
#include "simulator/api/entries.hpp"
#include "simulator/device/devices.hpp"
#include "simulator/device/images.hpp"

namespace cudrive::sim::driver {
namespace {

struct Link : Resource {
  static constexpr const char* kKind = "linker";
  explicit Link(JitOptions given) : options(given) {}

  JitOptions options;
  std::vector<std::string> inputs;
  std::string libraries;
  std::string image;
};

}  // namespace

void api::moduleLoadDataEx(CUmodule* handle, const void* image, unsigned option_count,
                           CUjit_option* option_names, void** option_values) {
  const auto loaded = std::make_shared<LoadedModule>();
  const JitOptions options(option_count, option_names, option_values);
  const auto inputs = ptx_in_image(&pointee(static_cast<const char*>(image)), options);
  try {
    loaded->code.emplace(link_ptx(inputs, card().architecture), loaded->context->memory);
  } catch (const PtxError& error) {
    options.fail(error.status, error.what());
  }
  publish(handle, loaded);
}

void api::moduleUnload(CUmodule handle) {
  for (const auto& [kernel, function] : resource<LoadedModule>(handle).functions) {
    destroy<Function>(function);
  }
  destroy<LoadedModule>(handle);
}

void api::moduleGetFunction(CUfunction* handle, CUmodule module_handle, const char* name) {
  LoadedModule& loaded = resource<LoadedModule>(module_handle);
  const Kernel* kernel = loaded.code->find_kernel(&pointee(name));
  if (!kernel) refuse(CUDA_ERROR_NOT_FOUND);
  CUfunction& known = loaded.functions[kernel];
  if (!known) {
    const auto function = std::make_shared<Function>(*loaded.context);
    function->code = &*loaded.code;
    function->kernel = kernel;
    function->required_cluster = kernel->required_cluster;
    function->max_dynamic_shared_bytes =
        kSharedPerBlock - static_cast<int>(kernel->static_shared_bytes);
    publish(&known, function);
  }
  pointee(handle) = known;
}

void api::moduleGetGlobal(CUdeviceptr* address, std::size_t* size, CUmodule handle,
                          const char* name) {
  current_context();
  const Global* global = resource<LoadedModule>(handle).code->find_global(&pointee(name));
  if (!global) refuse(CUDA_ERROR_NOT_FOUND);
  if (address) *address = global->address;
  if (size) *size = global->size;
}

void api::linkCreate(unsigned option_count, CUjit_option* option_names, void** option_values,
                     CUlinkState* handle) {
  publish(handle, std::make_shared<Link>(JitOptions(option_count, option_names, option_values)));
}

void api::linkAddData(CUlinkState handle, CUjitInputType type, void* data, std::size_t size,
                      const char* given_name, unsigned, CUjit_option*, void**) {
  Link& link = resource<Link>(handle);
  require(data && size > 0, "the input is empty");
  require(static_cast<unsigned>(type) < CU_JIT_NUM_INPUT_TYPES, "no such type of input");
  const std::string_view content(static_cast<const char*>(data), size);
  const std::string name = given_name ? given_name : "the input";

  // A library adds only what other inputs call, so this one matters only if the link then fails.
  if (type == CU_JIT_INPUT_LIBRARY && content.starts_with("!<arch>\n")) {
    link.libraries += concat("\nThe simulator cannot use the machine code in ", name, ".");
    return;
  }
  const std::string_view text = content.substr(0, content.find('\0'));
  check_is_ptx(text, name, link.options);
  if (type != CU_JIT_INPUT_PTX)
    link.options.fail(CUDA_ERROR_INVALID_IMAGE,
                      name + " is PTX, but was added as another type of input");
  try {
    check_ptx(text, card().architecture);
  } catch (const PtxError& error) {
    link.options.fail(error.status, concat(name, ": ", error.what()));
  }
  link.inputs.emplace_back(text);
}

void api::linkComplete(CUlinkState handle, void** image, std::size_t* size) {
  Link& link = resource<Link>(handle);
  if (link.inputs.empty()) link.inputs.emplace_back(".version 7.0 .target sm_75 .address_size 64");
  try {
    link_ptx(link.inputs, card().architecture);
  } catch (const PtxError& error) {
    link.options.fail(CUDA_ERROR_INVALID_SOURCE, error.what() + link.libraries);
  }
  link.image = linked_image(link.inputs);
  pointee(image) = link.image.data();
  if (size) *size = link.image.size() + 1;
}

void api::linkDestroy(CUlinkState handle) { destroy<Link>(handle); }

}  // namespace cudrive::sim::driver
