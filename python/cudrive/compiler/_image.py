"""What a compilation produces."""

import re
from collections.abc import Container
from typing import NamedTuple

_ENTRY = re.compile(r"\.entry\s+[\w$]+\s*\([^)]*\)")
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


def make_image(
    code: bytes, compiler: CompilerInfo, declarations: str, log: str, *, from_cache: bool = False
) -> Image:
    image = Image(code)
    image.compiler = compiler
    image.declarations = declarations
    image.log = log
    image.from_cache = from_cache
    return image


def declarations_in(ptx: bytes) -> str:
    """Trim PTX to its declarations: a cubin knows its parameters' sizes, but not their types."""
    text = ptx.decode(errors="replace")
    return "\n".join(f"{header} {{}}" for header in _ENTRY.findall(text))


def with_plain_file_names(ptx: bytes, names: Container[str]) -> bytes:
    """Compilers put their working directory before a bare file name, though no file is there."""

    def shorten(match: re.Match[bytes]) -> bytes:
        return match[1] + match[2] if match[2].decode() in names else match[0]

    return _SOURCE_FILE.sub(shorten, ptx)


class Outcome(NamedTuple):
    """One run of a back end. `code` is None if it failed."""

    compiler: CompilerInfo
    command: list[str]
    log: str
    code: bytes | None = None
    ptx: bytes = b""
