"""Changes to the words of a reading, and the text that results."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from .preprocessor import Place, Reading

LABEL = "cudrive-part-"
DOUBT = "NVRTC could differ from nvcc"
"""Starts the message of a `static_assert` that an edit adds."""


class Edits:
    def __init__(self, reading: Reading) -> None:
        self.alignments: dict[int, str] = {}
        """The argument of an `alignas` to put before a word. A repair may withdraw it."""
        self.wrappers: dict[int, tuple[range, str]] = {}
        """Words to put in parentheses after a text, by the name of the function whose call they
        belong to. The compiler may have one withdrawn."""
        self.doubts: list[str] = []
        """Why the result may not be nvcc's, each with its place."""
        self._reading = reading
        self._texts = {word: reading.words[word] for word in reading.must_expand}
        self._directives: dict[int, str] = {}

    def copy(self) -> "Edits":
        other = Edits(self._reading)
        other.alignments, other.doubts = dict(self.alignments), list(self.doubts)
        other.wrappers = dict(self.wrappers)
        other._texts, other._directives = dict(self._texts), dict(self._directives)
        return other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Edits) and vars(self) == vars(other)

    __hash__ = None  # type: ignore[assignment]

    def text_of(self, word: int) -> str:
        return self._texts.get(word, self._reading.words[word])

    def replace(self, word: int, text: str) -> None:
        self._texts[word] = text

    def prepend(self, word: int, text: str) -> None:
        self._texts[word] = f"{text} {self.text_of(word)}"

    def append(self, word: int, text: str) -> None:
        self._texts[word] = f"{self.text_of(word)} {text}"

    def remove(self, start: int, end: int, replacement: str = "") -> None:
        """Take out the words from `start` up to `end`. Directives and pragmas among them stay."""
        for word in range(start, end):
            self.alignments.pop(word, None)
            self.wrappers.pop(word, None)
            if not self._reading.words[word].startswith("_Pragma("):
                self._texts[word] = ""
        self.append(end - 1, replacement)

    def direct(self, word: int, directive: str) -> None:
        """Put a directive before a word."""
        self._directives[word] = directive

    def doubt(self, word: int, reason: str) -> None:
        self.doubts.append(f"{self._reading.places[word]}: {reason}")

    def render(self, labels: Iterable[int] = ()) -> tuple[str, str]:
        """Return the text before the source, and the source.

        From each word in `labels` on, the compiler's messages give that word's index as the file.
        """
        reading, labelled = self._reading, set(labels)
        pieces = [
            piece if isinstance(piece, str) else _line(piece, with_file=not labelled)
            for piece in reading.pieces
        ]
        openings, closings = defaultdict[int, str](str), Counter[int]()
        for words, text in sorted(self.wrappers.values(), key=lambda each: -each[0].stop):
            openings[words[0]] += f" ({text}("  # Its commas may be in a macro's argument.
            closings[words[-1]] += 1
        changed = {*self._texts, *self.alignments, *self._directives, *labelled}
        changed |= {*openings, *closings}
        for run in {run.words: run for run in map(reading.run_of, changed)}.values():
            for piece in run.pieces:
                pieces[piece] = "\n" * pieces[piece].count("\n")
            spelled = " ".join(
                self._spelled(word, labelled, openings[word]) + "))" * closings[word]
                for word in run.words
            )
            pieces[run.pieces[0]] = f" {spelled} " if len(run.words) > 1 else spelled
            if not run.is_exact and not labelled and spelled.strip():
                self.doubt(
                    run.words[0],
                    "cudrive must edit this macro call, and cannot expand it. Write it out",
                )
        return "".join(pieces[: reading.preamble_size]), "".join(pieces[reading.preamble_size :])

    def _spelled(self, word: int, labelled: set[int], opening: str) -> str:
        place, text = self._reading.places[word], opening + self.text_of(word)
        if word in self.alignments:
            text = f" alignas({self.alignments[word]}) {text}"
        if word in labelled:
            text = _line(Place(f"{LABEL}{word}", place.line), with_file=True) + text
        if word in self._directives:
            text = f"\n{self._directives[word]}{_line(place, with_file=not labelled)}{text}"
        return text


def _line(place: Place, *, with_file: bool) -> str:
    line = max(place.line, 1)
    return f'\n#line {line} "{place.file}"\n' if with_file else f"\n#line {line}\n"
