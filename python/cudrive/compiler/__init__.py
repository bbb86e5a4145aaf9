"""Compile CUDA C++ at run time, with NVRTC or nvcc, through a cache on disk."""

import os

from ._back_ends.installations import wheel_files as wheel_files  # For frozen programs.
from ._back_ends.nvcc import get_nvcc_version
from ._build import build
from ._cache import CacheInfo, cache_info, clear_cache
from ._compile import compile, compile_plain, describe_compiler, preprocess_source
from ._errors import CompileError, CompilerNotFoundError, UnsuitableCompilerError
from ._image import CompilerInfo, Image
from ._modules import CudaModule, DynamicModule, DynamicSourceModule, SourceModule
from ._modules import generated_module as generated_module  # For the array layer.
from ._modules import generated_ptx as generated_ptx
from ._modules import module_of_ptx as module_of_ptx
from ._options import files_and_options as files_and_options  # For the command.
from ._source import OWN_HEADERS as _OWN_HEADERS

DEFAULT_NVCC_FLAGS: list[str] = os.environ.get("PYCUDA_DEFAULT_NVCC_FLAGS", "").split()
"""The options of each compilation that is given none."""


def _find_pycuda_include_path() -> str:
    """The folder of pycuda-complex.hpp, which programs pass to an nvcc of their own."""
    return str(_OWN_HEADERS)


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
    "build",
    "cache_info",
    "clear_cache",
    "compile",
    "compile_plain",
    "describe_compiler",
    "get_nvcc_version",
    "preprocess_source",
]

CompilerInfo.__module__ = Image.__module__ = __name__  # Pickles name public modules only.
