"""Moving averages on the GPU, from kernels that were compiled when the wheel was built."""

from pathlib import Path

import numpy as np

import cudrive.driver as cuda
from cudrive.tools import context_dependent_memoize, dtype_to_ctype

_THREADS = 128


@context_dependent_memoize
def _module():
    return cuda.module_from_file(Path(__file__).with_name("kernels.fatbin"))


def moving_average(values, width):
    """Return the mean of each run of `width` values. A CUDA context must be current."""
    values = np.ascontiguousarray(values)
    if values.dtype != np.float32:
        values = values.astype(np.float64)
    if values.ndim != 1 or not 1 <= width <= values.size:
        raise ValueError("values must have one axis, and width must be from 1 to its length")
    means = np.empty(values.size - width + 1, values.dtype)
    kernel = _module().get_function(f"moving_average<{dtype_to_ctype(values.dtype)}>")
    blocks = -(-means.size // _THREADS)
    # The file holds the kernel's signature, so Python's numbers are converted and arrays checked.
    kernel(
        cuda.Out(means),
        cuda.In(values),
        means.size,
        width,
        block=(_THREADS, 1, 1),
        grid=(blocks, 1),
    )
    return means
