"""The edits that make a source mean under NVRTC what it means under nvcc.

A rule changes words, or records a doubt where it cannot be sure, which rules NVRTC out.
It runs only on a unit that has one of its words somewhere, so most sources reach the compiler as
they were written.
"""

import sys
from collections.abc import Callable, Iterator

from cudrive._reader.declarations import Program
from cudrive._reader.edits import Edits
from cudrive.compiler._headers import stand_ins
from cudrive.compiler._headers.unit import Unit

from . import doubts, language, layout, library_calls, references

Rule = Callable[[Program, Edits], None]


def for_either_compiler(unit: Unit) -> Iterator[Rule]:
    if not unit.words.isdisjoint(references.TEMPLATES):
        references.add_header(unit)
        yield references.declare_references


def for_nvrtc(unit: Unit) -> Iterator[Rule]:
    yield from for_either_compiler(unit)
    if unit.may_spell(layout.WORDS):
        yield layout.agree_on_layout
    for rule, words in language.RULES:
        if unit.may_spell(words):
            yield rule
    if unit.may_spell(stand_ins.LIBRARY_CALLS):
        yield library_calls.convert_calls
    has_other_int64 = sys.platform != "win32" and stand_ins.has_cuda_integers(unit)
    if has_other_int64 and unit.may_spell(language.WIDE_INTEGERS):
        yield language.make_int64_long
    if language.has_wide_text(unit.words):
        yield language.escape_wide_text
    yield from doubts.for_unit(unit)
