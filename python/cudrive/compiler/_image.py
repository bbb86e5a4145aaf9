"""What a compilation produces."""

import re
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

_SOURCE_FILE = re.compile(rb'(\.file\s+\d+\s+")[^\n]*[/\\]([\w.-]+)(?=")')


class CompilerInfo(NamedTuple):
    """A compiler, and what it compiles for."""

    name: str
    """``"nvrtc"`` or ``"nvcc"``."""
    version: str
    """The CUDA version, such as ``"12.9"``."""
    path: str
    """The library or the program."""
    target: str
    """``"sm_90"`` and the like for machine code, ``"compute_90"`` and the like for PTX."""

    @property
    def release(self) -> tuple[int, int]:
        """The version as numbers."""
        major, minor = self.version.split(".")
        return int(major), int(minor)

    def __str__(self) -> str:
        return f"{self.name} {self.version} for {self.target} ({self.path})"


class Image(bytes):
    """Compiled code: the bytes of a cubin, a fatbin or PTX, and the story of their making."""

    compiler: CompilerInfo
    """The compiler that ran."""
    declarations: str
    """The PTX headers of the kernels, which give the types of their parameters."""
    log: str
    """The compiler's warnings and remarks."""
    from_cache: bool
    """Whether this image was read from the compile cache."""
    lowered_names: dict[str, str]
    """The symbol that each name expression stands for."""


def make_image(
    code: bytes, compiler: CompilerInfo, declarations: str, log: str, *, from_cache: bool = False
) -> Image:
    image = Image(code)
    image.compiler = compiler
    image.declarations = declarations
    image.log = log
    image.from_cache = from_cache
    image.lowered_names = {}
    return image


def with_plain_file_names(ptx: bytes, names: Container[str]) -> bytes:
    """Compilers put their working directory before a bare file name, though no file is there."""

    def shorten(match: re.Match[bytes]) -> bytes:
        return match[1] + match[2] if match[2].decode() in names else match[0]

    return _SOURCE_FILE.sub(shorten, ptx)


class DeclaredKernel(NamedTuple):
    name: str
    """With its namespaces, as in ``ns::k``."""
    parameters: int
    is_template: bool
    is_overloaded: bool


class Questions(NamedTuple):
    """Text to compile after a source, and the expressions whose symbols are wanted."""

    text: str = ""
    expressions: Sequence[str] = ()


Ask = Callable[[list[DeclaredKernel], list[str]], Questions]
"""Takes a source's kernels and its name expressions."""


class Outcome(NamedTuple):
    """One run of a back end. `code` is None if it failed."""

    compiler: CompilerInfo
    command: list[str]
    log: str
    code: bytes | None = None
    ptx: bytes = b""
    lowered_names: Sequence[tuple[str, str]] = ()
    doubts: Sequence[str] = ()
    """The places where the code may not do what nvcc's would, each with the reason."""
    files_read: Sequence[str] = ()
    """The headers that the compiler found by itself: paths for nvcc, and names for NVRTC."""
