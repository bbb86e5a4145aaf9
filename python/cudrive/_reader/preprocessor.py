"""Follow a unit's directives, and give its live code as words that remember where they came from.

The unit can then be written out as one text, with edits. That text is the user's own but for three
things: headers stand in their places, dead branches are gone, and a macro call with an edit in it
is expanded. Each condition is asked again there, so that the compiler reports a wrong guess.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from . import limits
from .macros import Expander, Macro, Token, UnreadableError, definition, tokens_in
from .questions import Guesser, OpenQuestion, Outside, Question

if TYPE_CHECKING:
    from cudrive.compiler._headers.unit import File, Unit

Condition = tuple[str, int, int]
"""A file's name, the index of a directive in it, and how often that was read before."""

_WRONG_GUESS = re.compile(r"cudrive-condition-(\d{1,9})")
_COST_OF_AN_INCLUDE = 50  # In tokens.
_OPENERS = ("if", "ifdef", "ifndef")
_ALTERNATIVES = ("elif", "elifdef", "elifndef", "else")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}({self.line})"


class Run(NamedTuple):
    """A token of the text, or a whole macro call, and the words that it stands for."""

    pieces: list[int]
    words: range
    is_exact: bool = True


class Reading:
    def __init__(self, unit: "Unit", outside: Outside, verdicts: Mapping[Condition, bool]) -> None:
        """`verdicts` has what the compiler said of conditions."""
        self.words: list[str] = []
        self.places: list[Place] = []
        self.pieces: list[str | Place] = []
        """The text to write out. A place stands for a `#line`."""
        self.must_expand: list[int] = []
        """Words that come from `__COUNTER__` or `__VA_OPT__`, which NVRTC does not expand."""
        self.open_questions: dict[Question, OpenQuestion] = {}
        """The conditions that nvcc may answer otherwise than NVRTC."""
        self.pragmas: list[tuple[int, str]] = []
        """Each `#pragma`, after the index of the word that follows it."""
        self._origins: list[int | Run] = []
        self._guesses: list[tuple[Condition, bool]] = []
        self._unit, self._assumed, self._verdicts = unit, outside.assumed, verdicts
        self._place = Place("", 0)
        self._expander = Expander(lambda: self._place.line, lambda name: name in outside.macros())
        self._guesser = Guesser(unit, self._expander, outside)
        self._pushed: dict[str, list[Macro | None]] = {}
        self._visits: Counter[tuple[str, int]] = Counter()
        self._read_once: set[str] = set()
        self._read_before: set[str] = set()
        self.preamble_size = 0
        """How many pieces come before the source itself, and so outside its `extern "C"`."""
        self._read()

    def run_of(self, word: int) -> Run:
        origin = self._origins[word]
        return origin if isinstance(origin, Run) else Run([origin], range(word, word + 1))

    def corrections(self, log: str) -> dict[Condition, bool]:
        numbers = map(int, _WRONG_GUESS.findall(log))
        wrong = (self._guesses[number] for number in numbers if number < len(self._guesses))
        return {condition: not value for condition, value in wrong}

    def _read(self) -> None:
        stream, expander = self._live_unit(), self._expander
        ahead: list[tuple[Token, int, Place]] = []
        pieces: list[int] = []

        def peek() -> str:
            if not ahead and (item := next(stream, None)):
                ahead.append(item)
            return ahead[0][0].text if ahead else ""

        def take() -> Token | None:
            if not peek():
                return None
            pieces.append(ahead[0][1])
            return ahead.pop()[0]

        while item := ahead.pop() if ahead else next(stream, None):
            token, piece, place = item
            if token.text not in expander.macros:
                self.words.append(token.text)
                self.places.append(place)
                self._origins.append(piece)
                continue
            pieces, start = [piece], len(self.words)
            expander.used_extension = expander.was_inexact = False
            self.words += (each.text for each in expander.expand([token], peek, take))
            run = Run(pieces, range(start, len(self.words)), not expander.was_inexact)
            self.places += [place] * len(run.words)
            self._origins += [run] * len(run.words)
            self.must_expand += run.words[:1] if expander.used_extension else ()

    def _live_unit(self) -> Iterator[tuple[Token, int, Place]]:
        yield from self._live(self._unit.preamble, 0)
        self.preamble_size = len(self.pieces)
        yield from self._live(self._unit.main, 0)

    def _live(self, file: "File", depth: int) -> Iterator[tuple[Token, int, Place]]:
        limits.INCLUDE_DEPTH.check(depth)
        text, pieces = file.text, self.pieces
        self._read_before.add(file.alias)
        self._move_to(Place(file.name, 1))
        open_conditions: list[bool] = []  # Whether each has had its live branch.
        dead_from: int | None = None  # How many conditions were open where the dead code began.
        index, after_line_end = 0, False
        while index < len(text.tokens):
            gap, token = text.gaps[index], text.tokens[index]
            if end := text.directives.get(index):
                self._count_lines(text.spelling(index, end + 1))
                name = text.tokens[index + 1]
                if name in _OPENERS:
                    open_conditions.append(False)
                if name in (*_OPENERS, *_ALTERNATIVES, "endif"):
                    if not open_conditions:
                        raise UnreadableError
                    if dead_from in (None, len(open_conditions)):
                        is_live = name == "endif" or (
                            not open_conditions[-1] and self._holds(file, index)
                        )
                        open_conditions[-1] |= is_live
                        dead_from = None if is_live else len(open_conditions)
                    if name == "endif":
                        open_conditions.pop()
                elif dead_from is None and (header := self._obey(file, index)):
                    place = self._place
                    yield from self._live(header, depth + 1)
                    self._place = place
                if dead_from is None:
                    self._move_to(self._place)
                index = end + 1
                continue
            if "\n" in gap:
                self._count_lines(gap)
            if dead_from is None:
                pieces += (gap, token)
                if token and token != "\n":
                    yield Token(token, after_line_end or bool(gap)), len(pieces) - 1, self._place
            after_line_end = token == "\n"
            if "\n" in token:
                self._count_lines(token)
            index += 1
        if open_conditions:
            raise UnreadableError
        pieces.append("\n\n")  # Twice, as a file may end in a backslash.

    def _count_lines(self, text: str) -> None:
        self._place = Place(self._place.file, self._place.line + text.count("\n"))

    def _move_to(self, place: Place) -> None:
        self._place = place
        self.pieces.append(place)

    def _obey(self, file: "File", index: int) -> "File | None":
        """Carry out a directive that is no condition. Return the header to read next, if any."""
        text, macros = file.text, self._expander.macros
        end = text.directives[index]
        name, rest = text.tokens[index + 1], tokens_in(text, index + 2, end)
        subject = rest[0].text if rest else ""
        written = text.spelling(index, end)
        if name == "define" and rest:
            macros[subject] = definition(rest[1:])
        elif name == "undef":
            macros.pop(subject, None)
            self._guesser.undefined.add(subject)
        elif name == "include":
            header = self._unit.header_named_at(file, index + 2) or self._computed(rest)
            found, spelling = self._unit.include(file, header, self._place.line - 1)
            if found:
                return self._unless_done_with(found)
            self._guesser.libraries_included += 1
            written = f"#include {spelling}"
        elif name == "line" or name.isdigit():
            self._renumber(self._expander.expand(rest if name == "line" else [Token(name), *rest]))
            return None
        elif name == "pragma" and subject == "once":
            self._read_once.add(file.alias)
            return None
        elif name == "pragma" and subject in ("push_macro", "pop_macro") and len(rest) > 2:
            self._push_or_pop(rest[2].text.strip('"'), is_push=subject == "push_macro")
        elif name == "pragma":
            self.pragmas.append((len(self.words), " ".join(token.text for token in rest)))
        self.pieces.append(Place(self._place.file, self._place.line - 1 - written.count("\n")))
        self.pieces.append(written + "\n")
        return None

    def _unless_done_with(self, header: "File") -> "File | None":
        if header.alias in self._read_once or header.text.guard in self._expander.macros:
            return None
        if header.alias in self._read_before:
            self._expander.count(header.text.size + _COST_OF_AN_INCLUDE)
        return header

    def _computed(self, tokens: list[Token]) -> str:
        expanded = self._expander.expand(tokens)
        return "".join(" " * each.is_spaced + each.text for each in expanded).lstrip()

    def _renumber(self, tokens: list[Token]) -> None:
        if not tokens or not re.fullmatch("[0-9]{1,10}", tokens[0].text):
            raise UnreadableError
        file = tokens[1].text[1:-1] if len(tokens) > 1 else self._place.file
        self._place = Place(file, int(tokens[0].text))

    def _push_or_pop(self, name: str, *, is_push: bool) -> None:
        macros, stack = self._expander.macros, self._pushed.setdefault(name, [])
        if is_push:
            stack.append(macros.get(name))
        elif stack:
            macros.pop(name, None)
            if macro := stack.pop():
                macros[name] = macro

    def _holds(self, file: "File", index: int) -> bool:
        text = file.text
        name, end = text.tokens[index + 1], text.directives[index]
        if name == "else":
            return True
        kind = name.removeprefix("el")
        condition = (file.alias, index, self._visits[file.alias, index])
        self._visits[file.alias, index] += 1
        guess, question, reason = self._guesser.guess(file, kind, index + 2, end)
        place, is_negated = Place(self._place.file, self._place.line - 1), kind == "ifndef"
        if question in self._assumed:
            return self._assumed[question] != is_negated
        if reason:  # NVRTC's own answer is worth no more than the other.
            self.open_questions.setdefault(question, OpenQuestion(guess, f"{place}: {reason}"))
            return guess != is_negated
        value = self._verdicts.get(condition, guess != is_negated)
        objection = f'#line 1 "cudrive-condition-{len(self._guesses)}"\n#wrong\n'
        self._guesses.append((condition, value))
        self.pieces += (
            place,
            f"#{kind} {self._unit.spelling(file, index + 2, end)}\n",
            "#else\n" * value + f"{objection}#endif\n",
        )
        return value
