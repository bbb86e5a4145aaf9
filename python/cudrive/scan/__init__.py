"""Prefix sums, and scans with any other associative operator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cudrive import driver
from cudrive.elementwise._arguments import headers_for, require_readable_as
from cudrive.gpuarray._array import GPUArray, new_array
from cudrive.gpuarray._kernels import device_code, kernel, pack_width
from cudrive.gpuarray._layout import dense_layout
from cudrive.gpuarray._map import kept_from, require_writable
from cudrive.reduction._source import as_expression, without_old_standard
from cudrive.tools import dtype_to_ctype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = ["ExclusiveScanKernel", "InclusiveScanKernel"]

_THREADS = 256
# What a thread holds in registers, at most.
_BYTES_PER_THREAD, _ITEMS_PER_THREAD, _MOST_ROWS = 192, 48, 12
_SLOTS_PER_GROUP = 32

_KERNEL = """
#line 1 "preamble"
{preamble}
#line 1 "{name}"
using scan_type = {c_type};
static_assert(sizeof(scan_type) == {itemsize}, "the C type and the dtype differ in size");

extern "C" __global__ void __launch_bounds__({threads}) {name}(
    scan_type* in, long long in_stride, scan_type* out, long long out_stride, long long size,
    cudrive::Slot<scan_type>* slots) {{
  const scan_type neutral = {neutral};
  cudrive::scan<{exclusive}, {width}, {rows}>(
      in, in_stride, out, out_stride, size, slots, neutral,
      [](scan_type a, scan_type b) -> scan_type {{ return {scan_expr}
; }});
}}
"""


class _ScanKernel:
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
        itemsize = self.dtype.itemsize
        width = pack_width([itemsize])
        rows = min(_BYTES_PER_THREAD // (width * itemsize), _ITEMS_PER_THREAD // width, _MOST_ROWS)
        rows = max(rows, 1)
        self._tile_items = _THREADS * width * rows
        self._slot_words = 2 * -(-itemsize // 4)

        self._name = f"{name_prefix}_{'inclusive' if first_item is None else 'exclusive'}"
        self._options = without_old_standard(options)
        self._source = (
            headers_for([], c_type, scan_expr, preamble)
            + device_code("gpuarray/numbers.cuh", "reduction/shuffle.cuh", "scan/scan.cuh")
            + _KERNEL.format(
                preamble=preamble,
                name=self._name,
                c_type=c_type,
                itemsize=itemsize,
                threads=_THREADS,
                neutral=first_item or "scan_type()",
                exclusive="false" if first_item is None else "true",
                width=width,
                rows=rows,
                scan_expr=scan_expr,
            )
        )
        kernel(self._source, self._name, self._options)  # Compile errors belong to this call.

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
        self._check("input_ary", input_ary)
        size = input_ary.size
        if output_ary is None:
            output_ary = input_ary
        elif isinstance(output_ary, str):
            if output_ary != "new":
                raise ValueError(
                    f"output_ary must be a GPUArray, 'new' or None, not {output_ary!r}"
                )
            layout = dense_layout((size,), self.dtype)
            output_ary = new_array(layout, allocator or input_ary.allocator)
        else:
            self._check("output_ary", output_ary)
            if output_ary.size != size:
                raise ValueError(f"input_ary has {size} elements, but output_ary {output_ary.size}")
            input_ary = kept_from(output_ary, input_ary, stream)
        require_writable(output_ary)
        if size:
            self._launch(input_ary, output_ary, stream)
        return output_ary

    def _check(self, name: str, array: object) -> None:
        if not isinstance(array, GPUArray):
            raise TypeError(f"{name} must be a GPUArray, not {type(array).__name__}")
        if array.dtype != self.dtype:
            raise TypeError(f"{name} has dtype {array.dtype}, but this scan is for {self.dtype}")
        if array.ndim != 1:
            raise ValueError(f"{name} has shape {array.shape}, but a scan needs one dimension")
        require_readable_as(self.dtype, array)

    def _launch(self, source: GPUArray, out: GPUArray, stream: Any) -> None:
        tiles = -(-source.size // self._tile_items)
        slots: driver.DeviceAllocation | int = 0
        if tiles > 1:
            words = (tiles + tiles // (_SLOTS_PER_GROUP - 1)) * self._slot_words
            slots = driver.cached_alloc(4 * words)
            driver.memset_d32_async(slots, 0, words, stream)
        kernel(self._source, self._name, self._options)(
            source.gpudata,
            source.strides[0],
            out.gpudata,
            out.strides[0],
            source.size,
            slots,
            block=(_THREADS, 1, 1),
            grid=(tiles, 1),
            stream=stream,
        )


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

    Element 0 is the C expression `neutral`. The rest is as for `InclusiveScanKernel`.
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
