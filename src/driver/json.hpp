// Text as it stands between the quotes of a JSON string.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string_view>
#include <type_traits>

namespace cudrive {

// Takes UTF-8 or wide text. It writes at most 12 characters for each unit, and returns their end.
template <class Unit, class Output>
Output escape_for_json(std::basic_string_view<Unit> text, Output output) {
  for (const Unit unit : text) {
    const std::uint32_t code = static_cast<std::make_unsigned_t<Unit>>(unit);
    char spelt[16] = {static_cast<char>(code)};
    if (code > 0xffff) {
      std::snprintf(spelt, sizeof spelt, "\\u%04x\\u%04x", (0xd7c0 + (code >> 10)) & 0xffff,
                    0xdc00 + (code & 0x3ff));
    } else if (code < ' ' || code == '"' || code == '\\' || (code > '~' && sizeof(Unit) > 1)) {
      std::snprintf(spelt, sizeof spelt, "\\u%04x", code);
    }
    for (const char letter : std::string_view(spelt)) *output++ = letter;
  }
  return output;
}

}  // namespace cudrive
