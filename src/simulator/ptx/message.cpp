#include "simulator/ptx/message.hpp"

#include <charconv>

#include "simulator/engine.hpp"

namespace cudrive::sim::engine {

std::string compose(Message message) {
  std::string text;
  for (const MessagePart& part : message) {
    text += part.text;
    if (part.base == 0) continue;
    if (part.base == 16) text += "0x";
    char digits[20];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, part.number, part.base).ptr);
  }
  return text;
}

void refuse_ptx(std::uint32_t line, Message message) {
  const std::string place = line ? compose({"PTX line ", line, ": "}) : "";
  throw PtxError(CUDA_ERROR_INVALID_PTX, place + compose(message));
}

}  // namespace cudrive::sim::engine
