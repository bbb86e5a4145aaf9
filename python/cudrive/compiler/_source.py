"""Gather a source and its headers into a unit that compiles without reading the user's folders.

That makes the cache key exact, lets headers be saved in any style, and keeps paths away from
compilers that read them in a legacy code page.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ._errors import CompileError
from ._header_names import CUDA_HEADER, STAND_IN_FOR

MAIN_FILE = "kernel.cu"
OWN_HEADERS = Path(__file__).absolute().parent.parent / "include"

_GAP = r"(?:[ \t]|\\\n|/\*(?:[^*\n]|\*(?!/))*\*/)*"
_INCLUDE = re.compile(
    rf"(?P<lead>^{_GAP}#{_GAP}include\b{_GAP}|\b__has_include\s*\(\s*(?=[\"<]))"
    r"(?P<header>\"[^\"\n]+\"|<[^>\n]+>)?",
    re.MULTILINE,
)
# Files that were joined into one source leave marks inside it, and Python's default encoding on
# Windows reads a mark as three letters.
_BYTE_ORDER_MARK = re.compile("^(?:\ufeff|\xef\xbb\xbf)", re.MULTILINE)


def as_text(source: str | bytes, name: str = "the source") -> str:
    """Return source as a compiler likes it: with no byte-order mark, and with plain line ends."""
    if isinstance(source, bytes | bytearray):
        source = source.decode(errors="surrogateescape")
    if not isinstance(source, str):
        raise TypeError(f"{name} must be a string of CUDA C++, not {type(source).__name__}")
    if "\0" in source:
        raise CompileError(
            f"{name} holds a NUL character. If it was saved as UTF-16, save it as UTF-8; "
            "if a Python string has '\\0' in it, make that a raw string"
        )
    if not source.isascii():
        source = _BYTE_ORDER_MARK.sub("", source)
    return source.replace("\r\n", "\n").replace("\r", "\n")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def spell_path(path: Path) -> str:
    """Spell a path for `#line`. It ends up in PTX, where ptxas takes nothing but ASCII."""
    return re.sub(
        r'[^ -~]|["%\\]',
        lambda match: "".join(f"%{byte:02X}" for byte in os.fsencode(match[0])),
        path.as_posix(),
    )


class Unit:
    """A source with the text of every header of the user's that it may include."""

    def __init__(
        self,
        source: str,
        folders: Iterable[str | os.PathLike[str]],
        *,
        first_headers: Sequence[str] = (),
        extern_c: bool,
        has_stand_ins: bool = False,
        name: str = MAIN_FILE,
    ) -> None:
        self.folders = [Path(folder).absolute() for folder in folders]
        self.extern_c = extern_c
        self.headers: dict[str, str] = {}
        """The text of each header, by the name under which the rewritten includes ask for it."""
        self.originals = {name: source}
        """What the user wrote, by the name that the compiler's messages use."""
        self.system_headers: set[str] = set()
        """The includes that are left for the compiler to find."""
        self.is_complete = True
        """False if a macro names a header, which only the compiler can follow."""
        self._stand_ins = STAND_IN_FOR if has_stand_ins else {}
        self._names: dict[Path, str] = {}

        first = "".join(f'#include "{header}"\n' for header in first_headers)
        preamble = self._rewrite(first, "options", Path.cwd()) if first else ""
        body = f'#line 1 "{name}"\n{self._rewrite(source, name, None)}\n'
        self.text = preamble + (f'extern "C" {{\n{body}\n}}\n' if extern_c else body)

    def _rewrite(self, text: str, name: str, folder: Path | None) -> str:
        def redirect(match: re.Match[str]) -> str:
            lead, header = match["lead"], match["header"]
            if header is None:
                self.is_complete = False
                return lead
            wanted = header[1:-1]
            if path := self._find(wanted, folder if header.startswith('"') else None):
                return f"{lead}<{self._add(path)}>"
            self.system_headers.add(wanted)
            if wanted in self._stand_ins or lead.startswith("__has_include"):
                return match[0]
            line = text.count("\n", 0, match.start()) + 1
            return f"{lead}<{self._with_cpp_linkage(header, name, line)}>"

        return _INCLUDE.sub(redirect, text) if "include" in text else text

    def _find(self, wanted: str, beside: Path | None) -> Path | None:
        relative = wanted.replace("\\", "/")
        for folder in (*([beside] if beside else []), *self.folders, OWN_HEADERS):
            path = folder / relative
            if os.path.isfile(path) and not _belongs_to_a_compiler(relative, folder):  # noqa: PTH113
                return path
        return None

    def _add(self, path: Path) -> str:
        identity = path.resolve()
        if identity not in self._names:
            name = self._names[identity] = f"cudrive-header-{len(self._names)}.h"
            # Our own headers go by their bare names, so that installations can share a cache.
            shown = path.name if path.parent == OWN_HEADERS else spell_path(path)
            try:
                text = self.originals[shown] = as_text(path.read_bytes(), f"the header {path}")
            except OSError as error:
                raise CompileError(f"cannot read the header {path}: {error.strerror}") from None
            self.headers[name] = f'#line 1 "{shown}"\n{self._rewrite(text, shown, path.parent)}\n'
        return self._names[identity]

    def _with_cpp_linkage(self, header: str, includer: str, line: int) -> str:
        """Wrap a library's header, whose templates and overloads `extern "C"` would forbid."""
        name = f"cudrive-library-{len(self.headers)}.h"
        self.headers[name] = f'extern "C++" {{\n#line {line} "{includer}"\n#include {header}\n}}\n'
        return name


def _belongs_to_a_compiler(header: str, folder: Path) -> bool:
    """A toolkit's or the system's folder is often on the path, but its headers suit only itself."""
    if header not in STAND_IN_FOR and not CUDA_HEADER.match(header):
        return False
    is_c_library = (folder / "stdio.h").exists() and (folder / "stdlib.h").exists()
    return is_c_library or is_toolkit_folder(folder)


def is_toolkit_folder(folder: Path) -> bool:
    folder = folder.parent if folder.name == "cccl" else folder
    return (folder / "cuda_runtime.h").exists() and (folder / "cuda_fp16.h").exists()
