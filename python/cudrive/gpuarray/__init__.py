"""Arrays in device memory, with NumPy's values, result types and views."""

from cudrive.tools._vector_types import vec

from ._arranging import concatenate, reshape, stack, transpose
from ._array import GPUArray
from ._borrow import asarray, from_cuda_array_interface, from_dlpack
from ._creation import (
    arange,
    empty,
    empty_like,
    ones,
    ones_like,
    to_gpu,
    to_gpu_async,
    zeros,
    zeros_like,
)
from ._functions import if_positive, logical_and, logical_not, logical_or, maximum, minimum, where
from ._gather import multi_put, multi_take, multi_take_put, take
from ._kernels import splay
from ._reductions import (
    all,
    any,
    dot,
    max,
    min,
    subset_dot,
    subset_max,
    subset_min,
    subset_sum,
    sum,
)
from ._transfer import _memcpy_discontig as _memcpy_discontig

__all__ = [
    "GPUArray",
    "all",
    "any",
    "arange",
    "asarray",
    "concatenate",
    "dot",
    "empty",
    "empty_like",
    "from_cuda_array_interface",
    "from_dlpack",
    "if_positive",
    "logical_and",
    "logical_not",
    "logical_or",
    "max",
    "maximum",
    "min",
    "minimum",
    "multi_put",
    "multi_take",
    "multi_take_put",
    "ones",
    "ones_like",
    "reshape",
    "splay",
    "stack",
    "subset_dot",
    "subset_max",
    "subset_min",
    "subset_sum",
    "sum",
    "take",
    "to_gpu",
    "to_gpu_async",
    "transpose",
    "vec",
    "where",
    "zeros",
    "zeros_like",
]
