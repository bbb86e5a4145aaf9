"""Put a unit through a compiler, with the edits and the repairs that it turns out to need."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from cudrive._image.ptx import undefined_functions
from cudrive._reader import limits
from cudrive._reader.declarations import Program
from cudrive._reader.edits import Edits
from cudrive._reader.lexer import is_name
from cudrive._reader.macros import UnreadableError
from cudrive._reader.preprocessor import Condition, Reading
from cudrive._reader.questions import OpenQuestion, Outside, Question

from ._diagnostics import problems_in
from ._headers.unit import Unit
from ._image import Ask, DeclaredKernel, Outcome, Questions
from ._rules import Rule
from ._rules.library_calls import objections_in

Attempt = Callable[[str, Sequence[str]], Outcome]
"""Compile a text with name expressions."""

_QUESTIONS_FILE = "cudrive-questions"
# Unused, and "this pragma must precede a statement": what leaving code out brings about.
_QUIET = "#pragma nv_diag_suppress 177,550,607,609\n"


class _WrongGuessError(Exception):
    """The compiler took another branch than the reader did, or a name for another function."""


class Translation:
    def __init__(
        self,
        unit: Unit,
        attempt: Attempt,
        outside: Outside,
        name_expressions: Sequence[str] = (),
        ask: Ask | None = None,
    ) -> None:
        self._unit, self._attempt, self._outside = unit, attempt, outside
        self._expressions, self._ask = list(name_expressions), ask
        self._verdicts: dict[Condition, bool] = {}
        self._own_calls: set[int] = set()
        """The words that look like calls of the library's functions, and are not."""
        self._compilations = 0

    @property
    def open_questions(self) -> Mapping[Question, OpenQuestion]:
        return self._reading.open_questions if self._has_open_questions and self._reading else {}

    @functools.cached_property
    def _has_open_questions(self) -> bool:
        """Look at every word and not only the conditions, which may use any through a macro."""
        unit = self._unit
        if not unit.has_conditions:
            return False
        headers = unit.system_headers if "__has_include" in unit.words else ()
        names = [*filter(is_name, unit.words), *(f"<{header}>" for header in headers)]
        return any(map(self._outside.doubt_about, names))

    def compile(
        self, rules: Iterable[Rule], *, repairs: bool = False, relocatable: bool = False
    ) -> Outcome:
        rules = list(rules)
        while True:
            try:
                return self._compile(rules, repairs, relocatable)
            except _WrongGuessError:
                pass

    @functools.cached_property
    def _reading(self) -> Reading | None:
        try:
            return Reading(self._unit, self._outside, self._verdicts)
        except (UnreadableError, RecursionError):
            return None

    @functools.cached_property
    def _program(self) -> Program | None:
        try:
            return Program(self._reading) if self._reading else None
        except (UnreadableError, RecursionError):
            return None

    def _compile(self, rules: list[Rule], repairs: bool, relocatable: bool) -> Outcome:
        # NVRTC takes every function for device code. That does no harm while it compiles and is
        # unused, except in relocatable code, which keeps unused functions.
        outcome = None
        needs_reading = bool(rules) or not self._unit.is_complete or self._has_open_questions
        if not needs_reading and not (repairs and relocatable):
            outcome = self._with_questions(self._unit.text(*self._unit.plain))
            if not repairs or not _has_source_errors(outcome):
                return outcome
        program = self._program
        if program is None:
            return self._unread(outcome, is_in_doubt=bool(rules) or self._has_open_questions)
        edits = Edits(program.reading)
        for rule in rules:
            rule(program, edits)
        for word in self._own_calls:
            edits.wrappers.pop(word, None)
        if outcome is None and not (repairs and relocatable):
            outcome = self._edited(edits)
            if not repairs or not _has_source_errors(outcome):
                return outcome
        return self._repaired(program, edits, outcome, relocatable)

    def _unread(self, outcome: Outcome | None, *, is_in_doubt: bool) -> Outcome:
        """Brackets do not match: the source or a guess is wrong, or CUDA's macros hold some."""
        if self._reading and (outcome is None or self._unit.has_conditions):
            outcome = self._edited(Edits(self._reading))
        outcome = outcome or self._with_questions(self._unit.text(*self._unit.plain))
        doubt = f"{self._unit.main.name}: cudrive could not read the source to compare it with nvcc"
        return outcome._replace(doubts=[doubt] if is_in_doubt else [])

    def _repaired(
        self, program: Program, edits: Edits, failure: Outcome | None, relocatable: bool
    ) -> Outcome:
        from ._host.code import HostCode

        is_marked = any(
            each.is_device or each.name == "main" for each in program.every_declaration()
        )
        if not is_marked:  # The user forgot `__global__`. Leaving all out would hide that.
            return failure or self._edited(edits)
        roots, spared = re.findall(r"\w+", " ".join(self._expressions)), set[str]()
        while True:
            repaired = edits.copy()
            host = HostCode(program, repaired, spared)
            host.leave_out_unnamed(roots, only_functions=failure is None)
            outcome = failure if failure and repaired == edits else self._edited(repaired, _QUIET)
            while _has_source_errors(outcome):
                labelled = self._checked(self._unit.text(*repaired.render(host.labels())), ())
                if not host.repair(problems_in(labelled.log)):
                    break
                outcome = self._edited(repaired, _QUIET)
            symbols = re.findall(r"Unresolved extern function '([\w$]+)'", outcome.log)
            symbols += undefined_functions(outcome.ptx)
            missed = host.missed_among(symbols, may_be_external=relocatable)
            missed |= host.missed_in(problems_in(outcome.log))
            if missed <= spared:
                return outcome._replace(doubts=[*outcome.doubts, *host.doubts()])
            spared |= missed

    def _edited(self, edits: Edits, first: str = "") -> Outcome:
        edits = edits.copy()  # Rendering adds its own doubts.
        outcome = self._with_questions(first + self._unit.text(*edits.render()))
        return outcome._replace(doubts=list(dict.fromkeys(edits.doubts)))

    def _with_questions(self, text: str) -> Outcome:
        program = self._program if self._ask else None
        kernels = _kernels_of(program) if program else []
        questions = self._ask(kernels, self._expressions) if self._ask else Questions()
        if questions.text or questions.expressions:
            expressions = list(dict.fromkeys([*self._expressions, *questions.expressions]))
            asking = f'{text}#line 1 "{_QUESTIONS_FILE}"\n{questions.text}\n'
            outcome = self._checked(asking, expressions)
            if outcome.code is not None and _QUESTIONS_FILE not in outcome.log:
                return outcome
            if not re.search(rf"{_QUESTIONS_FILE}|__nv_name_map|cudrive-names", outcome.log):
                return outcome
        return self._checked(text, self._expressions)

    def _checked(self, text: str, expressions: Sequence[str]) -> Outcome:
        self._compilations += 1
        limits.COMPILATIONS.check(self._compilations)
        outcome = self._attempt(text, expressions)
        if outcome.code is not None:
            return outcome
        reading = self._reading if "cudrive-condition-" in text else None
        if reading and (corrections := reading.corrections(outcome.log)):
            self._verdicts |= corrections
            self._own_calls.clear()  # The words will have other numbers.
            for name in ("_reading", "_program"):
                vars(self).pop(name, None)
            raise _WrongGuessError
        if own_calls := objections_in(outcome.log) - self._own_calls:
            self._own_calls |= own_calls
            raise _WrongGuessError
        return outcome


def _has_source_errors(outcome: Outcome) -> bool:
    return outcome.code is None and bool(problems_in(outcome.log))


def _kernels_of(program: Program) -> list[DeclaredKernel]:
    functions = [each for each in program.declarations if each.is_function]
    overloads = Counter(
        (each.scope, each.name) for each in functions if each.body or "__global__" not in each.head
    )
    kernels = {}
    for each in functions:
        if "__global__" in each.head and each.body and each.parameters:
            first = each.names[0]
            while program.words[first - 1] == "::" and program.words[first - 2] != "void":
                first -= 2
            name = "::".join([*each.scope, "".join(program.words[first : each.names[0] + 1])])
            items = program.items(each.parameters)
            is_empty = program.words[each.parameters + 1 : each.parameters + 3] == ["void", ")"]
            kernels[name] = DeclaredKernel(
                name,
                0 if is_empty else len(items),
                each.template is not None,
                overloads[each.scope, each.name] > 1,
            )
    return list(kernels.values())
