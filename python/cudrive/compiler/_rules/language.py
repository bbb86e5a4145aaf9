"""Words that NVRTC reads otherwise than nvcc, and that no header can put right."""

import re
from collections.abc import Iterable, Iterator

from cudrive.compiler._reader.declarations import CLASS_KEYS, TYPE_WORDS, Program
from cudrive.compiler._reader.edits import Edits
from cudrive.compiler._reader.lexer import is_name, word_set

CLASSIFIERS = ("isnan", "isinf", "isfinite", "signbit")
_TYPEOF = ("typeof", "__typeof", "__typeof__")
_CONSTANTS = word_set("""
    M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT2 M_SQRT1_2
    M_PIf M_Ef MAXFLOAT PATH_MAX
""")
_BEFORE_AN_EXPRESSION = word_set("""
    return else do case throw sizeof and or not xor bitand bitor compl not_eq co_return
""")
_REAL_LITERAL = re.compile(r"\d*\.\d*(?:[eE][+-]?\d+)?[fF]?")
_BUILT_IN_TYPE = re.compile(r"\w+_t|u(?:int|short|long)|dim3|(?:u?(?:char|short|int|long)|float)\d")
_WIDE_PREFIXES = ('L"', "L'", 'u"', "u'", 'U"', "U'", 'u8"', 'LR"', 'uR"', 'UR"', 'u8R"')


def raise_to_real_powers(program: Program, edits: Edits) -> None:
    """`pow(float, int)` is a double, and no integer power is computed by multiplying."""
    has_rival = _has_rival(program, "pow")
    for _, (base, exponent) in _calls(program, ["pow"], 2):
        if _REAL_LITERAL.fullmatch(program.spelling(exponent.start, exponent.stop).lstrip("- ")):
            continue
        if has_rival:
            edits.doubt(base.start, "NVRTC has a pow(float, int), and the source declares one too")
            return
        _convert(program, edits, exponent, base, "double")


def classify_to_bool(program: Program, edits: Edits) -> None:
    """`isnan` and its like give a bool, not an int."""
    names = [name for name in CLASSIFIERS if not _has_rival(program, name)]
    for call, (argument,) in _calls(program, names, 1):
        _convert(program, edits, call, argument, "bool")


def take_types_in_typeof(program: Program, edits: Edits) -> None:
    """The prelude's `typeof` takes only expressions. A wrong guess here does not compile."""
    words = program.words
    types = {words[index + 1] for index in program.positions(*CLASS_KEYS, "typename")} - {"{"}
    types |= _aliases(program) | TYPE_WORDS | set(_TYPEOF)
    for index in program.positions(*_TYPEOF):
        if words[index + 1] == "(":
            end = program.closer[index + 1]
            is_type = words[index + 2] in types or _BUILT_IN_TYPE.fullmatch(words[index + 2])
            is_value = words[index + 2] not in _TYPEOF and words[index + 3] in ("{", "::", "(")
            if words[end - 1] == "*" or (is_type and not (is_value and words[index + 4] != "*")):
                edits.replace(index, "typename __cudrive::__value<")
                edits.replace(index + 1, "")
                edits.replace(end, " >::__type ")


def free_own_constants(program: Program, edits: Edits) -> None:
    """Visual Studio leaves `M_PI` and its like free, so source written for it declares them."""
    words = program.words
    for index in program.positions(*_CONSTANTS):
        follows_type = is_name(words[index - 1]) and words[index - 1] not in _BEFORE_AN_EXPRESSION
        if follows_type or words[index + 1] == "=":
            edits.direct(index, f"#undef {words[index]}")


def expand_extensions(program: Program, edits: Edits) -> None:
    """Reading is enough: `__COUNTER__` and `__VA_OPT__` are written out expanded."""


def has_wide_text(words: Iterable[str]) -> bool:
    return any(not word.isascii() and word.startswith(_WIDE_PREFIXES) for word in words)


def escape_wide_text(program: Program, edits: Edits) -> None:
    """In a literal with a prefix, NVRTC takes each byte of UTF-8 for a character."""
    for index, word in enumerate(program.words):
        if has_wide_text([word]):
            if 'R"' in word[:4]:
                edits.doubt(index, "NVRTC reads a raw literal with a prefix as Latin-1")
            else:
                escaped = (each if each.isascii() else f"\\U{ord(each):08x}" for each in word)
                edits.replace(index, "".join(escaped))


def _convert(program: Program, edits: Edits, value: range, beside: range, to: str) -> None:
    first = program.spelling(beside.start, beside.stop)
    edits.prepend(value.start, f" __cudrive::__converted<decltype(({first})), {to}>(")
    edits.append(value.stop - 1, ")")


def _calls(program: Program, names: list[str], count: int) -> Iterator[tuple[range, list[range]]]:
    """Find the calls that may reach the C library's function, each with its arguments."""
    words = program.words
    declared = {each.names[0] for each in program.every_declaration() if each.names}
    for index in program.positions(*names):
        if words[index + 1] != "(" or index in declared:
            continue
        start = index
        for qualifier in ("::", "std", "::"):
            if words[start - 1] != qualifier:
                break
            start -= 1
        before = words[start - 1]
        is_declared = is_name(before) and before not in _BEFORE_AN_EXPRESSION
        if is_declared or before in (".", "->") or (before == ">" and words[start] == "::"):
            continue
        arguments = program.items(index + 1)
        if len(arguments) != count:
            arguments = program.items(index + 1, with_templates=False)
        if len(arguments) == count and all(a and words[a.start] != "{" for a in arguments):
            yield range(start, program.closer[index + 1] + 1), arguments


def _has_rival(program: Program, name: str) -> bool:
    """Say whether converting an int could change a call to a function of the user's."""
    words, aliases = program.words, _aliases(program)
    for found in program.every_declaration():
        if found.name == name and found.parameters and (items := program.items(found.parameters)):
            first, last = ({*words[each.start : each.stop]} for each in (items[0], items[-1]))
            generic = set(words[found.start : found.template or found.start])
            may_be_real = "<" not in first and first & {"float", "double", *aliases, *generic}
            if may_be_real and (len(items) == 1 or not last & {"float", "double", "<"}):
                return True
    return False


def _aliases(program: Program) -> set[str]:
    return {
        program.words[name]
        for found in program.every_declaration()
        for name in found.names
        if "typedef" in found.head or ("using" in found.head and program.words[name + 1] == "=")
    }


RULES = (
    (raise_to_real_powers, ("pow",)),
    (classify_to_bool, CLASSIFIERS),
    (take_types_in_typeof, _TYPEOF),
    (free_own_constants, _CONSTANTS),
    (expand_extensions, ("__COUNTER__", "__VA_OPT__")),
)
