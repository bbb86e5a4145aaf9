"""The table of rules that an array's class follows.

operations.py and reductions.py state NumPy's rules. Another table replaces some of their rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .operations import Operation
from .reductions import Reduction
from .types import Kind


class Kinds(NamedTuple):
    """The kinds of an operation's operands, and of those among them that are arrays."""

    all: Sequence[Kind]
    arrays: Sequence[Kind]


#: From one of NumPy's operations and its operands to the operation that takes its place.
Replacement: TypeAlias = Callable[[Operation, Kinds], Operation]


@dataclass(frozen=True, eq=False)
class Rules:
    """One table. The defaults are NumPy's."""

    operations: Mapping[Operation, Replacement] = field(default_factory=dict)
    reductions: Mapping[Reduction, Reduction] = field(default_factory=dict)
    #: Contiguous arrays are paired, copied and reshaped as they lie in memory, and not by index.
    follows_memory: bool = False
    #: Where arrays follow memory, the operations whose results claim C order whatever they hold.
    c_ordered: frozenset[Operation] = frozenset()
    #: A number is cut to fit an integer type: in place, in a power, or if it is unsigned at 0.
    truncates: bool = False
    #: An element such as `a[0]` acts as a scalar: writing to `a` leaves it as it was.
    elements_keep_values: bool = True
    #: `real` and `imag` of a complex array are copies, and not views.
    parts_are_copies: bool = False

    def operation(self, operation: Operation, kinds: Kinds) -> Operation:
        """The operation that this table runs for `operation`."""
        replacement = self.operations.get(operation)
        return (
            operation if replacement is None or not kinds.arrays else replacement(operation, kinds)
        )


NUMPY = Rules()
