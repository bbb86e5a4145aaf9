// Splits PTX text into tokens, one at a time.
#pragma once

#include <string_view>

#include "simulator/numeric/types.hpp"
#include "simulator/report/ptx_error.hpp"

namespace cudrive::sim::engine::syntax {

struct Token {
  enum Kind : u8 { end, identifier, directive, number, string, punctuation };

  Kind kind = end;
  std::string_view text;  // A directive keeps its dot, and a string its quotes.
  u32 line = 1;
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { take(); }

  const Token& peek() const { return token_; }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }

  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view description);

  [[noreturn]] void refuse(Message message) const { refuse_ptx(token_.line, message); }
  [[noreturn]] void refuse_token(std::string_view wanted) const;

 private:
  char character(std::size_t ahead = 0) const;
  void skip_blanks();
  void skip_word();
  Token::Kind scan();

  std::string_view text_;
  std::size_t position_ = 0;
  u32 line_ = 1;
  Token token_;
};

}  // namespace cudrive::sim::engine::syntax
