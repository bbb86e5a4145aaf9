"""Checking the arguments of a user's element-wise kernel, and launching it."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from cudrive import _core, driver
from cudrive._arrays.parameters import Declared, parse_arguments
from cudrive._arrays.signature import Ranks, Signature
from cudrive.gpuarray import splay

from ._source import UserKernel


def get_elwise_kernel(
    arguments: str | Iterable[Declared],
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
        arguments: str | Iterable[Declared],
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        **kwargs: str,
    ) -> None:
        self.arguments = parse_arguments(arguments)
        self._described = text = UserKernel(
            self.arguments, operation, name, keep, options, **kwargs
        )
        code = f"{text.loop_prep};{operation}"
        self._signature = Signature(
            name, self.arguments, code, text.preamble, text.after_loop, options or ()
        )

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
        memory, but those of one shape that are used only as `x[i]` are paired by index. If any
        array has gaps, all are indexed in C order.
        """
        values, arrays, ranks = self._signature.bind(args, stream, range is None)
        count = arrays[0]._layout.size
        indices = _chosen_indices(range, slice, count)
        if indices is None:
            bounds, last = [count], count - 1
        else:
            count, bounds = len(indices), [indices.start, indices.stop, indices.step]
            last = max(indices.start, indices.start + (count - 1) * indices.step)
        if count == 0:
            return
        self._signature.check_reach(arrays, last)

        variant = (indices is not None, ranks)
        try:
            function = _core.context_cache()[ElementwiseKernel][self][variant]
        except KeyError:
            function = None
        function = function or self._compile(variant)
        grid, block = splay(count)
        function.prepared_async_call(grid, block, stream, *values, *bounds)

    def get_texref(self, name: str, use_range: bool = False) -> driver.TextureReference:
        """A texture reference in the preamble, for calls on contiguous arrays in this context.

        Calls with `range` or `slice` have their own, which `use_range` selects.
        """
        variant = (use_range, ())
        kernels = _core.context_cache().get(ElementwiseKernel, {}).get(self, {})
        function = kernels.get(variant) or self._compile(variant)
        reference: driver.TextureReference = vars(function)["get_texref"](name)
        return reference

    def _compile(self, variant: tuple[bool, Ranks]) -> driver.Function:
        function = self._described.compile(*variant)
        kernels = _core.context_cache().setdefault(ElementwiseKernel, WeakKeyDictionary())
        kernels.setdefault(self, {})[variant] = function
        return function


def _chosen_indices(
    explicit: slice | range | None, relative: slice | None, size: int
) -> range | None:
    if explicit is None and relative is None:
        return None
    if explicit is None and isinstance(relative, slice):
        return range(size)[relative]
    if explicit is not None and relative is not None:
        raise TypeError("give range or slice, not both")
    if not isinstance(explicit, slice | range):
        given = relative if explicit is None else explicit
        raise TypeError(f"range and slice take a slice(start, stop, step), not {given!r}")
    if explicit.stop is None:
        raise ValueError("range needs a stop; slice= takes it from the array")
    step = 1 if explicit.step is None else explicit.step
    return range(explicit.start or 0, explicit.stop, step)
