"""Guess the value of an `#if` whose macros are expanded. The compiler corrects a wrong guess."""

import operator
from collections.abc import Callable, Sequence

from .lexer import is_name

# From the loosest binding to the tightest.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": lambda a, b: b and a // b, "%": lambda a, b: b and a % b},
)
_BINARY = {name: (rank, how) for rank, level in enumerate(_LEVELS) for name, how in level.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_SPELLED_OUT = {"and": "&&", "or": "||", "not": "!", "true": "1"}


def guess(words: Sequence[str]) -> bool:
    pending = ["", *(_SPELLED_OUT.get(word, word) for word in reversed(words))]
    try:
        return bool(_choice(pending))
    except (IndexError, ValueError):
        return False


def _choice(pending: list[str]) -> int:
    value = _binary(pending, 0)
    if pending[-1] != "?":
        return value
    pending.pop()
    first, _, second = _choice(pending), pending.pop(), _choice(pending)
    return first if value else second


def _binary(pending: list[str], loosest: int) -> int:
    value = _operand(pending)
    while pending[-1] in _BINARY and _BINARY[pending[-1]][0] >= loosest:
        rank, how = _BINARY[pending.pop()]
        value = how(value, _binary(pending, rank + 1))
    return value


def _operand(pending: list[str]) -> int:
    word = pending.pop()
    if word in _UNARY:
        return _UNARY[word](_operand(pending))
    if word == "(":
        value, _ = _choice(pending), pending.pop()
        return value
    if is_name(word):
        return 0
    digits = word.replace("'", "").rstrip("uUlL")
    return int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
