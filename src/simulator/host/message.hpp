// Builds the text of reports from strings, numbers and addresses.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace cudrive::sim {

struct Hex {
  std::uint64_t value;
};

inline void append_part(std::string& text, std::string_view part) { text += part; }
void append_part(std::string& text, std::integral auto part) { text += std::to_string(part); }

inline void append_part(std::string& text, Hex part) {
  char digits[16];
  text.append("0x").append(digits, std::to_chars(digits, digits + 16, part.value, 16).ptr);
}

std::string message(const auto&... parts) {
  std::string text;
  (append_part(text, parts), ...);
  return text;
}

}  // namespace cudrive::sim
