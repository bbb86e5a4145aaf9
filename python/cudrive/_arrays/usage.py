"""What the text of a user's kernel shows that it does with a pointer.

The text is searched and not parsed, so each answer is True only where there can be no doubt.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

# Whatever could keep `x[i]` from being evaluated, or change what it means.
_DOUBT = r"""[?&#"]|\|\||/[/*]|\b(if|for|while|switch|return|break|continue|goto|sizeof|and|or)\b"""
_CHANGE = r"(=[^=]|([-+*/%^|&]|<<|>>)=|\+\+|--)"
_COMMENT_OR_STRING = r'//[^\n]*|/\*.*?\*/|"(\\.|[^"\\])*"'
_SUBSCRIPT = r"\s*\[([^][]|\[[^][]*\])*\]"


class Usage(NamedTuple):
    """How a kernel uses the pointer `x`."""

    always_indexed: bool  # It evaluates `x[i]` for every `i`.
    only_at_i: bool  # It uses `x` in no other way than `x[i]`.
    written: bool
    only_read: bool


def usage_of(name: str, code: str, rest: str, preamble: str, options: Sequence[str]) -> Usage:
    """`code` is all that runs for an index `i`, and `rest` any other text that sees the pointer."""
    definitions = [*re.findall(r"#\s*define\s+((?:\\\n|.)*)", preamble), *options]
    macros = {word for text in definitions for word in re.findall(r"^(?:-D)?\s*(\w+)", text)}
    words = set(re.findall(r"\w+", code))
    has_macro = bool(macros & words) or ("#include" in preamble and any(map(str.isupper, words)))
    text = re.sub(_COMMENT_OR_STRING, " ", "\n".join([code, rest, *definitions]), flags=re.DOTALL)

    pointer = rf"(?<![\w.])(?<!->){name}\b"
    at_i = rf"{pointer}\s*\[\s*i\s*\]"
    is_moved = re.search(rf"\b(i|{name})\s*{_CHANGE}|(\+\+|--)\s*(i|{name})\b(?!\s*\[)", text)
    only_at_i = (
        0 < len(re.findall(at_i, text)) == len(re.findall(pointer, text))
        and not is_moved
        and not re.search(rf"(^|[^\w\s&\])])\s*&\s*\(?\s*{pointer}|\*\s*\)\s*&", text)
    )
    element = rf"({pointer}{_SUBSCRIPT}(\s*\.\s*\w+)*|(?:^|[;{{)])\s*\*\s*{name}\b)"
    written = re.search(
        rf"{element}\s*{_CHANGE}|(\+\+|--)\s*{pointer}\s*\[|\batomic\w+\s*\(\s*&?\s*{pointer}", text
    )
    by_reference = re.search(rf"&\s*\w+\s*=\s*{at_i}|{at_i}\s*\.\s*\w+\s*\(", text) or (
        re.search("[&#]", preamble) and re.search(rf"[(,]\s*{at_i}[\w.\s]*[,)]", text)
    )
    return Usage(
        always_indexed=bool(re.search(at_i, code))
        and not (has_macro or is_moved or re.search(_DOUBT, code)),
        only_at_i=only_at_i,
        written=bool(written),
        only_read=only_at_i and not written and not by_reference,
    )
