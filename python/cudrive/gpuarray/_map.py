"""Running a built-in element-wise operation on arrays and scalars."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cudrive._core import context_cache

from . import _array
from ._layout import layout_like, same_order
from ._map_plan import PLANS, Plan
from ._operations import COPY, Operation
from ._promotion import scalar_kind

if TYPE_CHECKING:
    from ._array import Allocator, GPUArray

_PLANS_KEPT = 4096


def apply(
    operation: Operation,
    *operands: Any,
    out: GPUArray | None = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    """Compute `operation` into `out`, or into a new array from the first operand's allocator."""
    array_type = _array.GPUArray
    if out is not None:
        require_writable(out)
    model = None
    described: list[Any] = [operation, None if out is None else out._layout]
    arguments = []
    for operand in operands:
        if isinstance(operand, array_type):
            described.append(operand._layout)
            arguments.append(operand.gpudata)
            if model is None:
                model = operand
        else:
            described.append(scalar_kind(operand))
            arguments.append(operand)
    key = tuple(described)
    try:
        plan = context_cache()[PLANS][key]
    except KeyError:
        plan = None
    plan = plan or _new_plan(key)

    if out is not None:
        for place, operand in enumerate(operands):
            if operand is not out and (saved := kept_from(out, operand, stream)) is not operand:
                operands = (*operands[:place], saved, *operands[place + 1 :])
                return apply(operation, *operands, out=out, stream=stream)
    elif model is None:
        out = _array.new_array(plan.layout, allocator)
    elif type(model) is array_type or allocator or model.shape != plan.layout.shape:
        out = _array.new_array(plan.layout, allocator or model.allocator)
    else:
        return apply(operation, *operands, out=model._new_like_me(plan.layout.dtype), stream=stream)

    for place, convert in plan.converters:
        arguments[place] = convert(arguments[place])
    plan.launch(plan.grid, plan.block, stream, out.gpudata, *arguments, *plan.tail)
    return out


def _new_plan(key: tuple[Any, ...]) -> Plan:
    operation, out, *operands = key
    plans = context_cache().setdefault(PLANS, {})
    if len(plans) >= _PLANS_KEPT:
        plans.clear()
    plan = plans[key] = Plan(operation, operands, out)
    return plan


def require_writable(out: object) -> None:
    """Raise unless `out` is an array that may be written to."""
    if not isinstance(out, _array.GPUArray):
        raise TypeError(f"the output must be a GPUArray, not {type(out).__name__}")
    if out._read_only:
        raise ValueError("the array is read-only, as the library that owns its memory says")


def overlaps(first: GPUArray, second: GPUArray) -> bool:
    """Whether two arrays may share memory, judged by their bounds."""
    one, other = first._layout, second._layout
    distance = int(second.gpudata) - int(first.gpudata)
    return one.start - other.end < distance < one.end - other.start


def kept_from(out: GPUArray, operand: Any, stream: Any) -> Any:
    """`operand`, or a copy if a thread that writes `out` could spoil what another will read."""
    if not isinstance(operand, _array.GPUArray) or not overlaps(operand, out):
        return operand
    layout = operand._layout
    if operand.ptr == out.ptr and layout.shape == out.shape and same_order(layout, out._layout):
        return operand
    saved = _array.new_array(layout_like(layout, layout.dtype))
    return apply(COPY, operand, out=saved, stream=stream)
