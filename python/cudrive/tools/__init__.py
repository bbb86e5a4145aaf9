"""Choosing a device, memory pools, C type names, occupancy and test helpers."""

from cudrive.driver import DeviceMemoryPool, PageLockedAllocator, PageLockedMemoryPool, bitlog2
from cudrive.tools._arguments import Argument, ScalarArg, VectorArg, get_arg_type, parse_c_arg
from cudrive.tools._debug_pool import DebugMemoryPool
from cudrive.tools._default_device import get_default_device, make_default_context
from cudrive.tools._dtypes import dtype_to_ctype, get_or_register_dtype, register_dtype
from cudrive.tools._memoize import clear_context_caches, context_dependent_memoize
from cudrive.tools._occupancy import DeviceData, OccupancyRecord
from cudrive.tools._testing import init_cuda_context_fixture, mark_cuda_test

__all__ = [
    "Argument",
    "DebugMemoryPool",
    "DeviceData",
    "DeviceMemoryPool",
    "OccupancyRecord",
    "PageLockedAllocator",
    "PageLockedMemoryPool",
    "ScalarArg",
    "VectorArg",
    "bitlog2",
    "clear_context_caches",
    "context_dependent_memoize",
    "dtype_to_ctype",
    "get_arg_type",
    "get_default_device",
    "get_or_register_dtype",
    "init_cuda_context_fixture",
    "make_default_context",
    "mark_cuda_test",
    "parse_c_arg",
    "register_dtype",
]

ScalarArg.__module__ = VectorArg.__module__ = __name__  # Pickles name public modules only.
