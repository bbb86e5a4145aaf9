// Module images: PTX text, or what the simulator's linker makes of several.
#pragma once

#include <cuda.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cudrive::sim::driver {

// The options of a load or a link. Only the log buffers matter: there is no code to optimise.
class JitOptions {
 public:
  JitOptions(unsigned count, CUjit_option* names, void** values);

  // Puts `reason` in the error log as well as the driver log.
  [[noreturn]] void fail(CUresult status, const std::string& reason) const;

 private:
  struct Buffer {
    char* text = nullptr;
    void** size = nullptr;  // The caller's option value, which gets the length written.
    std::size_t capacity = 0;

    void write(std::string_view content) const;
  };
  Buffer errors_;
};

// Fails for machine code, and for anything else that does not look like PTX.
void check_is_ptx(std::string_view image, std::string_view name, const JitOptions& options);

std::vector<std::string> ptx_in_image(std::string_view image, const JitOptions& options);

std::string linked_image(std::span<const std::string> inputs);

}  // namespace cudrive::sim::driver
