"""Linking with nvJitLink, for code that the driver's own linker is too old to read."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cudrive import driver
from cudrive.compiler._errors import CompileError
from cudrive.compiler._image import CompilerInfo

from .installations import find_library

Part = tuple[bytes, int, str]
"""The data, its :class:`cudrive.driver.jit_input_type`, and its name."""

_INPUT_TYPES = {"CUBIN": 1, "PTX": 2, "FATBINARY": 4, "OBJECT": 5, "LIBRARY": 6}


def find(compiler: CompilerInfo) -> Path | None:
    """Find an nvJitLink that is worth giving a compiler's code."""
    library = find_library("nvJitLink", compiler.release, Path(compiler.path).resolve())
    return library if library and _can_link(library, compiler.release) else None


def _can_link(library: Path, release: tuple[int, int]) -> bool:
    """Versions 12.0 to 12.2 refuse any newer code."""
    try:
        nvjitlink = ctypes.CDLL(str(library))
    except OSError:
        return False
    names = ("nvJitLinkCreate", "__nvJitLinkCreate_{}_{}".format(*release))
    return any(hasattr(nvjitlink, name) for name in names)


def _entry_point(library: ctypes.CDLL, name: str) -> Any:
    # Before 12.3 every name has a version in it, and each release keeps the earlier ones.
    plain, versioned = f"nvJitLink{name}", f"__nvJitLink{name}_12_0"
    return getattr(library, plain if hasattr(library, plain) else versioned)


def link(library: Path, architecture: str, parts: Sequence[Part]) -> bytes:
    """Return a cubin, which any driver of the same major version can load."""
    if "," in architecture:  # A fat binary has several, and a cubin is for one.
        architecture = "sm_{}{}".format(*driver.Context.get_device().compute_capability())
    nvjitlink = ctypes.CDLL(str(library))
    handle = ctypes.c_void_p()

    def output(kind: str) -> bytes:
        size = ctypes.c_size_t()
        _entry_point(nvjitlink, f"Get{kind}Size")(handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        _entry_point(nvjitlink, f"Get{kind}")(handle, buffer)
        return buffer.raw[: size.value]

    def call(name: str, *arguments: object) -> None:
        if status := _entry_point(nvjitlink, name)(*arguments):
            log = output("ErrorLog").rstrip(b"\0").decode(errors="replace") if handle else ""
            message = f"nvJitLink{name} failed with status {status} ({library})\n{log}"
            raise CompileError(message.strip(), stderr=log)

    options = (ctypes.c_char_p * 1)(f"-arch={architecture}".encode())
    try:
        call("Create", ctypes.byref(handle), len(options), options)
        for data, input_type, name in parts:
            kind = _INPUT_TYPES[str(driver.jit_input_type(input_type))]
            call("AddData", handle, kind, data, ctypes.c_size_t(len(data)), name.encode())
        call("Complete", handle)
        return output("LinkedCubin")
    finally:
        if handle:
            _entry_point(nvjitlink, "Destroy")(ctypes.byref(handle))
