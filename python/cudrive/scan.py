"""Prefix sums, and scans with any other associative operator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cudrive._arrays.algorithms.operands import as_array, as_output
from cudrive._arrays.algorithms.scan import Scan, run_scan, scan_plan
from cudrive._arrays.codegen.kernels import UserCode
from cudrive._arrays.model.layout import dense_layout, layout_of
from cudrive._arrays.model.storage import new_result
from cudrive._arrays.user_kernels.parameters import as_expression, headers_for, require_aligned_for
from cudrive._checks import check_elements
from cudrive.gpuarray import GPUArray
from cudrive.reduction import Neutral, Texts
from cudrive.tools import VectorArg, dtype_to_ctype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = ["ExclusiveScanKernel", "InclusiveScanKernel"]


class _ScanKernel:
    _neutral: Neutral | None = None  # A pickle leaves it out.

    def __init__(
        self,
        dtype: DTypeLike,
        scan_expr: str,
        first_item: str | None,
        name_prefix: str,
        options: Sequence[str] | None,
        preamble: str,
    ) -> None:
        c_type = dtype_to_ctype(dtype)
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        name = f"{name_prefix}_{'inclusive' if first_item is None else 'exclusive'}"
        self._scan = self._described(name, c_type, scan_expr, first_item, preamble, options)
        line = dense_layout((1,), self.dtype)
        scan_plan(self._scan, line, line, 0)  # Compile errors belong to this call.
        self._neutral = self._check_of_neutral()

    def _check_of_neutral(self) -> Neutral | None:
        scan = self._scan
        if scan.first is None or scan.user is None:
            return None
        first = [VectorArg(self.dtype, "cudrive_first")]
        texts = (scan.first, scan.combine, scan.user.preamble, scan.user.options)
        return Neutral(Texts(self.dtype, *texts, first, "cudrive_first[i]"))

    def _require_neutral_for(self, line: GPUArray, stream: Any) -> None:
        """A `neutral` that leaves element 0 as it is leaves all the later results so too."""
        if self._scan.first is None or line.size < 2:
            return
        self._neutral = neutral = self._neutral or self._check_of_neutral()
        args = [line[:1]]
        if neutral and neutral.doubt(args, [None], 1, stream):
            neutral.require_term(args, "the first element", stream)

    def _described(
        self,
        name: str,
        c_type: str,
        combine: str,
        first_item: str | None,
        preamble: str,
        options: Sequence[str] | None,
    ) -> Scan:
        preamble = f"{preamble}\nusing scan_type = {c_type};"
        user = UserCode(headers_for([], combine, preamble), preamble, tuple(options or ()))
        return Scan(name, c_type, c_type, c_type, self.dtype.itemsize, combine, first_item, user)

    def __getstate__(self) -> dict[str, Any]:
        # Pickles name public modules only, so the records go as plain tuples.
        state = {name: value for name, value in vars(self).items() if name != "_neutral"}
        return state | {"_scan": (*self._scan[:-1], tuple(self._scan.user or ()))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_scan" in state:
            *fields, user = state["_scan"]
            self._scan = Scan(*fields)._replace(user=UserCode(*user))
            return
        # Version 0.1.0 stored only the finished source.
        name, source = state["_name"], state["_source"]

        def between(start: str, end: str) -> str:
            return str(source.rpartition(start)[2].rpartition(end)[0])

        first_item = between("const scan_type neutral = ", ";\n  cudrive::scan<")
        self._scan = self._described(
            name,
            between("\nusing scan_type = ", ";\nstatic_assert(sizeof(scan_type)"),
            between("-> scan_type { return ", "\n; });"),
            first_item if name.endswith("exclusive") else None,
            between('#line 1 "preamble"\n', f'\n#line 1 "{name}"'),
            state["_options"],
        )

    def __call__(
        self,
        input_ary: GPUArray,
        output_ary: GPUArray | Literal["new"] | None = None,
        allocator: Any = None,
        stream: Any = None,
    ) -> GPUArray:
        """Scan the one-dimensional `input_ary`, and return the array that holds the result.

        That is `input_ary` itself unless `output_ary` is an array, or `"new"` for a new one from
        `allocator`. Both arrays may have any stride, and may overlap.
        """
        source = as_array(input_ary, stream, "input_ary")
        line = self._line("input_ary", source)
        self._require_neutral_for(line, stream)
        if output_ary is None:
            out = as_output(source, stream, "input_ary", [source])
            run_scan(self._scan, line, line, 0, stream)
            return out
        if not isinstance(output_ary, str):
            out = as_output(output_ary, stream, "output_ary", [source])
        elif output_ary == "new":
            layout = dense_layout(line.shape, self.dtype)
            out = new_result(layout, allocator or source.allocator, stream, source._plain)
        else:
            raise ValueError(f"output_ary must be a GPUArray, 'new' or None, not {output_ary!r}")
        if out.size != source.size:
            raise ValueError(f"input_ary has {source.size} elements, but output_ary {out.size}")
        run_scan(self._scan, line, self._line("output_ary", out), 0, stream)
        return out

    def _line(self, name: str, array: GPUArray) -> GPUArray:
        """`array` with the scan's dtype."""
        if array.ndim != 1:
            raise ValueError(f"{name} has shape {array.shape}, but a scan needs one dimension")
        require_aligned_for(self.dtype, array)
        if array.dtype == self.dtype:
            return array
        mismatch = f"{name} has dtype {array.dtype}, but this scan is for {self.dtype}"
        if array.itemsize != self.dtype.itemsize:
            raise TypeError(f"{mismatch}; convert it with astype")
        check_elements(array, self.dtype, f"{mismatch}. It")
        return array._view(layout_of(array.shape, array.strides, self.dtype))


class InclusiveScanKernel(_ScanKernel):
    """A scan whose element `k` combines the input's elements 0 to `k`.

    `scan_expr` is a C expression in `a` and `b`, where `a` stands for the earlier elements. It
    must be associative, but need not be commutative. `preamble` is source for what it calls, and
    `options` go to the compiler. `neutral` and `devices` are accepted and not needed.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        scan_expr: str,
        neutral: str | complex | None = None,
        name_prefix: str = "scan",
        options: Sequence[str] | None = None,
        preamble: str = "",
        devices: object = None,
    ) -> None:
        super().__init__(dtype, scan_expr, None, name_prefix, options, preamble)


class ExclusiveScanKernel(_ScanKernel):
    """A scan whose element `k` combines the input's elements before `k`.

    Element 0 is the C expression `neutral`, which must leave the input's element 0 as it is. The
    rest is as for `InclusiveScanKernel`.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        scan_expr: str,
        neutral: str | complex | None = None,
        name_prefix: str = "scan",
        options: Sequence[str] | None = None,
        preamble: str = "",
        devices: object = None,
    ) -> None:
        if neutral is None or neutral == "":
            raise ValueError("an exclusive scan needs `neutral`, such as '0' for 'a + b'")
        super().__init__(dtype, scan_expr, as_expression(neutral), name_prefix, options, preamble)
