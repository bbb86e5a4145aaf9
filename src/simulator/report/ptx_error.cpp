#include "simulator/report/ptx_error.hpp"

namespace cudrive::sim {

void refuse_ptx(std::uint32_t line, Message message) {
  const std::string place = line ? concat("PTX line ", line, ": ") : "";
  throw PtxError(CUDA_ERROR_INVALID_PTX, place + concat(message));
}

}  // namespace cudrive::sim
