"""The private methods with which packages compute into an array of theirs, on a stream."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from cudrive._arrays.algorithms.map import apply
from cudrive._arrays.model import operations as ops
from cudrive._arrays.model.storage import Array
from cudrive._arrays.model.types import DType, all_common, common_dtype

_SCALE_AND_SHIFT = ops.Operation("axpbz", "product(a, b) + c", all_common)


class ArithmeticIntoOutput:
    """Each method returns its output. Numbers are first converted to that dtype, as in PyCUDA."""

    def _axpbz(self: Any, selffac: Any, other: Any, out: Array, stream: Any = None) -> Array:
        """`selffac * self + other`, where `other` is a number."""
        factor, addend = _like(out, selffac), _like(out, other)
        return apply(_SCALE_AND_SHIFT, self, factor, addend, out=out, stream=stream)

    def _axpbyz(
        self: Any,
        selffac: Any,
        other: Array,
        otherfac: Any,
        out: Array,
        add_timer: Any = None,
        stream: Any = None,
    ) -> Array:
        """`selffac * self + otherfac * other`."""
        result: Array = self.mul_add(selffac, other, otherfac, add_timer, stream, out)
        return result

    def _elwise_multiply(self: Any, other: Array, out: Array, stream: Any = None) -> Array:
        """`self * other`."""
        product = _as_wide_as(ops.MULTIPLY, out.dtype)
        return apply(product, self, other, out=out, stream=stream)

    def _div(self: Any, other: Array, out: Array, stream: Any = None) -> Array:
        """`self / other`."""
        quotient = _as_wide_as(ops.DIVIDE, out.dtype)
        return apply(quotient, self, other, out=out, stream=stream)

    def _rdiv_scalar(self: Any, other: Any, out: Array, stream: Any = None) -> Array:
        """`other / self`, where `other` is a number."""
        return apply(ops.DIVIDE, _like(out, other), self, out=out, stream=stream)

    def _pow(self: Any, other: Any, new: bool) -> Array:
        """`self ** other`: in a new array, or else in this one."""
        return apply(ops.POWER, self, other, out=None if new else self)


@cache
def _as_wide_as(operation: ops.Operation, dtype: DType) -> ops.Operation:
    """`operation`, in a type that holds the output's too: integers divide exactly into floats."""
    return ops.Operation(
        operation.name, operation.expression, lambda kinds: [common_dtype([*kinds, dtype])] * 3
    )


def _like(out: Array, number: Any) -> Any:
    return np.asarray(number, out.dtype)
