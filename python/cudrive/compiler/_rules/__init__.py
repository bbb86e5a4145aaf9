"""The edits that make a source mean under NVRTC what it means under nvcc.

A rule changes words, or records a doubt where it cannot be sure. It runs only on a unit that has
one of its words somewhere, so most sources reach the compiler as they were written.
"""

from collections.abc import Callable, Iterator

from cudrive.compiler._reader.declarations import Program
from cudrive.compiler._reader.edits import Edits
from cudrive.compiler._unit import Unit

from . import doubts, language, layout, references

Rule = Callable[[Program, Edits], None]


def for_either_compiler(unit: Unit) -> Iterator[Rule]:
    if not unit.words.isdisjoint(references.TEMPLATES):
        references.add_header(unit)
        yield references.declare_references


def for_nvrtc(unit: Unit) -> Iterator[Rule]:
    yield from for_either_compiler(unit)
    if layout.may_apply(unit.words):
        yield layout.agree_on_layout
    for rule, words in language.RULES:
        if not unit.words.isdisjoint(words):
            yield rule
    if language.has_wide_text(unit.words):
        yield language.escape_wide_text
    yield from doubts.for_unit(unit)
