"""Whether a test expected a fault or a finding, which it shows by naming cudrive's class."""

from __future__ import annotations

import ast
import functools
import gc
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType

import pytest

from cudrive._simulator import findings
from cudrive.warnings import CudriveWarning, SimulatorWarning

# What `pytest.raises` and `assertRaises` call the classes that they were given.
_EXPECTATIONS = ("expected_exceptions", "expected_exception", "expected")


def is_allowed(finding: SimulatorWarning) -> bool:
    """Whether a filter or `pytest.warns` lets pass, by name, a finding that was just given."""
    actions = findings.actions_by_name(str(finding))
    if actions and actions[0] != "error":
        return True
    # Nothing in pytest says which `warns` blocks are open, but one of them has recorded it.
    return any(
        SimulatorWarning in getattr(each, "expected_warning", ())
        and any(record.message is finding for record in each)
        for each in gc.get_objects()
        if issubclass(type(each), pytest.WarningsRecorder)
    )


class Thrown:
    """A fault or a finding, from the moment at which it is raised."""

    def __init__(self, error: Exception) -> None:
        self.error = error
        self._will_be_named = _is_caught_by_name(error, traceback.walk_stack(sys._getframe()))

    def was_expected(self) -> bool:
        """Whether the statement that caught it names one of cudrive's classes."""
        # A traceback begins where its exception was last caught, but `assertRaises` discards it.
        if caught := self.error.__traceback__:
            return _is_caught_by_name(self.error, [(caught.tb_frame, caught.tb_lineno)])
        return self._will_be_named


def _is_caught_by_name(error: Exception, places: Iterable[tuple[FrameType, int]]) -> bool:
    """Python does not record which clause catches an exception, so the source is asked."""
    for frame, line in places:
        if frame.f_globals.get("__name__", "").startswith("cudrive."):
            continue
        for clause in _clauses_around(_tree_of(frame.f_code.co_filename), line):
            named = _classes_in(clause, frame) if clause else [BaseException]
            if catching := [each for each in named if isinstance(error, each)]:
                return any(_is_specific(each) for each in catching)
    return False


def _is_specific(named: type[BaseException]) -> bool:
    return named is not CudriveWarning and named.__module__.startswith("cudrive.")


@functools.lru_cache(maxsize=32)
def _tree_of(file: str) -> ast.AST:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # It is a template, say, or has changed since it was imported.
        return ast.Module([], [])


def _clauses_around(node: ast.AST, line: int) -> Iterator[ast.expr | None]:
    """What follows each `except` and `with` that covers a line, innermost first."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _clauses_around(child, line)
    body = getattr(node, "body", None)
    if isinstance(body, list) and body and body[0].lineno <= line <= body[-1].end_lineno:
        yield from (handler.type for handler in getattr(node, "handlers", ()))
        yield from (item.context_expr for item in reversed(getattr(node, "items", ())))


def _classes_in(clause: ast.expr, frame: FrameType) -> list[type[BaseException]]:
    values = [_value_of(node, frame) for node in ast.walk(clause)]
    values += [inspect.getattr_static(v, name, None) for v in values for name in _EXPECTATIONS]
    values += [item for value in values if isinstance(value, tuple) for item in value]
    return [v for v in values if isinstance(v, type) and issubclass(v, BaseException)]


def _value_of(node: ast.AST, frame: FrameType) -> object:
    """What a dotted name stands for. It runs none of the test's code."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value_of(node.value, frame), node.attr, None)
    if isinstance(node, ast.Name):
        return {**frame.f_builtins, **frame.f_globals, **frame.f_locals}.get(node.id)
    return None
