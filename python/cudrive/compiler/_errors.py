"""The ways in which no compilation can start, and the install commands that cure them."""

from cudrive._frozen import own_files
from cudrive.driver import CompileError

__all__ = [
    "CompileError",
    "CompilerNotFoundError",
    "UnsuitableCompilerError",
    "device_runtime_advice",
    "install_advice",
]


class CompilerNotFoundError(CompileError):
    """Neither NVRTC nor nvcc was found, or the one that was asked for cannot be used."""


class UnsuitableCompilerError(CompileError):
    """The compilers that were found do not suit this driver or this GPU."""


_COMPONENTS = {
    12: "nvrtc,cudart,cccl,nvcc,nvjitlink,nvfatbin",
    13: "nvrtc,cudart,cccl,crt,nvjitlink,nvfatbin",
}


def install_advice(major: int, *, curand: bool = False) -> str:
    """Say how to get NVRTC and its headers, or cuRAND's headers, for one CUDA version."""
    extra = f"curand-cu{major}" if curand else f"cu{major}"
    components = "curand" if curand else _COMPONENTS.get(major, _COMPONENTS[13])
    if own_files.IS_FROZEN:
        return (
            f"freeze this program again where cudrive's extra {extra} is installed, and bundle "
            f"NVIDIA's files. {own_files.HOW_TO_BUNDLE}"
        )
    return (
        f"install cudrive's extra {extra}, or its contents directly: "
        f'pip install "cuda-toolkit[{components}]=={major}.*"'
    )


def device_runtime_advice(release: tuple[int, int]) -> str:
    """Say how to get the cudadevrt library for one CUDA version."""
    if release >= (12, 9):
        return install_advice(release[0])
    return (
        "set CUDA_HOME to a CUDA 12 toolkit, or upgrade NVIDIA's wheels, which have it from 12.9: "
        f'pip install "cuda-toolkit[{_COMPONENTS[12]}]==12.9.*"'
    )
