"""Compile CUDA C++ at run time, with NVRTC or nvcc, through a cache on disk."""

import os

from ._cache import CacheInfo, cache_info, clear_cache
from ._compile import compile, compile_plain, describe_compiler, preprocess_source
from ._errors import CompileError, CompilerNotFoundError, UnsuitableCompilerError
from ._image import CompilerInfo, Image
from ._modules import CudaModule, DynamicModule, DynamicSourceModule, SourceModule
from ._nvcc import get_nvcc_version

DEFAULT_NVCC_FLAGS: list[str] = os.environ.get("PYCUDA_DEFAULT_NVCC_FLAGS", "").split()
"""The options of each compilation that is given none."""

__all__ = [
    "DEFAULT_NVCC_FLAGS",
    "CacheInfo",
    "CompileError",
    "CompilerInfo",
    "CompilerNotFoundError",
    "CudaModule",
    "DynamicModule",
    "DynamicSourceModule",
    "Image",
    "SourceModule",
    "UnsuitableCompilerError",
    "cache_info",
    "clear_cache",
    "compile",
    "compile_plain",
    "describe_compiler",
    "get_nvcc_version",
    "preprocess_source",
]
