// Builds the engine's messages out of line, which keeps the code that throws them small.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace cudrive::sim::engine {

struct HexNumber {
  std::uint64_t value;
};

// Text, or a number to be written as text. It does not own the text.
struct MessagePart {
  MessagePart(const char* value) : text(value) {}
  MessagePart(std::string_view value) : text(value) {}
  MessagePart(const std::string& value) : text(value) {}
  MessagePart(std::integral auto value) : number(static_cast<std::uint64_t>(value)), base(10) {}
  MessagePart(HexNumber value) : number(value.value), base(16) {}

  std::string_view text;
  std::uint64_t number = 0;
  int base = 0;
};

using Message = std::initializer_list<MessagePart>;

std::string compose(Message message);

// Throws PtxError. Line 0 stands for the program as a whole.
[[noreturn]] void refuse_ptx(std::uint32_t line, Message message);

}  // namespace cudrive::sim::engine
