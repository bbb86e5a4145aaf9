"""Caches that last as long as a context."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from cudrive import _core
from cudrive.driver import LogicError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_results_without_context: dict[Any, Any] = {}


def context_dependent_memoize(
    func: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """Cache the results of `func` for each context and set of (hashable) arguments.

    Use it on functions that compile kernels. A context's results go when it is detached or dropped.
    """

    @functools.wraps(func)
    def memoized(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            results = _core.context_cache()
        except LogicError:
            results = _results_without_context
        key = (func, args, frozenset(kwargs.items())) if kwargs else (func, args)
        result: _Result
        try:
            result = results[key]
        except KeyError:
            pass
        else:
            return result
        # Outside `except`, so that an error in `func` does not show a KeyError as its cause.
        result = results.setdefault(key, func(*args, **kwargs))
        return result

    return memoized


def clear_context_caches() -> None:
    """Drop every result that `context_dependent_memoize` holds, for all contexts."""
    _results_without_context.clear()
    _core.clear_context_caches()
