"""Noticing when a variable that a traced function reads from outside has been given a new value."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_NUMBERS = (int, float, complex, np.generic)
_ABSENT = object()


class Captured:
    """The global and enclosing variables that a function names, as they are now.

    That includes those of the functions among them, and numbers that are a variable's attributes or
    items, as in `settings.step` or `settings["step"]`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._cells: list[tuple[CellType, Any]] = []
        self._entries: list[tuple[dict[str, Any], str, Any]] = []
        self._seen: set[FunctionType] = set()
        self._watch(function, set())
        self._watch(getattr(function, "__call__", None), set())  # noqa: B004 (an instance's method)

    def has_changed(self) -> bool:
        """Whether any of them has been assigned another object since."""
        for cell, value in self._cells:
            if cell.cell_contents is not value:
                return True
        for mapping, name, value in self._entries:
            if mapping.get(name, _ABSENT) is not value:
                return True
        return False

    def _watch(self, value: Any, names: set[str]) -> None:
        if isinstance(value, partial):
            value = value.func
        if inspect.ismethod(value):
            code = getattr(value, "__code__", None)
            self._watch(value.__self__, set(_names_in(code) if code else ()))
            value = value.__func__
        if isinstance(value, FunctionType):
            self._watch_function(inspect.unwrap(value))
            return
        mapping = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        self._entries += [
            (mapping, name, mapping[name])
            for name in names
            if name in mapping and isinstance(mapping[name], _NUMBERS)
        ]

    def _watch_function(self, function: Any) -> None:
        is_ours = str(getattr(function, "__module__", "")).startswith("cudrive.")
        if not isinstance(function, FunctionType) or is_ours or function in self._seen:
            return
        self._seen.add(function)
        names = set(_names_in(function.__code__))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has not been assigned yet.
                self._cells.append((cell, cell.cell_contents))
                self._watch(cell.cell_contents, names)
        for name in names & function.__globals__.keys():
            value = function.__globals__[name]
            if not isinstance(value, ModuleType):
                self._entries.append((function.__globals__, name, value))
            self._watch(value, names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield constant
