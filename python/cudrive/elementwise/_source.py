"""The source of a user's element-wise kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cudrive._arrays.codegen.kernels import CParameter
from cudrive._arrays.user_kernels.accesses import MARK_INDEX
from cudrive._arrays.user_kernels.parameters import Declared, headers_for
from cudrive._arrays.user_kernels.watching import Watch

# The #line directives make a compile error point into the text that the user wrote, which may
# lack its last semicolon and end in a comment. The statement gets a copy of `i`, so that it cannot
# take the loop out of its range.
_KERNEL = """\
{headers}
#line 1 "preamble"
{preamble}
#line 1 "arguments"
extern "C" __global__ void {name}({parameters}) {{
  const size_t cudrive_thread = size_t(blockDim.x) * blockIdx.x + threadIdx.x;
  const size_t cudrive_threads = size_t(blockDim.x) * gridDim.x;
#pragma nv_diagnostic push
#pragma nv_diag_suppress 177  // The statement need not use these names.
  {prologue}
#pragma nv_diagnostic pop
  {index_type} i;
#line 1 "loop_prep"
{loop_prep}
  ;
#pragma unroll 1
  for ({loop}) {{
    {index_type} cudrive_i;
    {mark_index}
    {index_type} i = cudrive_i;
    asm volatile("" :: "l"(i));  // The statement need not use it either.
    {{
#line 1 "operation"
{operation}
    ;
    }}
  }}
#line 1 "after_loop"
{after_loop}
  ;
}}
"""


class Loop(NamedTuple):
    """How a kernel runs through its indices, which `parameters` describe."""

    index_type: str
    parameters: Sequence[CParameter]
    header: str
    n: str = ""  # The value of the name `n`, if the statement has it.


def _sizes(c_type: str, code: str, *names: str) -> list[CParameter]:
    return [CParameter(f"const {c_type} {name}", code) for name in names]


_FROM_ZERO = "i = cudrive_thread; i < {stop}; i += cudrive_threads"
#: Up to `n`.
WHOLE = Loop(
    "size_t", _sizes("size_t", "Q", "cudrive_n"), _FROM_ZERO.format(stop="cudrive_n"), "cudrive_n"
)
#: It takes `n` and then the number of indices, which may be fewer.
COUNTED = Loop(
    "size_t",
    _sizes("size_t", "Q", "cudrive_n", "cudrive_stop"),
    _FROM_ZERO.format(stop="cudrive_stop"),
    "cudrive_n",
)
RANGE = Loop(
    "long long",
    _sizes("long long", "q", "start", "stop", "step"),
    "i = start + (long long)cudrive_thread * step; step > 0 ? i < stop : i > stop; "
    "i += (long long)cudrive_threads * step",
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

    def source(
        self, declared: Sequence[CParameter], loop: Loop, watch: Watch | None = None
    ) -> tuple[str, str]:
        """The source and the codes of a kernel that takes `declared`, `loop`'s and `watch`'s."""
        parameters = [*declared, *loop.parameters, *(watch.parameters if watch else ())]
        # The names that PyCUDA gives a statement, unless an argument has taken them.
        known = {
            "n": loop.n,
            "tid": "threadIdx.x",
            "cta_start": "size_t(blockDim.x) * blockIdx.x",
            "total_threads": "cudrive_threads",
        }
        taken = {argument.name for argument in self.arguments}
        prologue = [
            f"const size_t {name} = {value};"
            for name, value in known.items()
            if value and name not in taken
        ]
        texts = (self.preamble, self.loop_prep, self.operation, self.after_loop)
        source = _KERNEL.format(
            headers=headers_for(self.arguments, *texts) + (watch.header if watch else ""),
            parameters=", ".join(parameter.declaration for parameter in parameters),
            prologue="\n  ".join([*prologue, *(watch.prologue if watch else ())]),
            index_type=loop.index_type,
            loop=loop.header,
            mark_index=MARK_INDEX,
            **self._asdict(),
        )
        return source, "".join(parameter.code for parameter in parameters)
