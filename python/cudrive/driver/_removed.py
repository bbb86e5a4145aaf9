"""PyCUDA's names for what CUDA itself has removed. Each says so, and what to use instead."""

from __future__ import annotations

from typing import Any, NoReturn

from cudrive._core import LogicError


def refuse_texture_references() -> NoReturn:
    raise LogicError(
        "CUDA 12 removed texture references. Give the kernel a cudaTextureObject_t parameter, "
        "and pass it a driver.TextureObject."
    )


def refuse_surface_references() -> NoReturn:
    raise LogicError(
        "CUDA 12 removed surface references. Give the kernel a cudaSurfaceObject_t parameter, "
        "and pass it a driver.SurfaceObject."
    )


class TextureReference:
    """Raises: CUDA 12 removed texture references. Use `TextureObject`."""

    def __init__(self) -> None:
        refuse_texture_references()


class SurfaceReference:
    """Raises: CUDA 12 removed surface references. Use `SurfaceObject`."""

    def __init__(self) -> None:
        refuse_surface_references()


def bind_array_to_texref(ary: Any, texref: Any) -> NoReturn:
    """Raises: CUDA 12 removed texture references. Use `TextureObject`."""
    refuse_texture_references()


def matrix_to_texref(matrix: Any, texref: Any, order: str) -> NoReturn:
    """Raises: CUDA 12 removed texture references. Use `TextureObject`."""
    refuse_texture_references()


def initialize_profiler(config_file: str, output_file: str, output_mode: int) -> NoReturn:
    """Raises: CUDA 12 removed the command-line profiler."""
    raise LogicError(
        "CUDA 12 removed the command-line profiler. Run the program under Nsight Systems or "
        "Nsight Compute; start_profiler() and stop_profiler() work with both."
    )
