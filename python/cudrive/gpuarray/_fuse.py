"""`fuse`, which runs a Python function of arrays as one kernel."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cudrive._arrays.fuse import Replay, Trace
from cudrive._arrays.kernels import CACHE, remembered
from cudrive._arrays.operands import Deferred, as_operand, scalar_kind
from cudrive._core import cached_alloc, context_cache

from ._array import GPUArray
from ._captured import Captured
from ._traced import FusionError, TracedArray, TracedScalar

Result = TypeVar("Result")

#: Arguments that choose what a function does, and are no operands.
_SETTINGS = (type(None), bool, str, type, np.dtype)
#: How many traces are kept that differ only in the values of scalars, such as a slice's start.
_VARIANTS_KEPT = 8


class _Variant(NamedTuple):
    replay: Replay
    container: Callable[[list[GPUArray]], Any]  # Puts the results in what the function returned.


def fuse(function: Callable[..., Result]) -> Callable[..., Result]:
    """Return a function with the results of `function`, which computes them in one kernel.

    `function` takes arrays and scalars, and returns an array or a tuple of them. It may use
    operators, `cumath`, `where` and the other element-wise functions, views, and a reduction as a
    result's last step; anything else raises `FusionError`. It is called, with stand-ins, once for
    each combination of dtypes and layouts. The returned function also takes `stream=`.
    """
    if not callable(function):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    return functools.wraps(function)(_Fused(function).as_function())


class _Fused:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._captured: Captured | None = None
        self._epoch = object()  # Stands in the cache for the function with its captured values.

    def as_function(self) -> Callable[..., Any]:
        def fused(*args: Any, stream: Any = None, **kwargs: Any) -> Any:
            if self._captured is not None and self._captured.has_changed():
                self._captured, self._epoch = None, object()
            values = [*args, *kwargs.values()]
            described: list[Any] = [self._epoch, tuple(kwargs)]
            allocator = None
            for place, value in enumerate(values):
                if type(value) is not GPUArray:
                    if isinstance(value, Deferred):  # One fused function calls another.
                        return self._function(*args, **kwargs)
                    if type(value) in (float, int) or _is_setting(value):
                        described.append(
                            type(value) if type(value) in (float, int) else repr(value)
                        )
                        continue
                    value = values[place] = as_operand(value, stream)
                    if not isinstance(value, GPUArray):
                        described.append((type(value), scalar_kind(value)))
                        continue
                    described.append(value._plain)
                described.append(value._layout)
                allocator = allocator or value.allocator
            key = tuple(described)
            try:
                variants = context_cache()[CACHE][key]
            except KeyError:
                variants = ()
            for replay, container in variants:
                results = replay.run(values, allocator or cached_alloc, stream)
                if results is not None:
                    return container(results)

            variant = self._traced(values, list(kwargs))
            self._captured = Captured(self._function)
            kept: list[_Variant] = remembered(key, list)
            kept[:] = [variant, *kept[: _VARIANTS_KEPT - 1]]
            results = variant.replay.run(values, allocator or cached_alloc, stream)
            assert results is not None, "a trace holds for the values that it was made with"
            return variant.container(results)

        return fused

    def _traced(self, values: Sequence[Any], keywords: Sequence[str]) -> _Variant:
        trace = Trace(values)
        stand_ins = [_stand_in(trace, slot) for slot in range(len(values))]
        positional = len(values) - len(keywords)
        named = dict(zip(keywords, stand_ins[positional:], strict=True))
        returned = self._function(*stand_ins[:positional], **named)

        results, container = [returned], _only
        if isinstance(returned, tuple | list):
            results, container = list(returned), getattr(returned, "_make", type(returned))
        for result in results:
            if not isinstance(result, TracedArray) or result._trace is not trace:
                what = "another array" if isinstance(result, GPUArray) else repr(result)
                raise FusionError(
                    "a fused function must return arrays that it computes from its arguments, "
                    f"alone or in a tuple, and not {what}"
                )
        name = "_".join(re.findall("[A-Za-z0-9]+", getattr(self._function, "__name__", "")))
        replay = Replay(f"fused_{name}", trace, [result._as_result() for result in results])
        # The stand-ins may outlive this call, and must not keep its arrays.
        trace.values = [None if isinstance(each, GPUArray) else each for each in trace.values]
        return _Variant(replay, container)


def _only(results: list[GPUArray]) -> Any:
    return results[0]


def _is_setting(value: Any) -> bool:
    if type(value) is tuple:
        return all(isinstance(each, int | float) or _is_setting(each) for each in value)
    return isinstance(value, _SETTINGS)


def _stand_in(trace: Trace, slot: int) -> Any:
    value = trace.values[slot]
    if isinstance(value, GPUArray):
        load = trace.load(value._layout, slot)
        return TracedArray(trace, load, value._layout, value._plain, is_shared=True)
    return value if _is_setting(value) else TracedScalar(trace, slot)
