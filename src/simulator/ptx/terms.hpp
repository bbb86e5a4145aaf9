// Parses operands, constant expressions and declarations, for the parser.
#pragma once

#include "simulator/ptx/lexer.hpp"
#include "simulator/ptx/syntax.hpp"

namespace cudrive::sim::engine::syntax {

Term parse_term(Lexer& lexer);

// A plain number, from `least` to `most`.
u64 parse_count(Lexer& lexer, u64 least, u64 most);

// A declaration up to its first name, such as `.global .align 4 .b8`. Its size is one element's.
Variable parse_variable_kind(Lexer& lexer);

// One name with its dimensions and initial value.
Variable parse_variable(Lexer& lexer, const Variable& kind);

}  // namespace cudrive::sim::engine::syntax
