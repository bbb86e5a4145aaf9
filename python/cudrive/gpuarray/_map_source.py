"""The generator of element-wise kernels: it spells out one call into map.cuh."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from cudrive import driver

from ._kernels import device_code, input_type, kernel, number_type, opaque_type, pack_width
from ._layout import DType
from ._operations import COPY, IF_POSITIVE, WHERE, Operation

_KERNEL = """\
#line 1 "{name}.cu"
namespace cudrive {{
extern "C" __global__ void {name}({parameters}) {{
  const auto function = [](long long i, {values}) {{ return {expression}; }};
{body}
}}
}}
"""
_CONTIGUOUS = "  map_contiguous<{width}, {result}>(size, out, function, {inputs});"
_STRIDED = """\
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= size) return;
  const Position<{index}, {rank}, {arrays}> position(geometry, index);
  map_element<{result}>(index, position.in<0>(out), function, {inputs});"""


class Operand(NamedTuple):
    """An input or the output of a kernel."""

    #: A scalar goes by value; "repeated" is an array that broadcasts one element.
    access: Literal["scalar", "repeated", "array"]
    stored: DType
    computed: DType


class Strided(NamedTuple):
    """What a kernel must know in advance about arrays that are not contiguous."""

    rank: int
    wide_index: bool


def elements_per_thread(operands: Sequence[Operand]) -> int:
    """How many elements each thread of a contiguous kernel takes."""
    return pack_width([each.stored.itemsize for each in operands if each.access == "array"])


def map_kernel(
    operation: Operation, out: Operand, inputs: Sequence[Operand], strided: Strided | None
) -> driver.Function:
    """The prepared kernel. It takes the output, the inputs, the size and any `Geometry`."""
    moved = _moved_dtype(operation, out, inputs)

    def type_of(dtype: DType, as_number: Callable[[DType], str] = number_type) -> str:
        is_moved = moved is not None and dtype == moved
        return opaque_type(dtype) if is_moved else as_number(dtype)

    parameters = {f"{type_of(out.stored)}* out": "P"}
    values, accessors = [], []
    arrays = 1
    for letter, (access, stored, computed) in zip("abcd", inputs, strict=False):
        name = f"in_{letter}"
        stored_type, computed_type = type_of(stored, input_type), type_of(computed)
        values.append(f"Value<{computed_type}> {letter}")
        if access == "scalar":
            parameters[f"{computed_type} {name}"] = f"{computed.itemsize}s"
            accessors.append(f"Uniform<{computed_type}>{{{name}}}")
            continue
        parameters[f"const {stored_type}* {name}"] = "P"
        if access == "repeated":
            accessors.append(f"Uniform<{computed_type}>{{convert<{computed_type}>(*{name})}}")
        else:
            address = f"position.in<{arrays}>({name})" if strided else name
            accessors.append(f"Contiguous<{computed_type}, {stored_type}>{{{address}}}")
            arrays += 1
    parameters["long long size"] = "q"

    call = {"result": type_of(out.computed), "inputs": ", ".join(accessors)}
    if strided:
        geometry = f"const Geometry<{strided.rank}, {arrays}> geometry"
        parameters[geometry] = f"{8 * strided.rank * (arrays + 1)}s"
        index = "unsigned long long" if strided.wide_index else "unsigned"
        body = _STRIDED.format(index=index, rank=strided.rank, arrays=arrays, **call)
    else:
        body = _CONTIGUOUS.format(width=elements_per_thread([out, *inputs]), **call)

    name = f"gpuarray_{operation.name}"
    on_integers = inputs[0].computed.kind in "biu"
    headers = ("numbers", "arithmetic", "strided", "map")
    source = device_code(*(f"gpuarray/{header}.cuh" for header in headers)) + _KERNEL.format(
        name=name,
        parameters=", ".join(parameters),
        values=", ".join(values),
        expression=operation.on_integers if on_integers else operation.expression,
        body=body,
    )
    function = kernel(source, name)
    function.prepare("".join(parameters.values()))
    return function


def _moved_dtype(operation: Operation, out: Operand, inputs: Sequence[Operand]) -> DType | None:
    """The dtype whose elements the operation passes on unchanged, and so may be any struct."""
    if operation is COPY:
        payload = inputs
    elif operation in (WHERE, IF_POSITIVE) and out.stored.kind not in "biufc":
        number_type(inputs[0].stored)
        payload = inputs[1:]
    else:
        return None
    return out.stored if all(operand.stored == out.stored for operand in payload) else None
