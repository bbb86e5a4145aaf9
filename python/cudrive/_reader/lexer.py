"""Split C++ into tokens, so that nothing else mistakes a comment or a literal for code."""

import functools
import re
from collections.abc import Iterator

SPLICE = "\\\n"
_JOIN = r"(?:\\\n)*"
# The last two choices always match, so the pattern never goes back over a gap. A quote that is
# never closed takes the rest of its line, as it does in GCC.
_GAP_AND_TOKEN = re.compile(
    rf"""
    ( (?: [ \t\f\v]+ | \\[ \t]*\n
        | /{_JOIN}\* .*? (?: \*{_JOIN}/ | \Z )
        | /{_JOIN}/ [^\n]* (?: (?<=\\)\n[^\n]* )* )* )
    ( [\n(),;{{}}\[\]]
    | (?:u8|[uUL])? R"([^\s()\\]{{0,16}})\( .*? (?: \)\3" | \Z ) (?:_\w*)?
    | (?:u8|[uUL])? (?: "[^"\\\n]*(?:\\.[^"\\\n]*)*"? | '[^'\\\n]*(?:\\.[^'\\\n]*)*'? ) (?:_\w*)?
    | \.?\d (?: [eEpP][+-] | '?\w | \. )*
    | [\w$]+ (?: \\\n{_JOIN}[\w$]+ )*
    | <<< | >>> | <<= | >>= | \.\.\. | ->\*? | \.\* | :: | \#\# | %:%: | %: | <% | %>
    | && | \|\| | \+\+ | -- | << | >> | <=> | [-+*/%^&|<>=!]=
    | . | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
_DIGRAPHS = {"%:": "#", "%:%:": "##", "<%": "{", "%>": "}"}
_NAME = re.compile(r"(?!\d)[\w$]+")


class Text:
    """One file. Joining each gap with its token gives the file again; a line end is a token."""

    def __init__(self, source: str) -> None:
        found = _GAP_AND_TOKEN.findall(source)
        if len(found) > 1 and not found[-2][1]:
            found.pop()  # A gap at the very end has matched with the end already.
        self.gaps: list[str] = [each[0] for each in found]
        self.tokens: list[str] = [each[1] for each in found]
        self.words = set(self.tokens)
        if SPLICE in source or not self.words.isdisjoint(_DIGRAPHS):
            self._respell()
        self.directives = self._find_directives()
        """The index of each directive's `#`, and that of the line end after it."""
        self.size = max(len(found), len(source) // 16)
        """In tokens, where a long one or a long comment counts as several."""

    @functools.cached_property
    def guard(self) -> str | None:
        """The macro under whose `#ifndef` the whole text stands, if there is one."""
        depth, tokens = 0, self.tokens
        first = next(iter(self.directives), 0)
        if tokens[first : first + 2] != ["#", "ifndef"] or set(tokens[:first]) - {"\n"}:
            return None
        for start, end in self.directives.items():
            name = tokens[start + 1]
            depth += name.startswith("if") - (name == "endif")
            if depth == 1 and name.startswith("el"):
                break
            if not depth:
                return None if set(tokens[end:]) - {"\n", ""} else tokens[first + 2]
        return None

    def arguments_of(self, directive: str) -> Iterator[tuple[int, int]]:
        """Give the start and the end of what follows each `#define`, or the like."""
        spans = self.directives.items()
        return ((start + 2, end) for start, end in spans if self.tokens[start + 1] == directive)

    def spelling(self, start: int, end: int) -> str:
        pairs = zip(self.gaps[start:end], self.tokens[start:end], strict=True)
        return "".join(gap + token for gap, token in pairs)

    def is_spaced(self, index: int) -> bool:
        return bool(self.gaps[index].replace(SPLICE, ""))

    def _respell(self) -> None:
        for index, token in enumerate(self.tokens):
            if SPLICE in token and '"' not in token and "'" not in token:
                self.gaps[index + 1] = SPLICE * token.count(SPLICE) + self.gaps[index + 1]
                self.tokens[index] = token.replace(SPLICE, "")
            elif token in _DIGRAPHS:
                self.tokens[index] = _DIGRAPHS[token]
        self.words = set(self.tokens)

    def _find_directives(self) -> dict[int, int]:
        tokens, directives = [*self.tokens[:-1], "\n", "#"], {}
        start = tokens.index("#")
        while start < len(self.tokens):
            end = tokens.index("\n", start)
            if start == 0 or tokens[start - 1] == "\n":
                directives[start] = end
            start = tokens.index("#", end)
        return directives


def tokens_of(source: str) -> list[str]:
    """For a piece of C++ in which lines mean nothing."""
    return [token for token in Text(source).tokens if token not in ("\n", "")]


def is_name(token: str) -> bool:
    return token.isidentifier() or ("$" in token and _NAME.fullmatch(token) is not None)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
