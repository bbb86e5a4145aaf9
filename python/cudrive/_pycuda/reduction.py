"""`pycuda.reduction`: cudrive's kernel, with the two stages that PyCBC launches itself."""

from __future__ import annotations

from collections.abc import Callable

from cudrive import reduction
from cudrive._arrays.codegen.kernels import THREADS, CParameter, generated_kernel, remembered

__all__ = ["ReductionKernel"]

_STAGE = """using out_type = {out_type};
  const auto cudrive_join = [&](out_type a, out_type b) -> out_type {{ return {combine}
  ; }};
  out_type cudrive_total = {neutral}
  ;
  const size_t cudrive_first = cudrive_terms_per_thread * blockIdx.x * blockDim.x + threadIdx.x;
  for (size_t cudrive_k = 0; cudrive_k < cudrive_terms_per_thread; ++cudrive_k) {{
    const size_t i = cudrive_first + cudrive_k * blockDim.x;
    if (i >= {count}) break;
    cudrive_total = cudrive_join(cudrive_total, [&]() -> out_type {{ return {term}
    ; }}());
  }}
  const cudrive::Teams cudrive_team{{blockDim.x, 1}};
  cudrive_total = cudrive::combine_team(cudrive_team, cudrive_total, cudrive_join);
  if (threadIdx.x == 0) cudrive_out[blockIdx.x] = cudrive_total;"""


class ReductionKernel(reduction.ReductionKernel):
    """cudrive's `ReductionKernel`, which also has a kernel for each of PyCUDA's two stages.

    A stage is called as `Function.prepared_async_call` is, with blocks of `block_size` threads. It
    takes the address of one result for each block, then addresses and numbers, then the number of
    terms for each thread and the number in all.
    """

    __module__ = "pycuda.reduction"  # The name that pickles store.

    block_size = THREADS

    @property
    def stage1_arg_types(self) -> list[str]:
        """The codes for `Function.prepare` of the kernel's own arguments."""
        return [argument.struct_char for argument in self.arguments]

    @property
    def stage2_arg_types(self) -> list[str]:
        """The same, after that of the earlier stage's results."""
        return ["P", *self.stage1_arg_types]

    @property
    def stage1_func(self) -> Callable[..., object]:
        """Reduces the terms of `map_expr`."""
        return remembered((self, 1), lambda: self._stage(1, [], self._map_expr))

    @property
    def stage2_func(self) -> Callable[..., object]:
        """Reduces an earlier stage's results, whose address comes before the arguments."""
        results = CParameter(f"const {self._out_type}* cudrive_in", "P")
        return remembered((self, 2), lambda: self._stage(2, [results], "cudrive_in[i]"))

    def _stage(self, number: int, inputs: list[CParameter], term: str) -> Callable[..., object]:
        count = "cudrive_n" if any(each.name == "n" for each in self.arguments) else "n"
        parameters = [
            CParameter(f"{self._out_type}* cudrive_out", "P"),
            *inputs,
            *(CParameter(each.declarator(), each.struct_char) for each in self.arguments),
            CParameter("const size_t cudrive_terms_per_thread", "Q"),
            CParameter(f"const size_t {count}", "Q"),
        ]
        body = _STAGE.format(
            out_type=self._out_type,
            neutral=self._neutral,
            combine=self._reduce_expr,
            term=term,
            count=count,
        )
        library = ("numbers", "shuffle", "teams", "reduce")
        name = f"{self._name}_stage{number}"
        return generated_kernel(name, library, parameters, [body], self._user()).prepared_async_call
