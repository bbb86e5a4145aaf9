"""Kernels made from one statement of CUDA C that runs for each index `i`."""

from cudrive.tools import ScalarArg, VectorArg

from ._kernel import ElementwiseKernel, get_elwise_kernel
from ._kernel import accesses_of as accesses_of  # For reductions.
from ._makers import MAKERS as _MAKERS

__all__ = ["ElementwiseKernel", "ScalarArg", "VectorArg", "get_elwise_kernel"]

globals().update(_MAKERS)
