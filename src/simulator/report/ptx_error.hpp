// How the parser, the decoder and the linker refuse PTX.
#pragma once

#include <cuda.h>

#include <stdexcept>

#include "driver/text.hpp"

namespace cudrive::sim {

// Why PTX was refused. The text is meant for the JIT error log.
struct PtxError : std::runtime_error {
  PtxError(CUresult code, const std::string& text) : std::runtime_error(text), status(code) {}
  CUresult status;
};

// Line 0 stands for the program as a whole.
[[noreturn]] void refuse_ptx(std::uint32_t line, Message message);

}  // namespace cudrive::sim
