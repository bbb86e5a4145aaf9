"""The kinds of warning that cudrive gives.

A filter on one class silences that kind, or makes it an error::

    warnings.simplefilter("error", cudrive.warnings.CudriveWarning)
"""

from __future__ import annotations

import sys
import warnings

__all__ = [
    "CompilerWarning",
    "CudriveWarning",
    "SimulatorWarning",
]


class CudriveWarning(UserWarning):
    """The base class of every warning below."""


class CompilerWarning(CudriveWarning):
    """The compiler warned about a source that it compiled."""


class SimulatorWarning(CudriveWarning):
    """The simulator found a bug that a GPU may hide, such as a race or a missing wait."""


def warn(message: str | Warning, category: type[Warning]) -> None:
    """Give a warning that names the first line outside cudrive."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("cudrive."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)
