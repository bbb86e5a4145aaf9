"""PyCUDA's makers of its own element-wise kernels, which packages call to choose a stream.

Each returns a prepared kernel. It takes the parameters in its row, then the number of elements.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from cudrive import driver
from cudrive.tools import ScalarArg as Scalar
from cudrive.tools import VectorArg as Vector
from cudrive.tools import context_dependent_memoize

from ._kernel import get_elwise_kernel

_Row = Callable[..., tuple[list[Scalar | Vector], str]]


def _item(name: str, is_scalar: bool) -> str:
    return f"{name}[0]" if is_scalar else f"{name}[i]"


def _xyz(x: Any, y: Any, z: Any) -> list[Scalar | Vector]:
    return [Vector(x, "x"), Vector(y, "y"), Vector(z, "z")]


def _xz(x: Any, z: Any) -> list[Scalar | Vector]:
    return [Vector(x, "x"), Vector(z, "z")]


def _xaz(x: Any, a: Any, z: Any) -> list[Scalar | Vector]:
    return [Vector(x, "x"), Scalar(a, "a"), Vector(z, "z")]


# A lambda's parameters are those of the maker `get_NAME_kernel`.
_ROWS: dict[str, _Row] = {
    "arange": lambda dtype: (
        [Vector(dtype, "z"), Scalar(dtype, "first"), Scalar(dtype, "spacing")],
        "z[i] = first + i * spacing",
    ),
    "axpbyz": lambda dtype_x, dtype_y, dtype_z, x_is_scalar=False, y_is_scalar=False: (
        [
            Scalar(dtype_x, "a"),
            Vector(dtype_x, "x"),
            Scalar(dtype_y, "b"),
            Vector(dtype_y, "y"),
            Vector(dtype_z, "z"),
        ],
        f"z[i] = a * {_item('x', x_is_scalar)} + b * {_item('y', y_is_scalar)}",
    ),
    "axpbz": lambda dtype_x, dtype_z: (
        [Scalar(dtype_z, "a"), Vector(dtype_x, "x"), Scalar(dtype_z, "b"), Vector(dtype_z, "z")],
        "z[i] = a * x[i] + b",
    ),
    "binary_func": lambda func, dtype_x, dtype_y, dtype_z: (
        _xyz(dtype_x, dtype_y, dtype_z),
        f"z[i] = {func}(x[i], y[i])",
    ),
    "binary_func_scalar": lambda func, dtype_x, dtype_y, dtype_z: (
        _xaz(dtype_x, dtype_y, dtype_z),
        f"z[i] = {func}(x[i], a)",
    ),
    "binary_op": lambda dtype_x, dtype_y, dtype_z, operator, x_is_scalar=False, y_is_scalar=False: (
        _xyz(dtype_x, dtype_y, dtype_z),
        f"z[i] = {_item('x', x_is_scalar)} {operator} {_item('y', y_is_scalar)}",
    ),
    "conj": lambda dtype, conj_dtype: (_xz(dtype, conj_dtype), "z[i] = conj(x[i])"),
    "copy": lambda dtype_dest, dtype_src: (
        [Vector(dtype_dest, "z"), Vector(dtype_src, "x")],
        "z[i] = x[i]",
    ),
    "fill": lambda dtype: ([Scalar(dtype, "a"), Vector(dtype, "z")], "z[i] = a"),
    "if_positive": lambda crit_dtype, dtype: (
        [Vector(crit_dtype, "c"), *_xyz(dtype, dtype, dtype)],
        "z[i] = c[i] > 0 ? x[i] : y[i]",
    ),
    "imag": lambda dtype, real_dtype: (_xz(dtype, real_dtype), "z[i] = imag(x[i])"),
    "logical_not": lambda dtype_x, dtype_out: (_xz(dtype_x, dtype_out), "z[i] = x[i] == 0"),
    # PyCUDA has dropped this one, and scikit-cuda and PyHEADTAIL still call it.
    "pow": lambda dtype: ([Scalar(dtype, "a"), *_xz(dtype, dtype)], "z[i] = pow(x[i], a)"),
    "pow_array": lambda dtype_x, dtype_y, dtype_z, is_base_array, is_exp_array: (
        [
            (Vector if is_base_array else Scalar)(dtype_x, "x"),
            (Vector if is_exp_array else Scalar)(dtype_y, "y"),
            Vector(dtype_z, "z"),
        ],
        f"z[i] = pow({'x[i]' if is_base_array else 'x'}, {'y[i]' if is_exp_array else 'y'})",
    ),
    "rdivide_elwise": lambda dtype_x, dtype_z: (_xaz(dtype_x, dtype_z, dtype_z), "z[i] = a / x[i]"),
    "real": lambda dtype, real_dtype: (_xz(dtype, real_dtype), "z[i] = real(x[i])"),
    "reverse": lambda dtype: (_xz(dtype, dtype), "z[i] = x[n - 1 - i]"),
    "scalar_op": lambda dtype_x, dtype_a, dtype_y, operator: (
        _xaz(dtype_x, dtype_a, dtype_y),
        f"z[i] = x[i] {operator} a",
    ),
    "unary_func": lambda func_name, in_dtype, out_dtype=None: (
        _xz(in_dtype, in_dtype if out_dtype is None else out_dtype),
        f"z[i] = {func_name}(x[i])",
    ),
    "where": lambda crit_dtype, dtype: (
        [Vector(crit_dtype, "c"), *_xyz(dtype, dtype, dtype)],
        "z[i] = c[i] != 0 ? x[i] : y[i]",
    ),
}


def _maker(name: str, row: _Row) -> Callable[..., driver.Function]:
    row.__name__ = row.__qualname__ = f"get_{name}_kernel"

    @functools.wraps(row)
    def make(*args: Any, **kwargs: Any) -> driver.Function:
        return get_elwise_kernel(*row(*args, **kwargs), name=f"{name}_kernel")

    return context_dependent_memoize(make)


MAKERS = {f"get_{name}_kernel": _maker(name, row) for name, row in _ROWS.items()}
