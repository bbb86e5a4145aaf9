"""The source of a user's element-wise kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cudrive import driver
from cudrive._arrays.kernels import device_code, order_between_streams
from cudrive._arrays.parameters import Declared, headers_for
from cudrive._arrays.signature import Ranks, declare

# The #line directives make a compile error point into the text that the user wrote, which may
# lack its last semicolon and end in a comment.
_KERNEL = """\
{headers}
#line 1 "preamble"
{preamble}
#line 1 "arguments"
extern "C" __global__ void {name}({parameters}) {{
  const size_t tid = threadIdx.x, cta_start = size_t(blockDim.x) * blockIdx.x;
  const size_t total_threads = size_t(blockDim.x) * gridDim.x;
  {index_type} i;
#line 1 "loop_prep"
{loop_prep}
  ;
  for ({loop}) {{
#line 1 "operation"
{operation}
    ;
  }}
#line 1 "after_loop"
{after_loop}
  ;
}}
"""


class _Loop(NamedTuple):
    index_type: str
    parameters: tuple[str, ...]
    codes: str
    header: str


_WHOLE = _Loop("size_t", ("const size_t n",), "Q", "i = cta_start + tid; i < n; i += total_threads")
_RANGE = _Loop(
    "long long",
    ("const long long start", "const long long stop", "const long long step"),
    "qqq",
    "i = start + (long long)(cta_start + tid) * step; step > 0 ? i < stop : i > stop; "
    "i += (long long)total_threads * step",
)


class UserKernel(NamedTuple):
    """Everything that a user says about an element-wise kernel."""

    arguments: Sequence[Declared]
    operation: str
    name: str
    keep: bool
    options: Sequence[str] | None
    preamble: str = ""
    loop_prep: str = ""
    after_loop: str = ""

    def compile(self, use_range: bool = False, view_ranks: Ranks = ()) -> driver.Function:
        """The prepared kernel: it takes the arguments, then `n` or `start, stop, step`.

        Where `view_ranks` has a number above 0, that argument is a `View` and not a pointer.
        """
        from cudrive.compiler import generated_module

        loop = _RANGE if use_range else _WHOLE
        parameters, codes = zip(*declare(self.arguments, view_ranks), strict=True)
        texts = (self.preamble, self.loop_prep, self.operation, self.after_loop)
        headers = headers_for(self.arguments, *texts)
        if any(view_ranks):
            headers += device_code("strided")
        source = _KERNEL.format(
            headers=headers,
            parameters=", ".join([*parameters, *loop.parameters]),
            index_type=loop.index_type,
            loop=loop.header,
            **self._asdict(),
        )
        module = generated_module(source, self.options, self.keep)
        function = module.get_function(self.name)
        function.prepare("".join(codes) + loop.codes)
        order_between_streams(function, [*parameters, *loop.parameters])
        vars(function)["get_texref"] = module.get_texref
        return function
