"""NVRTC's C interface, through ctypes, which lets other threads run during a compilation."""

import ctypes
import functools
import locale
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cudrive.compiler._errors import CompileError, CompilerNotFoundError, install_advice
from cudrive.compiler._source import MAIN_FILE, as_bytes

from .installations import Installation


class Compiled(NamedTuple):
    log: str
    ptx: bytes | None = None
    """None after an error."""
    cubin: bytes = b""
    lowered_names: Sequence[tuple[str, str]] = ()


class Library:
    def __init__(self, installation: Installation) -> None:
        try:
            # NVRTC asks for its builtins by bare name, which finds them only if they are loaded.
            self._builtins = ctypes.CDLL(str(installation.builtins))
            self._nvrtc = ctypes.CDLL(str(installation.library))
        except OSError as error:
            raise CompilerNotFoundError(
                f"{installation} cannot be loaded: {error}\n"
                f"To replace it, {install_advice(installation.version[0])}"
            ) from None
        self._nvrtc.nvrtcGetErrorString.restype = ctypes.c_char_p
        self._spoils_locale = installation.version < (12, 7) and sys.platform != "win32"

    def architectures(self) -> list[int]:
        count = ctypes.c_int()
        self._call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
        numbers = (ctypes.c_int * count.value)()
        self._call("nvrtcGetSupportedArchs", numbers)
        return list(numbers)

    def compile(
        self,
        text: str,
        headers: Mapping[str, str],
        options: Sequence[str],
        expressions: Sequence[str] = (),
    ) -> Compiled:
        program = ctypes.c_void_p()
        self._call(
            "nvrtcCreateProgram",
            ctypes.byref(program),
            as_bytes(text),
            MAIN_FILE.encode(),
            len(headers),
            _strings(headers.values()),
            _strings(headers),
        )
        users_locale = locale.setlocale(locale.LC_ALL)
        try:
            for expression in expressions:
                self._call("nvrtcAddNameExpression", program, as_bytes(expression))
            status = self._nvrtc.nvrtcCompileProgram(program, len(options), _strings(options))
            log = self._output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            if status:
                return Compiled(log or self._describe(status))
            ptx, cubin = self._output(program, "PTX").rstrip(b"\0"), self._output(program, "CUBIN")
            return Compiled(log, ptx, cubin, [(e, self._lowered(program, e)) for e in expressions])
        finally:
            self._nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
            if self._spoils_locale:
                locale.setlocale(locale.LC_ALL, users_locale)

    def _lowered(self, program: ctypes.c_void_p, expression: str) -> str:
        name = ctypes.c_char_p()
        self._call("nvrtcGetLoweredName", program, as_bytes(expression), ctypes.byref(name))
        return (name.value or b"").decode()

    def _output(self, program: ctypes.c_void_p, kind: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"nvrtcGet{kind}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        if size.value:
            self._call(f"nvrtcGet{kind}", program, buffer)
        return buffer.raw

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._nvrtc, name)(*arguments):
            raise CompileError(f"{name} failed: {self._describe(status)}")

    def _describe(self, status: int) -> str:
        return str(self._nvrtc.nvrtcGetErrorString(status).decode())


def _strings(texts: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    encoded = [as_bytes(text) for text in texts]
    return (ctypes.c_char_p * len(encoded))(*encoded)


@functools.cache
def load(installation: Installation) -> Library:
    return Library(installation)
