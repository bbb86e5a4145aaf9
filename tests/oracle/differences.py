"""Ties each difference from PyCUDA to the row of docs/compatibility.md that explains it."""

import math
import re
from typing import NamedTuple

# The kinds of difference.
ACCEPTS = "cudrive gives a result where PyCUDA raises"
REFUSES = "cudrive raises where PyCUDA gives a result"
OTHER_ERROR = "the two raise errors of different classes"
ROUNDING = "the results differ in their last bits"
OTHER_RESULT = "the results differ"


class Difference(NamedTuple):
    row: str
    """Words that stand in one row of the manual's tables."""
    kind: str
    programs: str
    """A regular expression that finds the programs."""

    def covers(self, program, kind):
        return kind == self.kind and re.search(self.programs, program) is not None


def same(theirs, ours, tolerance=0.0):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        if tolerance and theirs.get("dtype") in ("float32", "complex64"):
            tolerance = 2.0**-21
        return theirs.keys() == ours.keys() and all(
            same(theirs[key], ours[key], tolerance) for key in theirs
        )
    if isinstance(theirs, list) and isinstance(ours, list):
        pairs = zip(theirs, ours, strict=False)
        return len(theirs) == len(ours) and all(same(*pair, tolerance) for pair in pairs)
    if isinstance(theirs, float) and isinstance(ours, float):
        both_nan = math.isnan(theirs) and math.isnan(ours)
        return both_nan or math.isclose(theirs, ours, rel_tol=tolerance)
    return type(theirs) is type(ours) and theirs == ours


def kind_of_difference(theirs, ours):
    """None if the outcomes are equal. The words of an error do not count."""
    if "error" in theirs and "error" in ours:
        return None if theirs["error"] == ours["error"] else OTHER_ERROR
    if "error" in theirs or "error" in ours:
        return ACCEPTS if "error" in theirs else REFUSES
    if same(theirs, ours):
        return None
    return ROUNDING if same(theirs, ours, tolerance=2.0**-50) else OTHER_RESULT


DIFFERENCES = []
