"""A reduction that a user describes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive.elementwise._arguments import Parameter, headers_for, parse_arguments
from cudrive.elementwise._signature import Ranks, Signature, declare
from cudrive.gpuarray._array import GPUArray, new_array
from cudrive.gpuarray._kernels import ACCESS_BYTES, device_code, pack_width
from cudrive.gpuarray._layout import dense_layout
from cudrive.gpuarray._map import require_writable
from cudrive.tools import VectorArg, dtype_to_ctype

from ._schedule import Compiled, Schedule, compiled
from ._source import as_expression, index_type_for, reduction_source, without_old_standard

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from cudrive.gpuarray._array import Allocator

_schedule = lru_cache(maxsize=1024)(Schedule)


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
        neutral: str | complex,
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
        if neutral is None or neutral == "":
            raise ValueError("a ReductionKernel needs `neutral`, such as '0' for 'a + b'")
        self._neutral, self._reduce_expr = as_expression(neutral), reduce_expr
        self._map_expr = map_expr or "".join(f"{first.name}[i]" for first in pointers[:1])
        self._signature = Signature(name, self.arguments, self._map_expr, preamble)
        self._name, self._preamble = name, preamble
        self._options = (*without_old_standard(options), *(["--keep"] if keep else []))
        self._sources: dict[tuple[int, str, Ranks], tuple[str, str]] = {}
        self._width = pack_width([each.dtype.itemsize for each in pointers])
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
        values, arrays, ranks = self._signature.bind(args, stream)
        first = arrays[0]
        self._signature.require_reach(arrays, first.size - 1)
        if out is None:
            out = new_array(dense_layout((), self.dtype_out), allocator or first.allocator)
        else:
            self._check_out(out)
        width = 1 if ranks or any(array.ptr % ACCESS_BYTES for array in arrays) else self._width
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

    def _compiled(self, width: int, index_type: str, ranks: Ranks) -> Compiled:
        variant = (width, index_type, ranks)
        if variant not in self._sources:
            self._sources[variant] = self._source(*variant)
        source, codes = self._sources[variant]
        return compiled(source, self._name, codes, self._options)

    def _source(self, width: int, index_type: str, ranks: Ranks) -> tuple[str, str]:
        """The source of one variant of the kernel, and the codes of its parameters."""
        parameters, codes = declare(self.arguments, ranks)
        same_size = f"sizeof(out_type) == {self.dtype_out.itemsize}"
        setup = [f'static_assert({same_size}, "the C type and dtype_out differ in size");']
        for each in self.arguments:
            if width > 1 and isinstance(each, VectorArg):
                setup.append(f"{each.name} = cudrive::assume_aligned<{width}>({each.name});")
        if all(each.name != "n" for each in self.arguments):
            setup.append("[[maybe_unused]] const size_t n = cudrive_job.length;")

        texts = (self._out_type, self._neutral, self._reduce_expr, self._map_expr, self._preamble)
        headers = headers_for(self.arguments, *texts) + device_code("gpuarray/strided.cuh")
        term = f"[&](size_t i) -> out_type {{ return {self._map_expr}\n; }}"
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
            read=f"cudrive::evaluate(cudrive_width, size_t(i), {term})",
            term="run.terms[k]",
            combine=self._reduce_expr,
        )
        return headers + source, codes
