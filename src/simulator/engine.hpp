// The PTX engine, as the driver API sees it: link text into a program, load it, launch a kernel.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cudrive::sim {

class AddressSpace;

namespace engine {
struct Program;  // Decoded code. Immutable, and shared by the modules loaded from it.
struct Routine;
}  // namespace engine

using engine::Program;

// Why PTX was refused. The text is meant for the JIT error log.
struct PtxError : std::runtime_error {
  PtxError(CUresult code, const std::string& text) : std::runtime_error(text), status(code) {}
  CUresult status;
};

// Checks one input alone, leaving its external symbols open. `architecture` is the card's, such as
// 75. Throws PtxError.
void check_ptx(std::string_view text, int architecture);

// Parses, links and decodes the inputs. Throws PtxError.
std::shared_ptr<const Program> link_ptx(std::span<const std::string> inputs, int architecture);

using Dim3 = std::array<std::uint32_t, 3>;

constexpr std::uint64_t volume(const Dim3& shape) {
  return std::uint64_t{shape[0]} * shape[1] * shape[2];
}

struct Parameter {
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;  // Without tail padding.
  std::size_t static_shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::size_t constant_bytes = 0;
  std::uint32_t max_threads = 0;  // From __launch_bounds__; 0 if there is none.
  Dim3 required_block{};          // From .reqntid; zeros if there is none.
  Dim3 required_cluster{};        // From __cluster_dims__; zeros if there is none.
  bool needs_cluster = false;
  std::uint32_t largest_cluster = 0;  // From __launch_bounds__; 0 if there is none.
  int target = 0;                     // 75 for sm_75.
  const engine::Routine* routine = nullptr;
};

struct Global {
  std::string name;
  std::uint64_t address = 0;
  std::size_t size = 0;
};

// What kernels hold from malloc. Each context has one.
struct DeviceHeap {
  std::size_t limit = std::size_t{8} << 20;
  std::size_t used = 0;
  std::map<std::uint64_t, std::size_t> sizes;  // By address.
};

// The caller has checked the shape, the shared size and the size of `parameters`.
struct Launch {
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  Dim3 cluster{1, 1, 1};
  bool has_clusters = false;  // Whether that shape was asked for.
  bool cooperative = false;   // All blocks run at once, and may wait for each other.
  std::size_t dynamic_shared_bytes = 0;
  std::span<const std::byte> parameters;
  DeviceHeap* heap = nullptr;  // Without one, malloc returns null.
  const std::atomic<bool>* interrupt = nullptr;
};

struct Outcome {
  CUresult status = CUDA_SUCCESS;  // Otherwise the sticky error that a GPU gives.
  bool interrupted = false;        // The status is then CUDA_ERROR_LAUNCH_FAILED.
  std::string report;              // What went wrong: kernel, block, thread and source line.
  std::string output;              // What printf wrote, for stdout.
  std::string assertions;          // What failed asserts wrote, for stderr.
};

// A program with its own copy of the variables. `memory` must outlive it.
class Module {
 public:
  // Throws PtxError, with CUDA_ERROR_OUT_OF_MEMORY if the variables do not fit.
  Module(std::shared_ptr<const Program> program, AddressSpace& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  std::span<const Kernel> kernels() const;
  const Kernel* find_kernel(std::string_view name) const;  // Null if there is none.
  const Global* find_global(std::string_view name) const;

  // Runs the whole grid on the calling thread. Never throws, except std::bad_alloc.
  Outcome launch(const Kernel& kernel, const Launch& launch) const;

 private:
  void release_variables();

  std::shared_ptr<const Program> program_;
  AddressSpace& memory_;
  std::vector<Global> globals_;
  std::vector<std::array<std::uint64_t, 32>> addresses_;  // Of each variable, once for each lane.
};

}  // namespace cudrive::sim
