"""The names that the programs in programs.txt use. `pycuda` is the real one or cudrive."""

# ruff: noqa: F401

import collections.abc
import copy

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
import pycuda.elementwise as el
import pycuda.gpuarray as ga
from pycuda import characterize, cumath, curandom, tools
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel
from pycuda.reduction import ReductionKernel
from pycuda.scan import ExclusiveScanKernel, InclusiveScanKernel

F4, F8, I4, C8 = map(np.dtype, ["f4", "f8", "i4", "c8"])
gpu = ga.to_gpu


def host(dtype):
    values = np.array([-3, 0, 1, 2, 7, 100])
    return (values * (1 + 0.5j) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def A(dtype):
    """Six numbers, with a negative one and a zero."""
    return gpu(host(dtype))


def B(dtype):
    """Six small positive numbers."""
    return gpu(np.array([2, 4, 1, 3, 2, 5], dtype))


def S(dtype):
    """One number, with no axes."""
    return gpu(np.array(2, dtype))


def C():
    return gpu(np.arange(6, dtype=np.float32).reshape(2, 3))


def F():
    """The values of `C`, in Fortran's order."""
    return gpu(np.asfortranarray(C().get()))


def I():  # noqa: E743
    return gpu(np.int32([4, 1, 2]))


def NAN():
    return gpu(np.float32([1, np.nan, 3, -2, 5, 0]))


KEPT = A("f4")
OUT = object()


class Generated:
    def __str__(self):
        return "__global__ void k() {}"


def interface(array):
    fields = dict(array.__cuda_array_interface__)
    del fields["stream"]  # Another program compares it.
    address, read_only = fields["data"]
    return {**fields, "data": (address == (array.ptr if array.size else 0), read_only)}


def launch(kernel, *arguments):
    """Launch what a kernel maker made, as packages do. The result is all of its arguments."""
    first = next(value for value in arguments if isinstance(value, ga.GPUArray))
    plain = [getattr(value, "gpudata", value) for value in arguments]
    kernel.prepared_async_call(first._grid, first._block, None, *plain, first.mem_size)
    return arguments


def call(parameters, body, *arguments, dtype="f4"):
    """Launch one thread. The result is what it writes to the argument `OUT`."""
    out = np.zeros(1, dtype)
    kernel = SourceModule(f"__global__ void k({parameters}) {{ {body}; }}").get_function("k")
    kernel(*[cuda.InOut(out) if value is OUT else value for value in arguments], block=(1, 1, 1))
    return out


def run(body, x_type, z_type, x):
    """`call` with a parameter `x` of the right type, or with a local variable if it is None."""
    dtype = tools.get_or_register_dtype(z_type)
    if x is None:
        return call(f"{z_type} *z", f"{x_type} x; {body}", OUT, dtype=dtype)
    x = tools.get_or_register_dtype(x_type).type(x)
    return call(f"{x_type} x, {z_type} *z", body, x, OUT, dtype=dtype)


def cluda(body):
    from pycuda._cluda import CLUDA_PREAMBLE

    source = f"""{CLUDA_PREAMBLE}
    WITHIN_KERNEL void work(GLOBAL_MEM int *z, LOCAL_MEM_ARG int *unused) {{ {body}; }}
    KERNEL void REQD_WG_SIZE(3, 1, 1) k(GLOBAL_MEM int *z) {{ work(z, 0); }}"""
    kernel = SourceModule(source, no_extern_c=True).get_function("k")
    z = ga.zeros(6, np.int32)
    kernel(z, block=(3, 1, 1), grid=(2, 1))
    return z
