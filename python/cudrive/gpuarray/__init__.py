"""Arrays in device memory, with NumPy's values, result types and views."""

from cudrive import driver as drv  # noqa: F401 (packages use PyCUDA's own import)
from cudrive._arrays.borrow import from_cuda_array_interface, from_dlpack
from cudrive._arrays.kernels import splay
from cudrive._arrays.matmul import matmul
from cudrive._arrays.nonzero import nonzero
from cudrive._arrays.rules import set_array_rules
from cudrive._arrays.sort import argsort, sort
from cudrive._arrays.take import multi_put, multi_take, multi_take_put, take
from cudrive._vector_types import vec

from ._arranging import concatenate, reshape, stack, transpose
from ._array import GPUArray
from ._creation import (
    arange,
    asarray,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    to_gpu,
    to_gpu_async,
    zeros,
    zeros_like,
)
from ._functions import (
    clip,
    if_positive,
    isfinite,
    isinf,
    isnan,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    where,
)
from ._fuse import fuse
from ._private_names import _get_common_dtype as _get_common_dtype
from ._private_names import _memcpy_discontig as _memcpy_discontig
from ._reductions import (
    all,
    any,
    argmax,
    argmin,
    cumprod,
    cumsum,
    dot,
    max,
    mean,
    min,
    prod,
    std,
    subset_dot,
    subset_max,
    subset_min,
    subset_sum,
    sum,
    var,
)
from ._traced import FusionError

__all__ = [
    "FusionError",
    "GPUArray",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "clip",
    "concatenate",
    "cumprod",
    "cumsum",
    "dot",
    "empty",
    "empty_like",
    "from_cuda_array_interface",
    "from_dlpack",
    "full",
    "full_like",
    "fuse",
    "if_positive",
    "isfinite",
    "isinf",
    "isnan",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multi_put",
    "multi_take",
    "multi_take_put",
    "nonzero",
    "ones",
    "ones_like",
    "prod",
    "reshape",
    "set_array_rules",
    "sort",
    "splay",
    "stack",
    "std",
    "subset_dot",
    "subset_max",
    "subset_min",
    "subset_sum",
    "sum",
    "take",
    "to_gpu",
    "to_gpu_async",
    "transpose",
    "var",
    "vec",
    "where",
    "zeros",
    "zeros_like",
]
