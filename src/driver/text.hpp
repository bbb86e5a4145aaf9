// Builds text from strings and numbers, for every message and report.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace cudrive {

// A number to be written as 0x1f.
struct Hex {
  std::uint64_t value;
};

// Text, which it does not own, or a whole number to be written as text.
struct MessagePart {
  enum class Form { text, signed_decimal, unsigned_decimal, hexadecimal };

  MessagePart(const char* value) : text(value) {}
  MessagePart(std::string_view value) : text(value) {}
  MessagePart(const std::string& value) : text(value) {}
  MessagePart(std::signed_integral auto value)
      : number(static_cast<std::uint64_t>(value)), form(Form::signed_decimal) {}
  MessagePart(std::unsigned_integral auto value) : number(value), form(Form::unsigned_decimal) {}
  MessagePart(Hex value) : number(value.value), form(Form::hexadecimal) {}

  std::string_view text;
  std::uint64_t number = 0;
  Form form = Form::text;
};

// Parts in braces, for a function that takes a message and is not a template.
using Message = std::initializer_list<MessagePart>;

// It is defined out of line, which keeps the code of its many callers small.
std::string concat(Message message);

template <class... Parts>
std::string concat(const Parts&... parts) {
  return concat(Message{MessagePart(parts)...});
}

inline std::string hex(std::uint64_t value) { return concat(Hex{value}); }

// 12040 is "12.4".
inline std::string version_text(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

}  // namespace cudrive
