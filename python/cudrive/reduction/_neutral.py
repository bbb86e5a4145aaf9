"""Finding out, on the device, whether a user's `neutral` changes the result.

Each thread starts from `neutral`, so one that is not neutral counts a number of times that depends
on the launch. One that is neutral for some values only, as 0 is for `max`, is right as long as one
of the terms is such a value.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cudrive import gpuarray
from cudrive._arrays.model.streams import can_wait
from cudrive._arrays.model.types import DType, kind_of
from cudrive._arrays.user_kernels.parameters import Declared
from cudrive.elementwise import ElementwiseKernel, accesses_of
from cudrive.tools import ScalarArg, VectorArg, dtype_to_ctype

_SURELY_NEUTRAL = {("0", "a+b"), ("1", "a*b")}
_REMEDY = (
    "Use a value that changes nothing, such as 0 for a sum or -INFINITY for a maximum, and apply "
    "any starting value to the result."
)
_TRIAL = """
const out_type cudrive_s = cudrive_sampling ? cudrive_samples[i] : cudrive_e;
cudrive_table[5 * i] = cudrive_e;
cudrive_table[5 * i + 1] = cudrive_join(cudrive_e, cudrive_e);
cudrive_table[5 * i + 2] = cudrive_join(cudrive_e, cudrive_s);
cudrive_table[5 * i + 3] = cudrive_join(cudrive_join(cudrive_e, cudrive_s), cudrive_s);
cudrive_table[5 * i + 4] = cudrive_join(cudrive_s, cudrive_s);
"""
# The last comparison is for operators such as `a || b`, which change any value that they are given.
_SEARCH = """
const out_type t = cudrive_term, joined = cudrive_join(cudrive_e, t);
if (t != t || joined == t || cudrive_join(joined, t) == cudrive_join(t, t)) {
  atomicOr(cudrive_found, 1);
}
"""


class Texts(NamedTuple):
    """What a user says about a reduction, or about a scan."""

    dtype: DType
    neutral: str
    combine: str
    preamble: str
    options: Sequence[str]
    arguments: Sequence[Declared] = ()
    term: str = ""

    def kernel(
        self,
        statement: str,
        before: Sequence[Declared] = (),
        after: Sequence[Declared] = (),
        setup: str = "",
    ) -> ElementwiseKernel:
        """A kernel whose statement sees `cudrive_e`, `cudrive_join` and perhaps `cudrive_term`."""
        lines = [
            setup,
            f"using out_type = {dtype_to_ctype(self.dtype)};",
            f"const out_type cudrive_e = {self.neutral}\n;",
            "const auto cudrive_join = [&](out_type a, out_type b) -> out_type {",
            f"return {self.combine}\n; }};",
        ]
        if "cudrive_term" in statement:
            lines.append(
                f"const auto cudrive_term = [&]() -> out_type {{ return {self.term}\n; }}();"
            )
        return ElementwiseKernel(
            [*before, *self.arguments, *after],
            "\n".join([*lines, "{", statement, "}"]),
            "check_of_reduction",
            # The kernel that runs has given any warnings, and has kept its files.
            options=[*(option for option in self.options if option != "--keep"), "-w"],
            preamble=self.preamble,
        )


class Doubt(NamedTuple):
    """What is known of a `neutral` that is neutral for some values only."""

    value: Any
    selects: bool  # The operator gives one of its operands, so any other result is right.


class Neutral:
    """Raises ValueError, as early as it can know, if `neutral` would change a result."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._verdicts: dict[Any, Doubt | None] = {}
        self._deciding: list[int] = []  # The places of the arguments that the verdict depends on.
        self._uses_count = self._uses_arrays = False
        plain = (texts.neutral.strip(), "".join(texts.combine.split()))
        if plain in _SURELY_NEUTRAL and texts.dtype.names is None:
            self._verdicts[()] = None
            return

        own: list[Declared] = [
            VectorArg(texts.dtype, "cudrive_samples"),
            VectorArg(texts.dtype, "cudrive_table"),
            ScalarArg(np.bool_, "cudrive_sampling"),
            ScalarArg(np.uint64, "cudrive_count"),
        ]
        has_own_n = any(each.name == "n" for each in texts.arguments)
        setup = "" if has_own_n else "const size_t n = cudrive_count;"
        self._trial = texts.kernel(_TRIAL, before=own, setup=setup)
        accesses = accesses_of(self._trial)
        places = range(len(texts.arguments))
        self._deciding = [place for place in places if len(own) + place in accesses.parameters]
        self._uses_count = len(own) - 1 in accesses.parameters
        self._uses_arrays = any(isinstance(texts.arguments[p], VectorArg) for p in self._deciding)
        is_risky = self._uses_arrays or accesses.has_loops_or_tables
        self._samples = None if is_risky else _samples_of(texts.dtype)
        if not (self._deciding or self._uses_count) and can_wait(None):
            unused = [
                gpuarray.empty(0, a.dtype) if isinstance(a, VectorArg) else np.zeros((), a.dtype)
                for a in texts.arguments
            ]
            self._verdicts[()] = self._tried(unused, 0, None)

    def doubt(
        self, args: Sequence[Any], values: Sequence[Any], n: int, stream: Any
    ) -> Doubt | None:
        """Check a call before it runs. `values` has the bytes of the numbers among `args`."""
        key = tuple(values[p] for p in self._deciding if type(values[p]) is bytes)
        key += (n,) * self._uses_count
        if key not in self._verdicts or (self._uses_arrays and can_wait(stream)):
            if not can_wait(stream):
                raise ValueError(
                    "`neutral` cannot be checked while a graph is captured; make this call once "
                    "before the capture"
                )
            self._verdicts = {key: self._tried(args, n, stream)}
        doubt = self._verdicts[key]
        if doubt and not can_wait(stream):
            raise ValueError(
                f"{self._subject} is neutral for some values only, and a graph cannot check its "
                f"terms. {_REMEDY}"
            )
        return doubt

    def settle(self, doubt: Doubt, args: Sequence[Any], result: Any, stream: Any) -> None:
        """Check a call that has given `result`, by looking for a term that `neutral` leaves be."""
        if doubt.selects and not _same(result, doubt.value):
            return
        self.require_term(args, "any of these terms", stream)

    def require_term(self, args: Sequence[Any], terms: str, stream: Any) -> None:
        """Raise unless `neutral` leaves one of the call's `terms` as it is."""
        found = gpuarray.to_gpu_async(np.zeros(1, np.int32), stream=stream)
        self._search(*args, found, stream=stream)
        if not found.get(stream=stream)[0]:
            raise ValueError(f"{self._subject} is not neutral for {terms}. {_REMEDY}")

    @cached_property
    def _search(self) -> ElementwiseKernel:
        return self._texts.kernel(_SEARCH, after=[VectorArg(np.int32, "cudrive_found")])

    @property
    def _subject(self) -> str:
        return f"neutral={self._texts.neutral!r}, with {self._texts.combine!r},"

    def _tried(self, args: Sequence[Any], n: int, stream: Any) -> Doubt | None:
        dtype, is_sampling = self._texts.dtype, self._samples is not None
        samples = np.zeros(1, dtype) if self._samples is None else self._samples
        table = gpuarray.empty((len(samples), 5), dtype)
        on_device = gpuarray.to_gpu_async(samples, stream=stream)
        self._trial(on_device, table, is_sampling, n, *args, stream=stream)
        neutral, twice, once_joined, twice_joined, alone = table.get(stream=stream).T
        if not _same(neutral, twice).all():
            raise ValueError(
                f"{self._subject} is not neutral: {neutral[0]} combined with itself gives "
                f"{twice[0]}. {_REMEDY}"
            )
        if not is_sampling:
            return None
        is_unchanged = _same(once_joined, samples) | _same(twice_joined, alone)
        if is_unchanged.all():
            return None
        if not (is_unchanged & ~_same(samples, neutral)).any():
            changed = np.argmin(is_unchanged)
            raise ValueError(
                f"{self._subject} is not neutral: combined with {samples[changed]} it gives "
                f"{once_joined[changed]}. {_REMEDY}"
            )
        return Doubt(neutral[0], bool((is_unchanged | _same(once_joined, neutral)).all()))


def _samples_of(dtype: DType) -> Any:
    """Values on both sides of any likely `neutral`. Of a struct, no valid value is known."""
    kind = kind_of(dtype)
    if kind not in "biufc":
        return None
    values: list[Any] = [0, 1] if kind == "b" else [0, 1, 2, 7, 100]
    values += [-1, -100] if kind in "ifc" else []
    with suppress(ValueError):  # NumPy knows no limits of bool and of bfloat16.
        limits = np.iinfo(dtype) if kind in "biu" else np.finfo(dtype)
        values += [limits.min, limits.max]
    return np.array(values, dtype)


def _same(one: Any, other: Any) -> Any:
    """Which elements are equal, or are both NaN."""
    if one.dtype.names:
        fields = [_same(one[name], other[name]).reshape(len(one), -1) for name in one.dtype.names]
        return np.hstack(fields).all(axis=1)
    return (one == other) | ((one != one) & (other != other))  # noqa: PLR0124
