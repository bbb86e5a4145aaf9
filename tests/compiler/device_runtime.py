"""NVIDIA's wheels lack the cudadevrt library before CUDA 12.9."""

import pytest

from cudrive.compiler import CompilerNotFoundError, DynamicModule, compile


def has_device_runtime():
    try:
        DynamicModule().add_stdlib("cudadevrt")
    except CompilerNotFoundError:
        if compile("").compiler.release >= (12, 9):
            raise
        return False
    return True


def require_device_runtime():
    if not has_device_runtime():
        pytest.skip("needs cudadevrt, from a toolkit or from the wheels of CUDA 12.9 or later")
