"""What a condition asks about macros and headers, and whether NVRTC can answer for nvcc."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from . import conditions
from .lexer import Text, is_name
from .macros import Expander, Token, UnreadableError

if TYPE_CHECKING:
    from cudrive.compiler._headers.unit import File, Unit

Question = tuple[object, ...]
"""Conditions with the same question have the same value."""

# The reader knows few of the macros that CUDA's headers define.
_CUDA_MACRO = re.compile("_*(?:cu|CU|NV|CCCL|LIBCUDACXX|THRUST)")
_DEFINED = "defined "  # With a name after it, this is one word, which no macro replaces.


class OpenQuestion(NamedTuple):
    answer: bool
    """The one that the reader took, as if all that is in doubt were undefined."""
    doubt: str


class Outside(NamedTuple):
    """What the reader is told of the macros that are not the user's."""

    macros: Callable[[], Mapping[str, str]]
    """Those that it takes for defined. A mistake here costs a compilation, no more."""
    doubt_about: Callable[[str], str | None] = lambda _: None
    """Why nvcc may have a macro, or a header with its brackets, that NVRTC has not."""
    assumed: Mapping[Question, bool] = {}
    """Answers that the reader takes without asking the compiler."""


class Guesser:
    def __init__(self, unit: "Unit", expander: Expander, outside: Outside) -> None:
        self.undefined: set[str] = set()
        """The names that the user has undefined, which settles them for both compilers."""
        self.libraries_included = 0
        self._unit, self._expander, self._outside = unit, expander, outside

    def guess(self, file: "File", kind: str, start: int, end: int) -> tuple[bool, Question, str]:
        """Return a condition's value, its question, and why that is open, or "".

        `#ifndef` is taken for `#ifdef`.
        """
        if kind == "if":
            tokens = self._expander.expand(self._with_tests_made(file, start, end))
            words = [token.text for token in tokens]
        else:
            words = [self._is_defined(file.text.tokens[start])]
        doubts = {word: self._doubt_about(word.removeprefix(_DEFINED)) for word in words}
        reason = next(filter(None, doubts.values()), "")
        unknown = {word for word in doubts if doubts[word] or self._may_be_cudas(word)}
        if reason and self._value(words, unknown) is not None:
            reason = ""
        return bool(self._value(words, set())), (self.libraries_included, *words), reason

    def _with_tests_made(self, file: "File", index: int, end: int) -> Iterator[Token]:
        words = file.text.tokens
        while index < end:
            word, following = words[index], index + 1
            if word in ("defined", "__has_include"):
                subject = index + 1 + (words[index + 1] == "(")
                try:
                    following = 1 + (
                        words.index(")", subject, end) if subject > index + 1 else subject
                    )
                except ValueError:
                    raise UnreadableError from None
                if word == "defined":
                    word = self._is_defined(words[subject])
                else:
                    header = self._unit.header_named_at(file, subject)
                    word = "1" if self._unit.has_include(file, header) else _DEFINED + header
            yield Token(word)
            index = following

    def _is_defined(self, name: str) -> str:
        if name in self._expander.macros:
            return str(int(name != "__COUNTER__"))
        return "0" if name in self.undefined else _DEFINED + name

    def _doubt_about(self, name: str) -> str | None:
        return None if name in self.undefined else self._outside.doubt_about(name)

    def _may_be_cudas(self, word: str) -> bool:
        name = word.removeprefix(_DEFINED)
        return bool(_CUDA_MACRO.match(name)) and name not in self._outside.macros()

    def _value(self, words: list[str], unknown: set[str]) -> bool | None:
        values: list[str] = []
        for word in words:
            if word in unknown:
                values.append(conditions.UNKNOWN)
            elif word.startswith(_DEFINED):
                values.append(str(int(word.removeprefix(_DEFINED) in self._outside.macros())))
            elif is_name(word) and word in self._outside.macros() and word not in self.undefined:
                values += Text(self._outside.macros()[word]).tokens[:-1]
            else:
                values.append(word)
        return conditions.guess(values)
