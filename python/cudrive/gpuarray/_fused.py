"""A fused function, which traces its original and replays the traces."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from cudrive._arrays.algorithms.fuse import Replay, Trace
from cudrive._arrays.algorithms.operands import Deferred, as_array, is_on_device
from cudrive._arrays.codegen.kernels import CACHE, remembered
from cudrive._arrays.model.streams import as_stream
from cudrive._core import cached_alloc, context_cache, device_writes

from ._array import GPUArray
from ._captured import FAILED_LOOK_UP, ORIGINALS, Captured, Mode, is_constant
from ._fusion_error import FusionError
from ._traced import NeedsMemoryOrder, TracedArray, TracedScalar, TracedTotal, lies_crosswise

#: How many traces are kept that differ only in the values of scalars, such as a slice's start.
_VARIANTS_KEPT = 8


@dataclass(slots=True)
class _Variant:
    replay: Replay
    container: Callable[[list[GPUArray]], Any]  # Puts the results in what the function returned.
    version: object  # That of the captured values with which it was traced.


def fused_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """What `fuse` returns."""
    fused = functools.wraps(function)(_Fused(function).as_function())
    ORIGINALS[fused] = function
    return fused


class _Fused:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._captured: Captured | None = None
        words = re.findall("[A-Za-z0-9]+", getattr(function, "__name__", ""))
        self._name = "_".join(["fused", *words])

    def _capture(self) -> Captured:
        captured = self._captured = Captured(self._function)
        return captured

    def as_function(self) -> Callable[..., Any]:
        identity = object()  # It stands for the function in the cache, and keeps nothing alive.

        def fused(*args: Any, stream: Any = None, **kwargs: Any) -> Any:
            captured = self._captured or self._capture()
            try:
                for look_up, expected in captured.guards:
                    if look_up() is not expected:
                        captured = self._capture()
                        break
            except FAILED_LOOK_UP:
                captured = self._capture()

            values = [*args, *kwargs.values()]
            described: list[Any] = [identity, *kwargs]
            mode, allocator = captured.mode, None
            for place, value in enumerate(values):
                if type(value) is not GPUArray:
                    if type(value) is float or type(value) is int:
                        described.append(type(value))
                        continue
                    if isinstance(value, Deferred):  # One fused function calls another.
                        return self._function(*args, **kwargs)
                    if not isinstance(value, GPUArray):
                        if _is_number(value) or is_constant(value):
                            described.append(type(value) if _is_number(value) else _spelled(value))
                            continue
                        if not is_on_device(value):
                            mode = max(mode, Mode.RETRACE)
                            continue
                        value = values[place] = as_array(value, stream)
                    if type(value) is not value._plain or lies_crosswise(value):
                        mode = Mode.UNFUSED
                    described.append(value._plain)
                described.append(value._layout)
                allocator = allocator or value.allocator
            allocator = allocator or cached_alloc

            key = tuple(described)
            try:
                variants = context_cache()[CACHE][key] if mode < _RETRACE else ()
            except KeyError:
                variants = ()
            for kept in variants:
                if kept.version is captured.version:
                    results = kept.replay.run(values, allocator, stream)
                    if results is not None:
                        return kept.container(results)

            variant = self._variant(captured, mode, key, values, list(kwargs))
            if variant is None:
                with nullcontext() if stream is None else as_stream(stream):
                    return _call(self._function, values, list(kwargs))
            results = variant.replay.run(values, allocator, stream)
            assert results is not None, "a trace holds for the values that it was made with"
            return variant.container(results)

        return fused

    def _variant(
        self, captured: Captured, mode: Mode, key: Any, values: list[Any], keywords: list[str]
    ) -> _Variant | None:
        """A new trace, which is kept if it can be replayed, or None if the call is not to fuse."""
        if mode is Mode.UNFUSED:
            return None
        if mode is Mode.RETRACE:
            return _Variant(*self._traced(mode, values, keywords), None)
        # The function has no effects, so it is safe to call it again in another way.
        try:
            variant = _Variant(*self._traced(mode, values, keywords), captured.version)
        except NeedsMemoryOrder:
            return None
        except Exception:
            if mode is Mode.REPLAY_EXACT or not any(map(_is_number, values)):
                raise
        else:
            if variant.replay.is_reusable:
                kept: list[_Variant] = remembered(key, list)
                current = [each for each in kept if each.version is captured.version]
                kept[:] = [variant, *current[: _VARIANTS_KEPT - 1]]
            return variant
        # Either the error is the function's own, or a scalar's stand-in would not do.
        return self._variant(captured, Mode.REPLAY_EXACT, key, values, keywords)

    def _traced(
        self, mode: Mode, values: Sequence[Any], keywords: Sequence[str]
    ) -> tuple[Replay, Callable[[list[GPUArray]], Any]]:
        trace, writes = Trace(values), device_writes()
        stand_ins = _stand_ins(trace, mode)
        try:
            returned = _call(self._function, stand_ins, keywords)
            results = [returned]
            container: Callable[[list[GPUArray]], Any] = operator.itemgetter(0)
            if type(returned) in (tuple, list) or hasattr(type(returned), "_make"):
                results, container = list(returned), getattr(returned, "_make", type(returned))
            _check(trace, stand_ins, results, has_written=device_writes() != writes)
            replay = Replay(self._name, trace, [result._as_result() for result in results])
            marks = [_marks_of(result) for result in results]
            return replay, functools.partial(_marked, marks, container) if any(marks) else container
        finally:
            trace.close()


_RETRACE = int(Mode.RETRACE)  # Reading an enum's member is slow before Python 3.12.


def _call(function: Callable[..., Any], values: Sequence[Any], keywords: Sequence[str]) -> Any:
    positional = len(values) - len(keywords)
    return function(*values[:positional], **dict(zip(keywords, values[positional:], strict=True)))


def _check(
    trace: Trace, stand_ins: Sequence[Any], results: Sequence[Any], has_written: bool
) -> None:
    """Raise unless the trace has all that the function did to arrays."""
    if trace.refusal:  # The function caught it, and went a way that it otherwise would not.
        raise FusionError(trace.refusal)
    for result in results:
        if not isinstance(result, TracedArray) or result._trace is not trace:
            what = "another array" if isinstance(result, GPUArray) else type(result).__name__
            raise FusionError(
                "a fused function must return arrays that it computes from its arguments, "
                f"alone or in a tuple, and not {what}"
            )
    if has_written:
        raise FusionError(
            "a fused function cannot launch kernels or write to the device itself, because its own "
            "kernel runs only after it has returned; do that outside"
        )
    for array in (*stand_ins, *results):
        if isinstance(array, TracedArray) and any(name[0] != "_" for name in vars(array)):
            raise FusionError("a fused function cannot give an array attributes; do that outside")


def _marks_of(result: TracedArray) -> dict[str, Any]:
    """What the result's class has noted on its stand-in, such as that it is a comparison's."""
    names = () if isinstance(result, TracedTotal) else result._plain._marks
    return {name: getattr(result, name) for name in names if hasattr(result, name)}


def _marked(
    marks: Sequence[dict[str, Any]], container: Callable[[Any], Any], results: list[GPUArray]
) -> Any:
    for result, own in zip(results, marks, strict=True):
        vars(result).update(own)
    return container(results)


def _is_number(value: Any) -> bool:
    """Whether `value` can be an argument of the kernel. Python's bools only choose what it does."""
    is_numpys = isinstance(value, np.generic) and not isinstance(value, np.flexible)
    return is_numpys or type(value) in (int, float, complex)


def _spelled(constant: Any) -> Any:
    """A key that tells apart constants which are equal, such as 1 and 1.0, or 0.0 and -0.0."""
    if type(constant) is tuple:
        return tuple(map(_spelled, constant))
    return type(constant), repr(constant)


def _stand_ins(trace: Trace, mode: Mode) -> list[Any]:
    """What the function is called with."""
    stand_ins = list(trace.values)
    arrays: dict[int, TracedArray] = {}
    for slot, value in enumerate(stand_ins):
        if isinstance(value, GPUArray):
            array = TracedArray.of_argument(trace, slot)
            # A replay may have different arrays where this call has the same one twice.
            stand_ins[slot] = arrays.setdefault(id(value), array) if mode is Mode.RETRACE else array
        elif _is_number(value) and mode is Mode.REPLAY:
            stand_ins[slot] = TracedScalar(trace, slot)
        elif _is_number(value) and mode is Mode.REPLAY_EXACT:
            trace.compute(lambda same: same, [slot], pin=True)
    return stand_ins
