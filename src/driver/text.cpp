#include "driver/text.hpp"

#include <charconv>

namespace cudrive {

std::string concat(Message message) {
  std::string text;
  const auto append_number = [&text](auto number, int base) {
    char digits[20];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, number, base).ptr);
  };
  for (const MessagePart& part : message) {
    switch (part.form) {
      case MessagePart::Form::text:
        text += part.text;
        break;
      case MessagePart::Form::signed_decimal:
        append_number(static_cast<std::int64_t>(part.number), 10);
        break;
      case MessagePart::Form::unsigned_decimal:
        append_number(part.number, 10);
        break;
      case MessagePart::Form::hexadecimal:
        text += "0x";
        append_number(part.number, 16);
    }
  }
  return text;
}

}  // namespace cudrive
