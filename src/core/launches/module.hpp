// Loading and linking device code.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/contexts/context_stack.hpp"

namespace cudrive::core {

// The options of a just-in-time compilation, and the logs that the driver writes through them.
class Jit {
 public:
  using Options = std::vector<std::pair<int, std::uint64_t>>;

  Jit(const Options& options, bool verbose);
  Jit(const Jit&) = delete;
  Jit& operator=(const Jit&) = delete;

  unsigned count() const { return static_cast<unsigned>(names_.size()); }
  CUjit_option* names() { return names_.data(); }
  void** values() { return values_.data(); }
  std::string info_log() const { return info_log_.c_str(); }
  std::string error_log() const { return error_log_.c_str(); }
  // Throws an Error that carries the error log.
  void check(const char* call, CUresult status) const;

 private:
  void add(CUjit_option name, std::uintptr_t value);

  std::string info_log_;
  std::string error_log_;
  std::vector<CUjit_option> names_;
  std::vector<void*> values_;
};

class Module {
 public:
  // `image` is a string, because PTX must end in a NUL.
  Module(const std::string& image, Jit& jit);

  CUmodule handle() const;
  Context& context() const { return *ownership_->context(); }
  std::pair<CUdeviceptr, std::size_t> global(const std::string& name) const;

 private:
  CUmodule handle_ = nullptr;
  std::optional<Ownership> ownership_;
};

struct LinkInput {
  CUjitInputType type;
  std::string data;
  std::string name;
};

// Returns the linked image.
std::string link(std::vector<LinkInput> inputs, Jit& jit);

}  // namespace cudrive::core
