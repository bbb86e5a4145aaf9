#include "core/launches/module.hpp"

#include <stdexcept>

#include "core/memory/block.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

constexpr std::size_t log_size = 32768;

// The others take pointers, which a Python integer must not stand in for.
bool takes_a_number(int option) {
  switch (option) {
    case CU_JIT_MAX_REGISTERS:
    case CU_JIT_THREADS_PER_BLOCK:
    case CU_JIT_WALL_TIME:
    case CU_JIT_OPTIMIZATION_LEVEL:
    case CU_JIT_TARGET_FROM_CUCONTEXT:
    case CU_JIT_TARGET:
    case CU_JIT_FALLBACK_STRATEGY:
    case CU_JIT_GENERATE_DEBUG_INFO:
    case CU_JIT_LOG_VERBOSE:
    case CU_JIT_GENERATE_LINE_INFO:
    case CU_JIT_CACHE_MODE:
      return true;
    default:
      return false;
  }
}

}  // namespace

Jit::Jit(const Options& options, bool verbose)
    : info_log_(log_size, '\0'), error_log_(log_size, '\0') {
  add(CU_JIT_INFO_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(info_log_.data()));
  add(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, log_size);
  add(CU_JIT_ERROR_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(error_log_.data()));
  add(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, log_size);
  if (verbose) add(CU_JIT_LOG_VERBOSE, 1);
  for (const auto& [name, value] : options) {
    if (!takes_a_number(name)) {
      throw std::invalid_argument(concat("JIT option ", name,
                                         " cannot be set from Python. For the logs, pass a "
                                         "message_handler."));
    }
    add(static_cast<CUjit_option>(name), value);
  }
}

void Jit::add(CUjit_option name, std::uintptr_t value) {
  names_.push_back(name);
  values_.push_back(reinterpret_cast<void*>(value));
}

void Jit::check(const char* call, CUresult status) const {
  if (status == CUDA_SUCCESS) return;
  Error error(call, status);
  const std::string log = error_log();
  if (std::string_view(error.what()).find(log) == std::string_view::npos) error.add(log);
  throw error;
}

Module::Module(const std::string& image, Jit& jit) {
  const Current context("cuModuleLoadDataEx");
  jit.check("cuModuleLoadDataEx", driver::attempt(cu::moduleLoadDataEx, &handle_, image.c_str(),
                                                  jit.count(), jit.names(), jit.values()));
  context->runs_kernels = true;
  const auto release = [handle = handle_] { driver::clean_up(cu::moduleUnload, handle); };
  ownership_.emplace(context.shared(), Resource{"module", release});
}

CUmodule Module::handle() const {
  context().check_alive("The module");
  return handle_;
}

std::pair<CUdeviceptr, std::size_t> Module::global(const std::string& name) const {
  const Pushed pushed(context(), "The module");
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult status =
      driver::attempt(cu::moduleGetGlobal, &address, &size, handle_, name.c_str());
  if (status == CUDA_SUCCESS) return {address, size};
  throw Error("cuModuleGetGlobal", status,
              concat("The module has no __device__ or __constant__ variable named '", name, "'."));
}

std::string link(std::vector<LinkInput> inputs, Jit& jit) {
  const Current context("cuLinkCreate");
  CUlinkState state = nullptr;
  driver::call(cu::linkCreate, jit.count(), jit.names(), jit.values(), &state);
  const Ownership ownership(context.shared(),
                            {"linker", [state] { driver::clean_up(cu::linkDestroy, state); }});
  for (LinkInput& input : inputs) {
    const std::size_t size = input.data.size() + (input.type == CU_JIT_INPUT_PTX);
    jit.check("cuLinkAddData",
              driver::attempt(cu::linkAddData, state, input.type, input.data.data(), size,
                              input.name.c_str(), 0, nullptr, nullptr));
  }
  void* image = nullptr;
  std::size_t size = 0;
  jit.check("cuLinkComplete", driver::attempt(cu::linkComplete, state, &image, &size));
  return {static_cast<const char*>(image), size};
}

}  // namespace cudrive::core
