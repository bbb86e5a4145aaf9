"""The two tables of rules for arrays, NumPy's and PyCUDA's, and the switch between them.

operations.py and reductions.py state NumPy's rules. PyCUDA's table replaces some of their rows.
Where PyCUDA raises an error, both tables are free to give a result.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from cudrive import _pycuda_name

from . import operations as ops
from . import reductions
from .operations import Operation
from .reductions import Reduction
from .types import DType, Kind, common_dtype

SWITCH = "CUDRIVE_ARRAY_RULES"


class Kinds(NamedTuple):
    """The kinds of an operation's operands, and of those among them that are arrays."""

    all: Sequence[Kind]
    arrays: Sequence[Kind]


#: From one of NumPy's operations and its operands to the operation that takes its place.
Replacement: TypeAlias = Callable[[Operation, Kinds], Operation]


@dataclass(frozen=True, eq=False)
class Rules:
    """One table. The defaults are NumPy's."""

    name: str
    operations: Mapping[Operation, Replacement] = field(default_factory=dict)
    reductions: Mapping[Reduction, Reduction] = field(default_factory=dict)
    #: Contiguous arrays are paired, copied and reshaped as they lie in memory, and not by index.
    follows_memory: bool = False
    #: Where arrays follow memory, the operations whose results claim C order whatever they hold.
    c_ordered: frozenset[Operation] = frozenset()
    #: A number is cut to fit an integer type: in place, in a power, or if it is unsigned at 0.
    truncates: bool = False
    #: `+a` is `a`, and so is `a.ravel()` if it has one axis.
    returns_self: bool = False
    #: `repr` and `__cuda_array_interface__` have PyCUDA's form.
    describes_as_pycuda: bool = False
    #: The program is told where PyCUDA's table would have given other values.
    warns: bool = False

    def operation(self, operation: Operation, kinds: Kinds) -> Operation:
        """The operation that this table runs for `operation`."""
        replacement = self.operations.get(operation)
        return (
            operation if replacement is None or not kinds.arrays else replacement(operation, kinds)
        )


def _variant(
    of: Operation, computed: Sequence[DType], result: DType, expression: str = ""
) -> Operation:
    on_integers = expression or of.on_integers
    return Operation(
        of.name, expression or of.expression, lambda _: [*computed, result], on_integers
    )


def _in_integers(expression: str, kinds_of_dtype: str = "iu") -> Replacement:
    """Operands that have a common integer type keep it, and compute `expression`."""

    def replacement(operation: Operation, kinds: Kinds) -> Operation:
        common = common_dtype(kinds.all)
        if common.kind not in kinds_of_dtype:
            return operation
        return _variant(operation, [common, common], common, expression)

    return replacement


def _as_numbers(operation: Operation, kinds: Kinds) -> Operation:
    """A comparison gives 0 and 1 in the dtype of its arrays."""
    return _variant(operation, operation.types(kinds.all)[:-1], common_dtype(kinds.arrays))


def _skipping_nan(operation: Operation, kinds: Kinds) -> Operation:
    """`maximum` and `minimum` prefer a number to NaN, and keep the first array's dtype."""
    expression = f"is_nan(a) ? b : is_nan(b) ? a : {operation.expression}"
    computed = operation.types(kinds.all)[:-1]
    return _variant(operation, computed, common_dtype(kinds.arrays[:1]), expression)


def _as_float(operation: Operation, kinds: Kinds) -> Operation:
    computed, _ = operation.types(kinds.all)
    return _variant(operation, [computed], computed)


def _without_nan(row: Reduction) -> Reduction:
    return replace(row, term=f"is_nan(x) ? {row.neutral} : x")


NUMPY = Rules("numpy")
PYCUDA = Rules(
    "pycuda",
    operations={
        **dict.fromkeys(ops.COMPARISONS, _as_numbers),
        ops.DIVIDE: _in_integers("a / b"),
        ops.SUBTRACT: _in_integers("a + b", "b"),
        ops.POWER: _in_integers("b >= 0 ? power(a, b) : a == 1 || a == -1 ? power(a, b) : 0", "i"),
        ops.MAXIMUM: _skipping_nan,
        ops.MINIMUM: _skipping_nan,
        ops.EXPONENT: _as_float,
    },
    reductions={
        reductions.SUM: replace(reductions.SUM, element=lambda dtype: dtype),
        reductions.MIN: _without_nan(reductions.MIN),
        reductions.MAX: _without_nan(reductions.MAX),
    },
    follows_memory=True,
    c_ordered=frozenset(
        {ops.REAL, ops.IMAG, ops.CONJUGATE, ops.LOGICAL_AND, ops.LOGICAL_OR, ops.LOGICAL_NOT}
    ),
    truncates=True,
    returns_self=True,
    describes_as_pycuda=True,
)
_TABLES = {rules.name: rules for rules in (NUMPY, PYCUDA)}


def _named(name: str, what: str) -> Rules:
    if name not in _TABLES:
        raise ValueError(f"{what} must be {' or '.join(map(repr, _TABLES))}, not {name!r}")
    return _TABLES[name]


def _at_start() -> Rules:
    if name := os.environ.get(SWITCH):
        return _named(name, SWITCH)
    is_pycuda = _pycuda_name.is_alias(getattr(sys.modules.get("pycuda"), "__spec__", None))
    # `cudrive run` loads the package `pycuda` for any program, but none of its modules.
    is_used = any(module.startswith("pycuda.") for module in list(sys.modules))
    return replace(NUMPY, warns=is_pycuda and is_used)


#: The table in force, for the whole process. It is part of the key of every plan.
active = _at_start()


def set_array_rules(name: str) -> str:
    """Make all arrays follow the rules of `"numpy"` or of `"pycuda"`, and return the former name.

    This overrides `CUDRIVE_ARRAY_RULES`. Either choice ends the warnings about differences.
    """
    global active
    former, active = active, _named(name, "the array rules")
    return former.name
