"""Guess the value of an `#if` whose macros are expanded. The compiler corrects a wrong guess."""

import operator
from collections.abc import Callable, Sequence

from .lexer import is_name

UNKNOWN = "unknown value"
"""Stands for an operand that may be anything. No token is spelled so."""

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


def guess(words: Sequence[str]) -> bool | None:
    """Give None if the value depends on an unknown operand, or the reader cannot work it out."""
    pending = ["", *(_SPELLED_OUT.get(word, word) for word in reversed(words))]
    try:
        value = _choice(pending)
    except (IndexError, ValueError, RecursionError):
        return None
    return None if value is None else bool(value)


def _choice(pending: list[str]) -> int | None:
    value = _binary(pending, 0)
    if pending[-1] != "?":
        return value
    pending.pop()
    first, _, second = _choice(pending), pending.pop(), _choice(pending)
    return None if value is None else first if value else second


def _binary(pending: list[str], loosest: int) -> int | None:
    value = _operand(pending)
    while pending[-1] in _BINARY and _BINARY[pending[-1]][0] >= loosest:
        rank, how = _BINARY[symbol := pending.pop()]
        other = _binary(pending, rank + 1)
        if value is not None and other is not None:
            value = (how(value, other) + 2**63) % 2**64 - 2**63
        elif symbol == "||" and (value or other):
            value = 1
        else:
            value = 0 if symbol == "&&" and 0 in (value, other) else None
    return value


def _operand(pending: list[str]) -> int | None:
    word = pending.pop()
    if word in _UNARY:
        value = _operand(pending)
        return None if value is None else _UNARY[word](value)
    if word == "(":
        value, _ = _choice(pending), pending.pop()
        return value
    if word == UNKNOWN or is_name(word):
        depth = 0
        while depth or pending[-1] == "(":  # As in `__has_builtin(name)`.
            depth += {"(": 1, ")": -1}.get(pending.pop(), 0)
        return None if word == UNKNOWN else 0
    digits = word[0] + word[1:].replace("'", "").rstrip("uUlL")
    return int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
