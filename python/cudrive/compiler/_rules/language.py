"""Words that NVRTC reads otherwise than nvcc, and that no header can put right."""

from bisect import bisect_left
from collections import Counter

from cudrive._reader.declarations import Program
from cudrive._reader.edits import Edits
from cudrive._reader.lexer import is_name, word_set
from cudrive.compiler._headers.stand_ins import MATH_CONSTANTS

TYPEOF = ("typeof", "__typeof", "__typeof__")
BEFORE_AN_EXPRESSION = word_set("""
    return else do case throw sizeof and or not xor bitand bitor compl not_eq co_return
""")
WIDE_INTEGERS = {
    f"{sign}int{width}_t": f"__cudrive::__{sign}long"
    for sign in ("", "u")
    for width in ("64", "ptr", "max", "_least64", "_fast64")
}
CONSTANTS = MATH_CONSTANTS | {"M_PIf", "M_Ef", "MAXFLOAT", "PATH_MAX"}
_WIDE_PREFIXES = ('L"', "L'", 'u"', "u'", 'U"', "U'", 'u8"', 'LR"', 'uR"', 'UR"', 'u8R"')


def take_type_in_typeof(program: Program, edits: Edits, index: int) -> None:
    """The prelude's `typeof` takes only expressions. The compiler has found a type in this one."""
    edits.replace(index, "typename __cudrive::__value<")
    edits.replace(index + 1, "")
    edits.replace(program.closer[index + 1], " >::__type ")


def free_own_constants(program: Program, edits: Edits) -> None:
    """Visual Studio leaves `M_PI` and its like free, so source written for it declares them.

    No number can follow a name or be assigned to, so in those places the word is not the macro.
    """
    words = program.words
    for index in program.positions(*CONSTANTS):
        follows_type = is_name(words[index - 1]) and words[index - 1] not in BEFORE_AN_EXPRESSION
        if follows_type or words[index + 1] == "=":
            edits.direct(index, f"#undef {words[index]}")


def expand_extensions(program: Program, edits: Edits) -> None:
    """Reading is enough: `__COUNTER__` and `__VA_OPT__` are written out expanded."""


def is_wide_text(word: str) -> bool:
    return not word.isascii() and word.startswith(_WIDE_PREFIXES)


def escape_wide_text(program: Program, edits: Edits) -> None:
    """In a literal with a prefix, NVRTC takes each byte of UTF-8 for a character."""
    for index, word in enumerate(program.words):
        if is_wide_text(word):
            if 'R"' in word[:4]:
                edits.doubt(index, "NVRTC reads a raw literal with a prefix as Latin-1")
            else:
                escaped = (each if each.isascii() else f"\\U{ord(each):08x}" for each in word)
                edits.replace(index, "".join(escaped))


def make_int64_long(program: Program, edits: Edits) -> None:
    """CUDA's C++ library makes NVRTC's `int64_t` a `long long`, where GCC's is a `long`.

    A source that tells the two apart gets GCC's. Any other keeps the type that the library takes.
    """
    words = program.words
    uses = program.positions(*WIDE_INTEGERS)
    own = {words[index] for index in uses if words[index - 1] in ("long", "int", "using")}
    for index in uses if _chooses_on_long(program) else ():
        start = index
        for qualifier in ("::", "std", "::", "cuda", "::"):
            if words[start - 1] != qualifier:
                break
            start -= 1
        is_other = words[start] == "::" and is_name(words[start - 1]) and start == index - 1
        if words[index] not in own and not is_other and words[start - 1] != "using":
            edits.remove(start, index + 1, WIDE_INTEGERS[words[index]])


def _chooses_on_long(program: Program) -> bool:
    """Say whether `long` is in an overload, a specialization or a comparison of types."""
    words = program.words
    functions = [each for each in program.every_declaration() if each.body and each.parameters]
    counts = Counter(each.name for each in functions)
    choices = [
        range(each.names[0], each.body or 0)
        for each in functions
        if each.names and counts[each.name] > 1
    ]
    choices += [
        range(head[0], head[1])
        for index in program.positions("struct", "class")
        if (head := program.class_head(index)) and head[0] and words[head[0] + 1] == "<"
    ]
    choices += [
        range(index, program.angle_end(index + 1) or index)
        for index in program.positions("is_same", "is_same_v", "same_as")
    ]
    aliases = (
        words[name]
        for each in program.declarations
        if each.head & {"typedef", "using"} and "long" in words[each.start : each.end]
        for name in each.names
    )
    longs = program.positions("long", "ulong", "size_t", "ptrdiff_t", *aliases)
    return any(bisect_left(longs, each.start) < bisect_left(longs, each.stop) for each in choices)
