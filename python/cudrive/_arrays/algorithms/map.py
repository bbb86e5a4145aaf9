"""Running one built-in element-wise operation on arrays and scalars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cudrive._arrays.codegen.expression import Load, Node, Scalar, Step, Uniform
from cudrive._arrays.codegen.kernels import CACHE, remembered
from cudrive._arrays.codegen.map_plan import MapPlan, result_layout
from cudrive._arrays.model.layout import Layout, broadcast_shape, layout_like
from cudrive._arrays.model.memory_order import layouts_by_memory
from cudrive._arrays.model.operations import COPY, Operation
from cudrive._arrays.model.rules import Kinds, Rules
from cudrive._arrays.model.storage import Allocator, Array, new_result
from cudrive._arrays.model.types import Kind, argument_maker, can_store
from cudrive._core import context_cache

from .operands import Deferred, as_operand, as_output, coincide, overlaps, scalar_kind


class Plan(MapPlan):
    """The plan of one operation, whose inputs are its operands."""

    __slots__ = ("converters", "layout", "short")

    def __init__(
        self,
        table: Rules,
        operation: Operation,
        out: Layout | None,
        operands: Sequence[Layout | Kind],
    ) -> None:
        arrays = [each for each in operands if isinstance(each, Layout)]
        if table.follows_memory:
            crossed = layouts_by_memory(table, operation, arrays, out)
            operands = [crossed.get(x, x) if isinstance(x, Layout) else x for x in operands]
            arrays = [crossed.get(each, each) for each in arrays]
        nodes = [Load(each) if isinstance(each, Layout) else Scalar(each) for each in operands]
        step = Step(table.operation(operation, kinds_of(nodes)), nodes)
        if out is not None:
            check_output(step, out, table)
        self.layout = layout = out or result_layout(step, arrays)
        super().__init__(f"gpuarray_{operation.name}", [step], [layout])
        self.converters = [
            (place, argument_maker(node.dtype))
            for place, node in enumerate(self.inputs)
            if isinstance(node, Uniform)
        ]
        #: All that a contiguous launch needs, for the operators to read in one step.
        self.short = None
        if len(self.tail) == 1:
            self.short = (self.launch, self.grid, self.block, layout, layout.nbytes, layout.size)


def apply(
    operation: Operation,
    *operands: Any,
    out: Array | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> Array:
    """Compute `operation` into `out`, or into a new array from the first operand's allocator."""
    if out is not None:
        if isinstance(out, Deferred):
            return out._record_map(operation, operands, out, stream)
        out = as_output(out, stream, "the output", operands)
    model = None
    cls = default = Array._plain
    described: list[Any] = [cls, operation, None if out is None else out._layout]
    arguments = []
    for operand in operands:
        if isinstance(operand, Deferred):
            return operand._record_map(operation, operands, out, stream)
        if isinstance(operand, Array):
            described.append(operand._layout)
            arguments.append(operand.gpudata)
            if model is None:
                model = operand
            if type(operand) is not default and cls is default:
                cls = described[0] = operand._plain
        elif (kind := scalar_kind(operand)) is not None:
            described.append(kind)
            arguments.append(operand)
        else:
            borrowed = [as_operand(each, stream) for each in operands]
            return apply(operation, *borrowed, out=out, stream=stream, allocator=allocator)
    if out is not None and cls is default:
        described[0] = out._plain
    key = tuple(described)
    try:
        plan = context_cache()[CACHE][key]
    except KeyError:
        plan = None
    plan = plan or _new_plan(key)

    if out is not None:
        for place, operand in enumerate(operands):
            if operand is not out and (saved := kept_from(out, operand, stream)) is not operand:
                operands = (*operands[:place], saved, *operands[place + 1 :])
                return apply(operation, *operands, out=out, stream=stream)
    elif model is None:
        out = new_result(plan.layout, allocator, stream)
    elif (
        type(model) is cls
        or allocator
        or model._plain is not cls
        or model.shape != plan.layout.shape
    ):
        out = new_result(plan.layout, allocator or model.allocator, stream, cls)
    else:
        return apply(operation, *operands, out=model._new_like_me(plan.layout.dtype), stream=stream)

    for place, convert in plan.converters:
        arguments[place] = convert(arguments[place])
    plan.launch(plan.grid, plan.block, stream, out.gpudata, *arguments, *plan.tail)
    return out


def _new_plan(key: tuple[Any, ...]) -> Plan:
    cls, operation, out, *operands = key
    return remembered(key, lambda: Plan(cls._rules, operation, out, operands))


def kinds_of(operands: Sequence[Node | Scalar]) -> Kinds:
    """What a table of rules asks about the operands of a step."""
    every = [each.kind if isinstance(each, Scalar) else each.dtype for each in operands]
    return Kinds(every, [each.dtype for each in operands if not isinstance(each, Scalar)])


def check_output(step: Step, out: Layout, table: Rules) -> None:
    """Raise unless an array with the layout `out` can hold the result of `step`."""
    shape = broadcast_shape([out.shape, step.shape])
    if shape != out.shape:
        raise ValueError(f"an output of shape {out.shape} cannot hold a result of shape {shape}")
    is_cut = table.truncates and step.dtype.kind != "c"
    if not (step.operation is COPY or is_cut or can_store(step.dtype, out.dtype)):
        raise TypeError(
            f"cannot store the {step.dtype} result of {step.operation.name} in an array of "
            f"{out.dtype} under casting rule 'same_kind'; convert with astype"
        )
    require_distinct_elements(out)


def require_distinct_elements(out: Layout) -> None:
    """Refuse an output in which threads would write over one another."""
    if out.nbytes > out.end - out.start or (
        out.nbytes and any(n > 1 and s == 0 for n, s in zip(out.shape, out.strides, strict=True))
    ):
        raise ValueError(f"the output's elements overlap one another (strides {out.strides})")


def kept_from(out: Array, operand: Any, stream: Any) -> Any:
    """`operand`, or a copy if a thread that writes `out` could spoil what another will read."""
    if not isinstance(operand, Array) or not overlaps(operand, out) or coincide(operand, out):
        return operand
    saved = new_result(layout_like(operand._layout, operand.dtype), None, stream, operand._plain)
    return apply(COPY, operand, out=saved, stream=stream)
