"""`fuse`, which runs a Python function of arrays as one kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def fuse(function: Callable[..., Result]) -> Callable[..., Result]:
    """Return a function with the results of `function`, which computes them in one kernel.

    `function` takes arrays and other values, and returns an array or a tuple of them. It may use
    operators, `cumath`, `where` and the other element-wise functions, views, and a reduction as a
    result's last step; anything else raises `FusionError`. It is called with stand-ins for the
    arrays, at each call unless its result is sure to be the same. The returned function also takes
    `stream=`.
    """
    if not callable(function):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    from ._fused import fused_function  # A program that fuses nothing need not import the tracer.

    return fused_function(function)
