"""Expand the macros that the user defines. Those of CUDA and the standard stay as words."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from . import limits
from .lexer import Text

_NOTHING: frozenset[str] = frozenset()
_CHARACTERS_PER_TOKEN = 16  # A token that is longer counts as several.


class Token(NamedTuple):
    text: str
    is_spaced: bool = True
    hidden: frozenset[str] = _NOTHING
    """The macros that this token came out of, which it cannot call again."""


class UnreadableError(Exception):
    """The source is not valid C++. The compiler will say why."""


class Macro(NamedTuple):
    parameters: list[str] | None
    is_variadic: bool
    body: list[Token]
    size: int = 0
    is_plain: bool = False
    """Whether it stands for its body as that is written."""


def tokens_in(text: Text, start: int, end: int) -> list[Token]:
    return [Token(text.tokens[index], text.is_spaced(index)) for index in range(start, end)]


def definition(tokens: Sequence[Token]) -> Macro:
    """Read what follows a macro's name in `#define`."""
    words = [token.text for token in tokens]
    if words[:1] != ["("] or tokens[0].is_spaced or ")" not in words:
        return Macro(None, False, list(tokens), _size_of(tokens), "##" not in words)
    close = words.index(")")
    parameters = [word for word in words[1:close] if word not in (",", "...")]
    is_variadic = words[close - 1] == "..."
    if is_variadic and words[close - 2] in "(,":
        parameters.append("__VA_ARGS__")
    return Macro(parameters, is_variadic, list(tokens[close + 1 :]), _size_of(tokens))


class Expander:
    def __init__(self, line: Callable[[], int], is_foreign: Callable[[str], bool]) -> None:
        self.macros: dict[str, Macro] = {
            "__LINE__": Macro(None, False, []),
            "__COUNTER__": Macro(None, False, []),
            "_Pragma": Macro(["text"], False, []),
        }
        self.used_extension = False
        """Set when an expansion needs what NVRTC's own preprocessor lacks."""
        self.was_inexact = False
        """Set when writing an expansion out would not give the compiler's tokens."""
        self._line = line
        self._is_foreign = is_foreign
        self._counter = 0
        self._tokens_made = self._tokens_before_call = 0
        self._depth = 0

    def count(self, tokens: int) -> None:
        """Count tokens that are not in the text of the source, or not so often."""
        self._tokens_made += tokens
        limits.TOKENS_MADE.check(self._tokens_made)

    def expand(
        self,
        tokens: Iterable[Token],
        peek: Callable[[], str] = str,
        take: Callable[[], Token | None] = lambda: None,
    ) -> list[Token]:
        """Expand `tokens`. A call that they leave open goes on with those that `take` gives."""
        if not self._depth:
            self._tokens_before_call = self._tokens_made
        self._depth += 1
        limits.MACRO_DEPTH.check(self._depth)
        pending, done = list(tokens)[::-1], []

        def following() -> Token:
            if token := pending.pop() if pending else take():
                return token
            raise UnreadableError

        while pending:
            token = pending.pop()
            macro = self.macros.get(token.text)
            is_call = macro is not None and (
                macro.parameters is None or (pending[-1].text if pending else peek()) == "("
            )
            if macro is None or not is_call or token.text in token.hidden:
                self.was_inexact |= is_call and macro is not None and not _is_itself(macro, token)
                done.append(token)
                continue
            hidden, arguments = token.hidden, dict[str, list[Token]]()
            if macro.parameters is not None:
                before = len(pending)
                arguments, close = _arguments(macro, following)
                self._count_expanded(before - len(pending) + len(macro.parameters))
                hidden = hidden if hidden is close.hidden else hidden & close.hidden
            hidden = _joined(hidden, frozenset([token.text]))
            result = self._result(token.text, macro, arguments)
            pending += [
                Token(text, spaced, _joined(own, hidden) if own else hidden)
                for text, spaced, own in reversed(result)
            ]
            if result and result[0].is_spaced != token.is_spaced:
                pending[-1] = pending[-1]._replace(is_spaced=token.is_spaced)
        self._depth -= 1
        return done

    def _count_expanded(self, tokens: int) -> None:
        self.count(tokens)
        limits.TOKENS_OF_ONE_MACRO.check(self._tokens_made - self._tokens_before_call)

    def _result(self, name: str, macro: Macro, arguments: dict[str, list[Token]]) -> list[Token]:
        if name == "__LINE__":
            return [Token(str(self._line()))]
        if name == "__COUNTER__":
            self._counter += 1
            self.used_extension = True
            return [Token(str(self._counter - 1))]
        if name == "_Pragma":
            return [Token(f"_Pragma({_spelled(self.expand(arguments['text']))})")]
        self._count_expanded(macro.size)
        return macro.body if macro.is_plain else self._substitute(macro, arguments)

    def _substitute(self, macro: Macro, arguments: dict[str, list[Token]]) -> list[Token]:
        rest = macro.parameters[-1] if macro.parameters and macro.is_variadic else None
        body = self._with_options_chosen(macro.body, arguments[rest]) if rest else macro.body
        expanded: dict[str, list[Token]] = {}
        result: list[Token] = []
        for index, token in enumerate(body):
            before = body[index - 1].text if index else ""
            after = body[index + 1].text if index + 1 < len(body) else ""
            if token.text == "##" or (token.text == "#" and after in arguments):
                continue
            piece = arguments.get(token.text, [token])
            if token.text in arguments:
                if before in ("#", "##") or after == "##":
                    self.was_inexact |= any(self._is_foreign(each.text) for each in piece)
                else:
                    if token.text not in expanded:
                        expanded[token.text] = self.expand(piece)
                    piece = expanded[token.text]
                self._count_expanded(_size_of(piece))
                if before == "#":
                    piece = [Token(_as_string(piece))]
                    token, before = body[index - 1], body[index - 2].text if index > 1 else ""
            first, *others = piece or [Token("")]
            if before != "##" or not result:
                result += [first._replace(is_spaced=token.is_spaced), *others]
            elif token.text == rest and result[-1].text == ",":  # GNU drops this comma.
                result[-1:] = [result[-1], *piece] if piece else []
            else:
                result[-1:] = [Token(result[-1].text + first.text, result[-1].is_spaced), *others]
                self._count_expanded(len(result[-1 - len(others)].text) // _CHARACTERS_PER_TOKEN)
        return [token for token in result if token.text]

    def _with_options_chosen(self, body: list[Token], rest: list[Token]) -> list[Token]:
        if all(token.text != "__VA_OPT__" for token in body):
            return body
        self.used_extension = True
        has_rest, tokens, chosen = bool(self.expand(rest)), iter(body), []
        for token in tokens:
            if token.text != "__VA_OPT__":
                chosen.append(token)
                continue
            try:
                inside = _arguments(Macro(["all"], True, []), tokens.__next__)[0]["all"]
            except StopIteration:
                raise UnreadableError from None
            chosen += inside if has_rest else [Token("")]
        return chosen


def _arguments(
    macro: Macro, following: Callable[[], Token]
) -> tuple[dict[str, list[Token]], Token]:
    names = macro.parameters or []
    values: list[list[Token]] = [[]]
    following()
    depth = 0
    while (token := following()).text != ")" or depth:
        depth += (token.text == "(") - (token.text == ")")
        if (
            token.text == ","
            and not depth
            and not (macro.is_variadic and len(values) == len(names))
        ):
            values.append([])
        else:
            values[-1].append(token)
    values += [[]] * (len(names) - len(values))
    return dict(zip(names, values, strict=False)), token


@functools.lru_cache(1024)
def _joined(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    """Tokens from the same macros share one set."""
    both = first | second
    limits.MACRO_DEPTH.check(len(both))
    return both


def _size_of(tokens: Sequence[Token]) -> int:
    return len(tokens) + sum([len(token.text) for token in tokens]) // _CHARACTERS_PER_TOKEN


def _is_itself(macro: Macro, token: Token) -> bool:
    """`#define A A` is harmless however often it is expanded."""
    return len(macro.body) == 1 and macro.body[0].text == token.text


def _spelled(tokens: Iterable[Token]) -> str:
    return "".join(" " * token.is_spaced + token.text for token in tokens).lstrip()


def _as_string(tokens: Iterable[Token]) -> str:
    escaped = _spelled(tokens).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
