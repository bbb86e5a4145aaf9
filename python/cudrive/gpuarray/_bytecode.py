"""What a function's bytecode shows that it can reach, beyond its arguments.

Whatever is not known to be harmless counts as an effect. So an instruction that a later Python adds
costs a fused function some speed, and never its result.
"""

from __future__ import annotations

import dis
import re
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

#: Instructions that touch only the stack, local variables and the objects in them.
_LOCAL = re.compile(
    r"(BINARY|BUILD|CALL|COMPARE|CONTAINS|COPY|DICT|DUP|INPLACE|JUMP|LIST|POP_JUMP|RETURN|ROT|UNARY"
    r"|UNPACK|FORMAT)(_\w+)?|(LOAD|STORE|DELETE)_(FAST\w*|DEREF)|(STORE|DELETE)_(SUBSCR|SLICE)"
    r"|LOAD_(CONST|SMALL_INT|CLOSURE|COMMON_CONSTANT|ASSERTION_ERROR)|END_FOR|FOR_ITER|GEN_START"
    r"|GET_ITER|POP_ITER|POP_TOP|KW_NAMES|MAKE_CELL|MAKE_FUNCTION|MAP_ADD|PRECALL|PUSH_NULL"
    r"|RAISE_VARARGS|RERAISE|RESUME|SET_FUNCTION_ATTRIBUTE|SWAP|TO_BOOL|YIELD_VALUE|CONVERT_VALUE"
)
_IDLE = {"EXTENDED_ARG", "NOP", "NOT_TAKEN"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD"}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}


class Step(NamedTuple):
    """`.key`, or `[key]` with a constant."""

    is_attribute: bool
    key: Any


class Read(NamedTuple):
    """An expression such as `settings.rates[0]`, which starts at a variable from outside."""

    name: str
    is_global: bool
    steps: tuple[Step, ...]


class Reach(NamedTuple):
    reads: tuple[Read, ...]
    attributes: frozenset[str]  # Those that it takes of other values than the `reads`.
    has_effects: bool  # It may assign outside itself, import, or compare identities.
    catches: bool  # It has an `except`, a `finally` or a `with`.


class _Instruction(NamedTuple):
    name: str
    value: Any = None
    is_jump_target: bool = False


@lru_cache(maxsize=256)
def reach_of(code: CodeType, outer: frozenset[str]) -> Reach:
    """The reach of `code` and of the functions within it. The variables `outer` are not its own."""
    instructions = list(_instructions(code))
    reads, attributes = [], set()
    has_effects = bool(outer.intersection(code.co_cellvars))
    place = 0
    while place < len(instructions):
        name, value, _ = instructions[place]
        place += 1
        is_outer = ("_FAST" in name or "_DEREF" in name) and value in outer
        if name == "LOAD_GLOBAL" or (is_outer and _is_read(name, value, code)):
            steps = []
            while found := _step_at(instructions[place : place + 2]):
                steps.append(found)
                place += 1 if found.is_attribute else 2
            reads.append(Read(value, name == "LOAD_GLOBAL", tuple(steps)))
        elif name in _ATTRIBUTES:
            attributes.add(value)
        elif name == "IS_OP":
            is_with_none = instructions[place - 2][:2] == ("LOAD_CONST", None)
            has_effects |= not is_with_none or instructions[place - 1].is_jump_target
        else:
            has_effects |= not _LOCAL.fullmatch(name) or (is_outer and not name.startswith("LOAD"))
    catches = any(each.name == "POP_EXCEPT" for each in instructions)

    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            within = reach_of(inner, outer.intersection(inner.co_freevars))
            reads += within.reads
            attributes |= within.attributes
            has_effects |= within.has_effects
            catches |= within.catches
    return Reach(tuple(reads), frozenset(attributes), has_effects, catches)


def _is_read(instruction: str, variable: str, code: CodeType) -> bool:
    """A `LOAD_FAST` of an enclosing variable only hands its cell to an inner function."""
    if instruction.startswith("LOAD_FAST"):
        return variable in code.co_varnames
    return instruction == "LOAD_DEREF"


def _instructions(code: CodeType) -> Iterator[_Instruction]:
    """The instructions that do something, with pairs such as `LOAD_FAST_LOAD_FAST` taken apart."""
    is_jump_target = False
    for each in dis.get_instructions(code):
        is_jump_target |= each.is_jump_target
        if each.opname in _IDLE:
            continue
        if "_FAST" in each.opname and isinstance(each.argval, tuple):
            first, second = re.findall("[A-Z]+_FAST", each.opname)
            yield _Instruction(first, each.argval[0], is_jump_target)
            yield _Instruction(second, each.argval[1])
        elif each.opname == "BINARY_OP" and each.argrepr == "[]":
            yield _Instruction("BINARY_SUBSCR", None, is_jump_target)
        else:
            yield _Instruction(each.opname, each.argval, is_jump_target)
        is_jump_target = False


def _step_at(instructions: list[_Instruction]) -> Step | None:
    """The step that these take from the value before them, if no jump can bring another value."""
    match instructions:
        case [(name, attribute, False), *_] if name in _ATTRIBUTES:
            return Step(True, attribute)
        case [(name, key, False), ("BINARY_SUBSCR", _, False)] if name in _CONSTANTS:
            return Step(False, key) if type(key) in (int, str) else None
    return None
