"""Launch plans: all the work of an element-wise call that does not depend on addresses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._layout import (
    DType,
    Layout,
    Shape,
    axes_by_stride,
    broadcast_shape,
    broadcast_strides,
    collapse,
    dense_layout,
    layout_like,
    pack_geometry,
)
from ._map_source import Operand, Strided, elements_per_thread, map_kernel
from ._operations import COPY, Operation
from ._promotion import Kind, argument_maker

#: The key, in a context's cache, of its plans by `(operation, output layout, *operands)`.
PLANS = "element-wise plans"
_THREADS = 256


class Plan:
    """A kernel and its launch, for one operation on operands of given layouts and kinds.

    Run it as `launch(grid, block, stream, output, *inputs, *tail)`, after passing scalar inputs
    through `converters`, which pairs their places with functions.
    """

    __slots__ = ("block", "converters", "grid", "launch", "layout", "short", "tail")

    def __init__(
        self, operation: Operation, operands: Sequence[Layout | Kind], out: Layout | None
    ) -> None:
        kinds = [each.dtype if isinstance(each, Layout) else each for each in operands]
        *computed, result = operation.types(kinds)
        arrays = [each for each in operands if isinstance(each, Layout)]
        self.layout = layout = out or _result_layout(arrays, result)
        if out is not None:
            _check_output(operation, arrays, result, out)
        self.converters = [
            (place, argument_maker(computed[place]))
            for place, operand in enumerate(operands)
            if not isinstance(operand, Layout)
        ]

        inputs, walked = [], [layout]
        for operand, dtype in zip(operands, computed, strict=True):
            if not isinstance(operand, Layout):
                inputs.append(Operand("scalar", dtype, dtype))
            elif layout.size > 1 and not any(broadcast_strides(operand, layout.shape)):
                inputs.append(Operand("repeated", operand.dtype, dtype))
            else:
                inputs.append(Operand("array", operand.dtype, dtype))
                walked.append(operand)
        output = Operand("array", layout.dtype, result)

        self.tail: tuple[Any, ...] = (layout.size,)
        shape, all_strides = _walk(walked)
        contiguous = [(each.dtype.itemsize,) for each in walked]
        if layout.nbytes == 0 or shape == () or all_strides == contiguous:
            strided = None
            threads = layout.nbytes and -(-layout.size // elements_per_thread([output, *inputs]))
        else:
            rank, geometry = pack_geometry(shape, all_strides)
            strided = Strided(rank, wide_index=layout.size >= 2**32)
            threads = layout.size
            self.tail += (geometry,)
        self.grid = (-(-threads // _THREADS),)
        self.block = (min(_THREADS, -(-threads // 32) * 32),)
        self.launch: Callable[..., object] = _skip_launch
        if threads:
            self.launch = map_kernel(operation, output, inputs, strided).prepared_async_call
        #: All that a contiguous launch needs, for the operators to read in one step.
        self.short = None
        if threads and not strided:
            self.short = (self.launch, self.grid, self.block, layout, layout.nbytes, layout.size)


def _skip_launch(*arguments: object) -> None:
    """An empty array needs no kernel."""


def _result_layout(arrays: Sequence[Layout], dtype: DType) -> Layout:
    """A result follows its operands' order in memory, or C order where they disagree."""
    shape = broadcast_shape([each.shape for each in arrays])
    orders = {layout_like(each, dtype) for each in arrays if each.shape == shape}
    return orders.pop() if len(orders) == 1 else dense_layout(shape, dtype)


def _check_output(
    operation: Operation, arrays: Sequence[Layout], result: DType, out: Layout
) -> None:
    shape = broadcast_shape([out.shape, *(each.shape for each in arrays)])
    if shape != out.shape:
        raise ValueError(f"an output of shape {out.shape} cannot hold a result of shape {shape}")
    if operation is not COPY and not np.can_cast(result, out.dtype, "same_kind"):
        raise TypeError(
            f"cannot store the {result} result of {operation.name} in an array of {out.dtype} "
            "under casting rule 'same_kind'; convert with astype"
        )
    if out.nbytes > out.end - out.start or (
        out.nbytes and any(n > 1 and s == 0 for n, s in zip(out.shape, out.strides, strict=True))
    ):
        raise ValueError(f"the output's elements overlap one another (strides {out.strides})")


def _walk(layouts: Sequence[Layout]) -> tuple[Shape, list[Shape]]:
    """The fewest axes that visit all `layouts` together, in the first one's order in memory."""
    shape = layouts[0].shape
    axes = axes_by_stride(layouts[0].strides)
    stretched = [broadcast_strides(layout, shape) for layout in layouts]
    return collapse(
        tuple(shape[axis] for axis in axes),
        [tuple(strides[axis] for axis in axes) for strides in stretched],
    )
