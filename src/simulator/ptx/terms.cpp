#include "simulator/ptx/terms.hpp"

#include <bit>
#include <charconv>

#include "simulator/numeric/soft_float.hpp"

namespace cudrive::sim::engine::syntax {
namespace {

constexpr int kDeepestNesting = 32;

Term literal(Term::Kind kind, u64 value) {
  Term term;
  term.kind = kind;
  term.value = value;
  return term;
}

Term parse_number(Lexer& lexer) {
  if (!lexer.at(Token::number)) lexer.refuse_token("a number");
  std::string_view text = lexer.peek().text;
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  const auto read = [&](std::size_t skip, auto value, auto... base) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + skip, end, value, base...);
    if (error != std::errc{} || stop != end) lexer.refuse_token("a number");
    lexer.take();
    return std::bit_cast<u64>(value);
  };
  if (prefix == 'f' && text.size() == 10) return literal(Term::single, read(2, u64{}, 16));
  if (prefix == 'd' && text.size() == 18) return literal(Term::real, read(2, u64{}, 16));
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return literal(Term::real, read(0, double{}));
  }
  if (text.back() == 'U') text.remove_suffix(1);
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
  return literal(Term::integer, read(base == 16 || base == 2 ? 2 : 0, u64{}, base));
}

int precedence(std::string_view symbol) {
  if (symbol == "*" || symbol == "/") return 6;
  if (symbol == "+" || symbol == "-") return 5;
  if (symbol == "<<" || symbol == ">>") return 4;
  return symbol == "&" ? 3 : symbol == "^" ? 2 : symbol == "|" ? 1 : 0;
}

u64 apply(const Lexer& lexer, char symbol, u64 a, u64 b) {
  switch (symbol) {
    case '*':
      return a * b;
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '&':
      return a & b;
    case '^':
      return a ^ b;
    case '|':
      return a | b;
    case '<':
      return a << (b & 63);
    case '>':
      return static_cast<u64>(static_cast<s64>(a) >> (b & 63));
    default:
      if (b == 0) lexer.refuse({"division by zero in a constant"});
      return b == ~u64{0} ? 0 - a : static_cast<u64>(static_cast<s64>(a) / static_cast<s64>(b));
  }
}

Term parse_constant(Lexer& lexer, int depth, int weakest = 1);

u64 integer_of(const Lexer& lexer, const Term& term) {
  if (term.kind != Term::integer) lexer.refuse({"only integers can be used in expressions"});
  return term.value;
}

Term parse_factor(Lexer& lexer, int depth) {
  if (depth > kDeepestNesting) lexer.refuse({"an expression is nested too deeply"});
  if (lexer.accept("WARP_SZ")) return literal(Term::integer, 32);
  if (lexer.accept("+")) return parse_factor(lexer, depth + 1);
  if (lexer.accept("~")) {
    return literal(Term::integer, ~integer_of(lexer, parse_factor(lexer, depth + 1)));
  }
  if (lexer.accept("-")) {
    Term term = parse_factor(lexer, depth + 1);
    const u64 sign = u64{1} << (term.kind == Term::single ? 31 : 63);
    term.value = term.kind == Term::integer ? 0 - term.value : term.value ^ sign;
    return term;
  }
  if (!lexer.accept("(")) return parse_number(lexer);
  Term term = parse_constant(lexer, depth + 1);
  lexer.expect(")");
  return term;
}

Term parse_constant(Lexer& lexer, int depth, int weakest) {
  Term left = parse_factor(lexer, depth);
  for (int strength; (strength = precedence(lexer.peek().text)) >= weakest;) {
    const char symbol = lexer.take().text[0];
    const u64 right = integer_of(lexer, parse_constant(lexer, depth + 1, strength + 1));
    left.value = apply(lexer, symbol, integer_of(lexer, left), right);
  }
  return left;
}

Term parse_name(Lexer& lexer) {
  Term term;
  term.negated = lexer.accept("!");
  term.text = lexer.expect(Token::identifier, "a name");
  if (lexer.at(Token::directive)) term.component = lexer.take().text;
  if (lexer.at("+") || lexer.at("-")) term.value = integer_of(lexer, parse_constant(lexer, 0));
  return term;
}

Term parse_nested(Lexer& lexer, int depth);

Term parse_group(Lexer& lexer, Term::Kind kind, std::string_view close, int depth) {
  if (depth > kDeepestNesting) lexer.refuse({"an operand is nested too deeply"});
  Term group = literal(kind, 0);
  if (lexer.accept(close)) return group;
  do group.elements.push_back(parse_nested(lexer, depth + 1));
  while (lexer.accept(","));
  lexer.expect(close);
  return group;
}

// A parenthesis opens either a call's list of names or a constant expression.
bool at_list(Lexer lexer) {
  return lexer.accept("(") && !lexer.at("WARP_SZ") &&
         (lexer.at(Token::identifier) || lexer.at(")"));
}

Term parse_nested(Lexer& lexer, int depth) {
  if (lexer.accept("[")) return parse_group(lexer, Term::address, "]", depth);
  if (lexer.accept("{")) return parse_group(lexer, Term::vector, "}", depth);
  if (lexer.at("(") && at_list(lexer)) {
    lexer.take();
    return parse_group(lexer, Term::list, ")", depth);
  }
  const bool named = lexer.at("!") || (lexer.at(Token::identifier) && !lexer.at("WARP_SZ"));
  return named ? parse_name(lexer) : parse_constant(lexer, depth);
}

}  // namespace

Term parse_term(Lexer& lexer) {
  Term first = parse_nested(lexer, 0);
  if (!lexer.accept("|")) return first;
  Term pair = literal(Term::pair, 0);
  pair.elements.push_back(std::move(first));
  pair.elements.push_back(parse_name(lexer));
  return pair;
}

u64 parse_count(Lexer& lexer, u64 least, u64 most) {
  const u32 line = lexer.peek().line;
  const Term term = parse_number(lexer);
  if (term.kind != Term::integer || term.value < least || term.value > most) {
    refuse_ptx(line, {"expected an integer from ", least, " to ", most});
  }
  return term.value;
}

std::optional<u64> literal_bits(const Term& term, Type type) {
  if (term.kind == Term::integer) return type.is_float() ? std::nullopt : std::optional(term.value);
  if (term.kind != Term::single && term.kind != Term::real) return std::nullopt;
  const bool single = term.kind == Term::single;
  if (type.kind != Type::floating && type.kind != Type::untyped) return std::nullopt;
  if (type.bits == (single ? 32 : 64)) return term.value;
  if (type.kind == Type::untyped) return std::nullopt;
  const double value = widen(term.value, single ? kSingle : kDouble);
  return narrow(value, format_of(type), Rounding::nearest);
}

}  // namespace cudrive::sim::engine::syntax
