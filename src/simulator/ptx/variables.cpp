// Parses the declarations of registers, parameters and variables.
#include <algorithm>
#include <bit>

#include "simulator/ptx/terms.hpp"

namespace cudrive::sim::engine::syntax {
namespace {

constexpr u64 kLargestVariable = u64{1} << 40;

u64 parse_alignment(Lexer& lexer) {
  const u64 alignment = parse_count(lexer, 1, 1 << 16);
  if (!std::has_single_bit(alignment)) lexer.refuse({"an alignment must be a power of two"});
  return alignment;
}

// `name`, `generic(name)` or either with an offset.
AddressUse parse_address_use(Lexer& lexer) {
  AddressUse use;
  const bool generic = lexer.accept("generic");
  if (generic) lexer.expect("(");
  use.symbol = lexer.expect(Token::identifier, "a name");
  if (generic) lexer.expect(")");
  if (lexer.at("+") || lexer.at("-")) use.addend = parse_term(lexer).value;
  return use;
}

void parse_element(Lexer& lexer, Variable& variable) {
  const u32 bytes = variable.type.bytes();
  std::optional<AddressUse> use;
  std::optional<u64> bits = 0;
  if (lexer.at(Token::identifier)) {
    use = parse_address_use(lexer);
    use->bytes = bytes;
  } else {
    bits = literal_bits(parse_term(lexer), variable.type);
    if (!bits) lexer.refuse({"the initial value of '", variable.name, "' has the wrong type"});
  }
  if (!use && lexer.accept("(")) {  // `0xff00(name)` is one byte of an address.
    use = parse_address_use(lexer);
    use->first_byte = static_cast<u32>(std::countr_zero(*bits)) / 8 % 8;
    use->bytes = 1;
    if (*bits != u64{0xff} << 8 * use->first_byte) lexer.refuse({"a mask must select one byte"});
    lexer.expect(")");
    bits = 0;
  }
  if (use) {
    use->offset = variable.initial.size();
    variable.addresses.push_back(*use);
  }
  for (u32 i = 0; i < bytes; ++i) variable.initial.push_back(static_cast<u8>(*bits >> 8 * i));
}

void parse_initial_value(Lexer& lexer, Variable& variable) {
  if (variable.space != Space::global && variable.space != Space::constant) {
    lexer.refuse({"only .global and .const variables take an initial value"});
  }
  const bool braced = lexer.accept("{");
  do {
    if (lexer.at("{")) lexer.refuse({"the simulator does not support nested initial values"});
    parse_element(lexer, variable);
  } while (braced && lexer.accept(","));
  if (braced) lexer.expect("}");
  if (variable.size == 0) variable.size = variable.initial.size();
  if (variable.initial.size() > variable.size) {
    lexer.refuse({"'", variable.name, "' has too many initial values"});
  }
}

}  // namespace

Variable parse_variable_kind(Lexer& lexer) {
  Variable kind;
  const auto space =
      lexer.at(Token::directive) ? space_named(lexer.peek().text.substr(1)) : std::nullopt;
  if (!space) lexer.refuse_token("a declaration");
  lexer.take();
  kind.space = *space;
  u64 elements = 1;
  bool describes_pointee = false;
  while (lexer.at(Token::directive)) {
    const std::string_view word = lexer.take().text.substr(1);
    if (const auto type = type_named(word); type && kind.type.bits == 0) {
      kind.type = *type;
    } else if (word == "b128" && kind.space == Space::reg) {
      kind.type = kB128;
    } else if (word == "align") {
      const u64 alignment = parse_alignment(lexer);
      if (!describes_pointee) kind.alignment = alignment;
    } else if ((word == "v2" || word == "v4") && kind.space != Space::reg) {
      elements = word == "v2" ? 2 : 4;
    } else if (word == "attribute") {
      for (const char* token : {"(", ".managed", ")"}) lexer.expect(token);
      kind.managed = true;
    } else if (word == "ptr" || (describes_pointee && space_named(word))) {
      describes_pointee = true;
    } else {
      lexer.refuse({"the simulator does not support '.", word, "' in a declaration"});
    }
  }
  if (kind.type.bits == 0) lexer.refuse_token("a type");
  if (kind.type == kPred && kind.space != Space::reg)
    lexer.refuse({"only a register can be .pred"});
  kind.size = elements * kind.type.bytes();
  kind.alignment = std::max(kind.alignment, kind.size);
  return kind;
}

Variable parse_variable(Lexer& lexer, const Variable& kind) {
  Variable variable = kind;
  variable.line = lexer.peek().line;
  variable.name = lexer.expect(Token::identifier, "a name");
  if (kind.space == Space::reg) {
    if (lexer.accept("<")) {
      variable.family = std::max<u64>(1, parse_count(lexer, 0, UINT32_MAX));
      lexer.expect(">");
    }
    return variable;
  }
  while (lexer.accept("[")) {
    const u64 most = kLargestVariable / std::max<u64>(variable.size, 1);
    variable.size *= lexer.at("]") ? 0 : parse_count(lexer, 0, most);
    lexer.expect("]");
  }
  if (lexer.accept("=")) parse_initial_value(lexer, variable);
  return variable;
}

}  // namespace cudrive::sim::engine::syntax
