"""A reduction that a user describes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive.elementwise._arguments import (
    Parameter,
    as_array,
    headers_for,
    parse_arguments,
    pass_as_views,
    scalar_converter,
)
from cudrive.gpuarray._array import GPUArray, new_array
from cudrive.gpuarray._kernels import device_code
from cudrive.gpuarray._layout import dense_layout
from cudrive.gpuarray._map import require_writable
from cudrive.tools import VectorArg, dtype_to_ctype

from ._schedule import ACCESS_BYTES, Compiled, Schedule, compiled
from ._source import index_type_for, reduction_source, without_old_standard

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from cudrive.gpuarray._array import Allocator

_schedule = lru_cache(maxsize=1024)(Schedule)


def _always_reads(expression: str, name: str) -> bool:
    """Whether `expression` has `name[i]`, and no condition that could guard it."""
    element = rf"(?<![\w.>]){name}\s*\[\s*i\s*\]"
    return bool(re.search(element, expression)) and not re.search(r"\?|&|\|\|", expression)


class ReductionKernel:
    """A kernel that combines one term for each index `i` of its first array.

    `arguments` is a C parameter list, such as `"const float *x, const float *y"`. The term is
    `map_expr`, by default the first array's element. `reduce_expr` combines two values `a` and `b`
    of type `dtype_out`; it must be associative and commutative, and `neutral` must change nothing.
    All three expressions can use the arguments, and what `preamble` defines.
    """

    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: str | float,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | Iterable[Parameter] | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        self._out_type = dtype_to_ctype(dtype_out)
        self.dtype_out: np.dtype[Any] = np.dtype(dtype_out)
        self.arguments = parse_arguments(arguments or [VectorArg(dtype_out, "in")])
        pointers = [each for each in self.arguments if isinstance(each, VectorArg)]
        if not pointers:
            raise ValueError("a ReductionKernel needs at least one pointer among its arguments")
        if neutral is None or neutral == "":
            raise ValueError("a ReductionKernel needs `neutral`, such as '0' for 'a + b'")
        self._neutral, self._reduce_expr = str(neutral), reduce_expr
        self._map_expr = map_expr or f"{pointers[0].name}[i]"
        self._name, self._preamble = name, preamble
        self._options = (*without_old_standard(options), *(["--keep"] if keep else []))
        self._converters = [
            None if each in pointers else scalar_converter(each) for each in self.arguments
        ]
        self._read_at_every_i = [
            place
            for place, each in enumerate(self.arguments)
            if each in pointers and _always_reads(self._map_expr, each.name)
        ]
        self._sources: dict[tuple[int, str, tuple[int, ...]], tuple[str, str]] = {}

        sizes = [each.dtype.itemsize for each in pointers]
        self._width = (
            1 if any(ACCESS_BYTES % size for size in sizes) else ACCESS_BYTES // max(sizes)
        )
        self._compiled(self._width, index_type_for(0), ())  # Compile errors belong to this call.

    def __call__(
        self,
        *args: Any,
        stream: Any = None,
        out: GPUArray | None = None,
        allocator: Allocator | None = None,
    ) -> GPUArray:
        """Reduce, and return the result in `out` or in a new array with no dimensions.

        Contiguous arrays are indexed in their order in memory. If any array has gaps, all are
        indexed in C order.
        """
        if len(args) != len(self.arguments):
            signature = ", ".join(argument.declarator() for argument in self.arguments)
            raise TypeError(
                f"{self._name}({signature}) takes {len(self.arguments)} arguments, "
                f"but {len(args)} were given"
            )
        values = []
        arrays: dict[int, GPUArray] = {}
        for place, (value, convert) in enumerate(zip(args, self._converters, strict=True)):
            if convert is None:
                arrays[place] = array = as_array(self.arguments[place], value, stream)
                values.append(array.gpudata)
            else:
                values.append(convert(value))
        first = next(iter(arrays.values()))
        for place in self._read_at_every_i:
            declared = self.arguments[place]
            if (size := arrays[place].nbytes // declared.dtype.itemsize) < first.size:
                raise ValueError(
                    f"`{declared.name}` has {size} elements, but i counts {first.size}"
                )

        if out is None:
            out = new_array(dense_layout((), self.dtype_out), allocator or first.allocator)
        else:
            self._check_out(out)
        ranks: tuple[int, ...] = ()
        if not all(a._layout.c_contiguous or a._layout.f_contiguous for a in arrays.values()):
            ranks = pass_as_views(arrays, values)
        width = 1 if ranks or any(a.ptr % ACCESS_BYTES for a in arrays.values()) else self._width
        launch, wave = self._compiled(width, index_type_for(first.size), ranks)
        schedule = _schedule(1, first.size, width, self.dtype_out.itemsize, wave)
        schedule.run(launch, values, out.gpudata, stream)
        return out

    def _check_out(self, out: GPUArray) -> None:
        require_writable(out)
        if out.dtype != self.dtype_out:
            raise TypeError(f"out has dtype {out.dtype}, but the result {self.dtype_out}")
        if out.size == 0:
            raise ValueError("out has no element to hold the result")

    def _compiled(self, width: int, index_type: str, ranks: tuple[int, ...]) -> Compiled:
        variant = (width, index_type, ranks)
        if variant not in self._sources:
            self._sources[variant] = self._source(*variant)
        source, codes = self._sources[variant]
        return compiled(source, self._name, codes, self._options)

    def _source(self, width: int, index_type: str, ranks: tuple[int, ...]) -> tuple[str, str]:
        """The source of one variant of the kernel, and the codes of its parameters."""
        parameters, codes = [], ""
        same_size = f"sizeof(out_type) == {self.dtype_out.itemsize}"
        setup = [f'static_assert({same_size}, "the C type and dtype_out differ in size");']
        for each, rank in zip(self.arguments, ranks or [0] * len(self.arguments), strict=True):
            view = f"const cudrive::View<{dtype_to_ctype(each.dtype)}, {rank}> {each.name}"
            parameters.append(view if rank else each.declarator())
            codes += f"{8 + 16 * rank}s" if rank else each.struct_char
            if width > 1 and isinstance(each, VectorArg):
                setup.append(f"{each.name} = cudrive::assume_aligned<{width}>({each.name});")
        if all(each.name != "n" for each in self.arguments):
            setup.append(f"[[maybe_unused]] const {index_type} n = cudrive_job.length;")

        texts = (self._out_type, self._neutral, self._reduce_expr, self._map_expr, self._preamble)
        headers = headers_for(self.arguments, *texts) + device_code("gpuarray/strided.cuh")
        term = f"[&]({index_type} i) -> out_type {{ return {self._map_expr}; }}"
        source = reduction_source(
            name=self._name,
            preamble=self._preamble,
            parameters=parameters,
            setup=setup,
            out_type=self._out_type,
            total_type=self._out_type,
            index_type=index_type,
            width=width,
            neutral=self._neutral,
            read=f"cudrive::evaluate(cudrive_width, i, {term})",
            term="run.terms[k]",
            combine=self._reduce_expr,
        )
        return headers + source, codes
