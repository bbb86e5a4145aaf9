"""The CUDA sources in kernels/, which the sanitizer also takes as its inputs."""

import warnings
from pathlib import Path

import numpy as np

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

FOLDER = Path(__file__).with_name("kernels")


def source_of(name):
    return (FOLDER / f"{name}.cu").read_text(encoding="utf-8")


def load(name, options=()):
    with warnings.catch_warnings():
        # Newer assemblers warn of the kernel that recurses on purpose.
        warnings.filterwarnings("ignore", r"(?s).*Stack size for entry function 'stack_overflow'")
        return SourceModule(source_of(name), no_extern_c=True, options=list(options))


def output(module, kernel, *arguments, size, block, grid=(1,), shared=0, dtype=np.int32):
    """What a kernel leaves in its first argument, which starts as zeros."""
    out = np.zeros(size, dtype)
    module.get_function(kernel)(cuda.InOut(out), *arguments, block=block, grid=grid, shared=shared)
    return out
