"""Calls of `pow`, `isnan` and their like, whose overloads in NVRTC are not the standard's.

NVRTC's overloads cannot be replaced, so a call is wrapped in a conversion, which the templates of
include/cudrive/library_calls.h apply only to the types in question. Whether the name means the
library's function is for the compiler to say: each wrapper holds a second call that compiles only
if it does, and the wrappers that the compiler objects to are withdrawn.
"""

import re
from collections.abc import Iterator

from cudrive._reader import limits
from cudrive._reader.declarations import Declaration, Program
from cudrive._reader.edits import Edits
from cudrive._reader.lexer import is_name, word_set
from cudrive.compiler._headers.stand_ins import LIBRARY_CALLS

from .language import BEFORE_AN_EXPRESSION

_AFTER_AN_EXPRESSION = word_set("and or xor bitand bitor not_eq")
_REAL_LITERAL = re.compile(r"\d*\.\d*(?:[eE][+-]?\d+)?[fF]?")
# The compiler spells these with no spaces, and the line of source that it quotes has them.
_OBJECTION = re.compile(r"__(?:question|answer)<(\d{1,9})[,>]")


def convert_calls(program: Program, edits: Edits) -> None:
    """`pow(float, int)` is a double that is not computed by multiplying, and `isnan` a bool."""
    own_powers = [each for each in program.declarations if each.name == "pow" and each.parameters]
    templates = [each for each in own_powers if each.template or _takes_auto(program, each)]
    exponent_type = "__contested_exponent" if _may_win(program, templates) else "__exponent"
    enclosing: list[int] = []
    for index, callee, arguments in _calls(program):
        while enclosing and enclosing[-1] <= index:
            enclosing.pop()
        enclosing.append(arguments[-1].stop + 1)
        limits.CALL_DEPTH.check(len(enclosing))
        if len(arguments) == 1:
            wrapped, to = range(callee.start, enclosing[-1]), "bool"
        elif _is_real_literal(program, arguments[1]):
            continue
        else:
            wrapped, to = arguments[1], f"__cudrive::{exponent_type}"
        questions = ", ".join([f"__cudrive::__question< {index} >()"] * len(arguments))
        name = program.spelling(callee.start, callee.stop)
        answer = f"typename __cudrive::__answer< {index}, decltype({name}({questions}))>::__type"
        if own_powers and len(arguments) == 2:
            # These calls are ambiguous if the name also finds a pow(float, int) of the user's.
            answer = f"{answer}(decltype({name}(1.f, 1)), decltype({name}(1., 1)))"
        first = program.spelling(arguments[0].start, arguments[0].stop)
        conversion = f"__cudrive::__converted<{answer}, decltype(({first})), {to}>"
        edits.wrappers[index] = wrapped, conversion


def objections_in(log: str) -> set[int]:
    """List the calls whose names, by a failed compilation's log, are not the library's."""
    return set(map(int, _OBJECTION.findall(log)))


def _calls(program: Program) -> Iterator[tuple[int, range, list[range]]]:
    """Find what has the form of a call: its name, the words that are called, and its arguments."""
    words = program.words
    declared = {at for each in program.every_declaration() for at in _named_by(program, each)}
    for index in program.positions(*LIBRARY_CALLS):
        if words[index + 1] not in ("(", ")"):
            continue
        start, stop = index, index + 1
        while words[start - 1] == "::":
            start -= 2 if _is_operand(words[start - 2]) else 1
        if words[start - 1] == "(" and words[stop] == ")":
            start, stop = start - 1, stop + 1
        before = words[start - 1]
        is_member = before in (".", "->") or (before == ">" and words[start] == "::")
        if words[stop] != "(" or index in declared or is_member or _is_operand(before):
            continue
        after = words[program.closer[stop] + 1]
        if after == "{" or (is_name(after) and after not in _AFTER_AN_EXPRESSION):
            continue  # A member function of a local class.
        count, arguments = 2 if words[index] == "pow" else 1, program.items(stop)
        if len(arguments) != count:
            arguments = program.items(stop, with_templates=False)
        if len(arguments) == count and all(_is_expression(words, each) for each in arguments):
            yield index, range(start, stop), arguments


def _named_by(program: Program, declaration: Declaration) -> Iterator[int]:
    """Give the names that it declares, and those of the members that a constructor initializes."""
    yield from declaration.names
    index = declaration.body
    if index and program.words[index] == ":":
        while index < declaration.end:
            yield index
            index = program.closer.get(index, index) + 1


def _is_operand(word: str) -> bool:
    return is_name(word) and word not in BEFORE_AN_EXPRESSION


def _is_expression(words: list[str], argument: range) -> bool:
    return bool(argument) and words[argument[0]] != "{" and words[argument[-1]] != "..."


def _is_real_literal(program: Program, argument: range) -> bool:
    is_one_word = len(argument) == 1 + (program.words[argument[0]] == "-")
    return is_one_word and _REAL_LITERAL.fullmatch(program.words[argument[-1]]) is not None


def _takes_auto(program: Program, function: Declaration) -> bool:
    opener = function.parameters or 0
    return "auto" in program.words[opener : program.closer[opener]]


def _may_win(program: Program, templates: list[Declaration]) -> bool:
    """Say whether nvcc could prefer one of the user's templates for a real number and an int.

    If so, such a call of the library's is refused. Any other call is unaffected.
    """
    words = program.words
    aliases = {
        words[name]
        for each in program.declarations
        for name in each.names
        if each.head & {"typedef", "using"}
    }

    def may_be(parameter: range, types: set[str]) -> bool:
        inside = words[parameter.start : parameter.stop]
        if "<" in inside and "typename" not in inside:  # A class, unless an alias stands for it.
            name = inside[inside.index("<") - 1]
            return name in aliases or name.endswith("_t")
        return any(word in types or word in aliases or word.endswith("_t") for word in inside)

    used = _words_that_open_namespaces(program)
    for each in templates:
        if each.parameters and (not each.scope or each.scope[-1] in used or "pow" in used):
            items = program.items(each.parameters) or [range(0)]
            generic = {"auto", *filter(is_name, words[each.start : each.template or each.start])}
            takes_int = may_be(items[min(1, len(items) - 1)], {"int", "signed", *generic})
            if takes_int and may_be(items[0], {"float", "double", *generic}):
                return True
    return False


def _words_that_open_namespaces(program: Program) -> set[str]:
    """Only a `using` or an inline namespace lets a call find two namespaces' functions."""
    words, found = program.words, set()
    for index in program.positions("using", "inline"):
        if words[index] == "using" or words[index + 1] == "namespace":
            end = index + 1
            while words[end] not in ("using", "inline", ";", "{", ""):
                end += 1
            found.update(words[index + 2 if words[index + 1] == "namespace" else end - 1 : end])
    return found
