"""Checking the arguments of a user's element-wise kernel, and launching it."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from cudrive import _core, driver
from cudrive.gpuarray import GPUArray, splay
from cudrive.tools import ScalarArg, VectorArg

from ._arguments import Parameter, as_array, parse_arguments, pass_as_views, scalar_converter
from ._source import UserKernel


def get_elwise_kernel(
    arguments: str | Iterable[Parameter],
    operation: str,
    name: str = "kernel",
    keep: bool = False,
    options: Sequence[str] | None = None,
    use_range: bool = False,
    **kwargs: str,
) -> driver.Function:
    """Compile the kernel that `ElementwiseKernel` describes, and return it prepared.

    It takes addresses and scalars, followed by the number of elements (or with `use_range`, by
    start, stop and step), and runs on a grid of any size.
    """
    described = UserKernel(parse_arguments(arguments), operation, name, keep, options, **kwargs)
    return described.compile(use_range)


class ElementwiseKernel:
    """A kernel that runs the C statement `operation` for each index `i` of its first array.

    `arguments` is a C parameter list, such as `"float a, const float *x, float *y"`. The keywords
    `preamble`, `loop_prep` and `after_loop` add code before the kernel, and before and after each
    thread's loop. The kernel is compiled when it is first called in a context.
    """

    def __init__(
        self,
        arguments: str | Iterable[Parameter],
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        **kwargs: str,
    ) -> None:
        self.arguments = parse_arguments(arguments)
        self._described = UserKernel(self.arguments, operation, name, keep, options, **kwargs)
        placed = list(enumerate(self.arguments))
        self._pointers = [(place, each) for place, each in placed if isinstance(each, VectorArg)]
        self._scalars = [
            (place, scalar_converter(each)) for place, each in placed if isinstance(each, ScalarArg)
        ]
        if not self._pointers:
            raise ValueError("an ElementwiseKernel needs at least one pointer among its arguments")

    def __call__(
        self,
        *args: Any,
        range: slice | builtins.range | None = None,
        slice: slice | None = None,
        stream: Any = None,
    ) -> None:
        """Run the kernel on arrays and scalars.

        `range=slice(start, stop, step)` gives the values of `i` outright; `slice=` picks them from
        the first array's indices, as Python does. Contiguous arrays are indexed in their order in
        memory. If any array has gaps, all are indexed in C order.
        """
        if len(args) != len(self.arguments):
            declared = ", ".join(argument.declarator() for argument in self.arguments)
            raise TypeError(
                f"{self._described.name}({declared}) takes {len(self.arguments)} arguments, "
                f"but {len(args)} were given"
            )
        values = list(args)
        for place, convert in self._scalars:
            values[place] = convert(args[place])
        arrays: dict[int, GPUArray] = {}
        has_gaps = False
        for place, argument in self._pointers:
            array = args[place]
            if type(array) is not GPUArray or array._layout.dtype is not argument.dtype:
                array = as_array(argument, array, stream)
            arrays[place] = array
            values[place] = array.gpudata
            has_gaps |= not (array._layout.c_contiguous or array._layout.f_contiguous)

        count = arrays[self._pointers[0][0]]._layout.size
        indices = _chosen_indices(range, slice, count)
        if indices is None:
            bounds = [count]
        else:
            count, bounds = len(indices), [indices.start, indices.stop, indices.step]
        if count == 0:
            return

        variant = (indices is not None, pass_as_views(arrays, values) if has_gaps else ())
        try:
            function = _core.context_cache()[ElementwiseKernel][self][variant]
        except KeyError:
            function = None
        function = function or self._compile(variant)
        grid, block = splay(count)
        function.prepared_async_call(grid, block, stream, *values, *bounds)

    def _compile(self, variant: tuple[bool, tuple[int, ...]]) -> driver.Function:
        function = self._described.compile(*variant)
        kernels = _core.context_cache().setdefault(ElementwiseKernel, WeakKeyDictionary())
        kernels.setdefault(self, {})[variant] = function
        return function


def _chosen_indices(
    explicit: slice | range | None, relative: slice | None, size: int
) -> range | None:
    if relative is not None:
        if explicit is not None:
            raise TypeError("give range or slice, not both")
        return range(size)[relative]
    if explicit is None:
        return None
    if explicit.stop is None:
        raise ValueError("range needs a stop; slice= takes it from the array")
    step = 1 if explicit.step is None else explicit.step
    return range(explicit.start or 0, explicit.stop, step)
