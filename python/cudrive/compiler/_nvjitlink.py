"""Linking with nvJitLink, for code that the driver's own linker is too old to read."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

from cudrive import driver

from ._errors import CompileError

Part = tuple[bytes, int, str]
"""The data, its :class:`cudrive.driver.jit_input_type`, and its name."""

_INPUT_TYPES = {"CUBIN": 1, "PTX": 2, "FATBINARY": 4, "OBJECT": 5, "LIBRARY": 6}


def link(library: Path, architecture: str, parts: Sequence[Part]) -> bytes:
    """Return a cubin, which any driver of the same major version can load."""
    nvjitlink = ctypes.CDLL(str(library))
    handle = ctypes.c_void_p()

    def output(kind: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvjitlink, f"nvJitLinkGet{kind}Size")(handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        getattr(nvjitlink, f"nvJitLinkGet{kind}")(handle, buffer)
        return buffer.raw[: size.value]

    def call(name: str, *arguments: object) -> None:
        if status := getattr(nvjitlink, name)(*arguments):
            log = output("ErrorLog").rstrip(b"\0").decode(errors="replace") if handle else ""
            message = f"{name} failed with status {status} ({library})\n{log}"
            raise CompileError(message.strip(), stderr=log)

    options = (ctypes.c_char_p * 1)(f"-arch={architecture}".encode())
    try:
        call("nvJitLinkCreate", ctypes.byref(handle), len(options), options)
        for data, input_type, name in parts:
            kind = _INPUT_TYPES[str(driver.jit_input_type(input_type))]
            call("nvJitLinkAddData", handle, kind, data, ctypes.c_size_t(len(data)), name.encode())
        call("nvJitLinkComplete", handle)
        return output("LinkedCubin")
    finally:
        if handle:
            nvjitlink.nvJitLinkDestroy(ctypes.byref(handle))
