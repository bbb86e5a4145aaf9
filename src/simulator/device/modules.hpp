// Loaded modules and their kernels.
#pragma once

#include <optional>

#include "simulator/device/contexts.hpp"
#include "simulator/engine/engine.hpp"

namespace cudrive::sim::driver {

struct LoadedModule : Resource {
  static constexpr const char* kKind = "module";

  std::optional<Module> code;
  std::map<const Kernel*, CUfunction> functions;
};

// Unloading a module removes its functions, so they can point into it.
struct Function : Resource {
  static constexpr const char* kKind = "function";
  using Resource::Resource;

  const Module* code = nullptr;
  const Kernel* kernel = nullptr;
  int registers = 32;  // Unless cudrive knows the real count. This one never limits a launch.
  int max_dynamic_shared_bytes = 0;
  int shared_carveout = -1;
  Dim3 required_cluster{};  // From the source, or else from cuFuncSetAttribute.
  bool allows_large_clusters = false;
};

}  // namespace cudrive::sim::driver
