"""nvcc's options: the one table of them, and what each means to either back end."""

import enum
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ._errors import CompileError


class Use(enum.Enum):
    BOTH = "NVRTC takes it too"
    NVRTC = "only NVRTC takes it"
    NVCC = "only nvcc takes it, so it brings nvcc in"
    HOST = "it concerns host code, or is how NVRTC always behaves: only nvcc is told"
    NONE = "it concerns a step that cudrive does itself, or never does"
    DEFINE = "a macro"
    UNDEFINE = "a macro to forget"
    FOLDER = "a folder of headers"
    HEADER = "a header to include first"
    ARCH = "an architecture"
    KEEP = "keep the compiler's files"


class Row(NamedTuple):
    long: str
    short: str
    takes_value: bool
    use: Use


def _rows(use: Use, *spellings: str) -> Iterator[Row]:
    """Each spelling is ``long short``, and ends in ``=`` if the option takes a value."""
    for spelling in spellings:
        long, _, short = spelling.rstrip("=").partition(" ")
        yield Row(f"--{long}", f"-{short or long}", spelling.endswith("="), use)


# fmt: off
TABLE = (
    *_rows(Use.DEFINE, "define-macro D="),
    *_rows(Use.UNDEFINE, "undefine-macro U="),
    *_rows(Use.FOLDER, "include-path I=", "system-include isystem="),
    *_rows(Use.HEADER, "pre-include include="),
    *_rows(Use.ARCH, "gpu-architecture arch=", "gpu-code code=", "generate-code gencode="),
    *_rows(Use.KEEP, "keep", "save-temps"),
    *_rows(
        Use.BOTH,
        "use_fast_math", "ftz=", "prec-div=", "prec-sqrt=", "fmad=", "std=", "restrict",
        "maxrregcount=", "ptxas-options Xptxas=", "extra-device-vectorization",
        "device-debug G", "generate-line-info lineinfo", "dopt=", "Ofast-compile Ofc=",
        "relocatable-device-code rdc=", "extensible-whole-program ewp", "split-compile=",
        "jump-table-density jtd=", "device-stack-protector=", "optimization-info opt-info=",
        "disable-warnings w", "diag-error=", "diag-suppress=", "diag-warn=",
        "display-error-number err-no", "no-display-error-number no-err-no",
        "brief-diagnostics brief-diag=",
    ),
    *_rows(
        Use.NVRTC,
        "device-as-default-execution-space default-device", "device-int128", "device-float128",
        "minimal", "builtin-move-forward=", "builtin-initializer-list=",
    ),
    *_rows(
        Use.HOST,
        "optimize O=", "debug g", "machine m=", "profile pg", "threads t=", "x=",
        "compiler-options Xcompiler=", "compiler-bindir ccbin=", "allow-unsupported-compiler",
        "use-local-env", "cl-version=", "forward-unknown-to-host-compiler", "no-exceptions noeh",
        "forward-unknown-opts", "default-stream=", "verbose v", "Xcudafe=",
        "source-in-ptx src-in-ptx", "expt-relaxed-constexpr", "extended-lambda",
        "expt-extended-lambda",
        "Wno-deprecated-gpu-targets", "Wno-deprecated-declarations", "Wreorder",
        "Wdefault-stream-launch", "Wext-lambda-captures-this", "Wmissing-launch-bounds",
        "Werror=", "resource-usage res-usage", "ftemplate-backtrace-limit=",
        "static-global-template-stub=", "device-entity-has-hidden-visibility=",
    ),
    *_rows(
        Use.NONE,
        "entries e=", "library l=", "library-path L=", "linker-options Xlinker=", "shared",
        "nvlink-options Xnvlink=", "cudart=", "cudadevrt=", "compile c", "cubin", "ptx", "fatbin",
        "device-c dc", "device-w dw", "keep-dir=", "no-compress", "compress-mode=", "Xfatbin=",
    ),
    *_rows(
        Use.NVCC,
        "ftemplate-depth=", "options-file optf=", "Xcicc=", "keep-device-functions",
        "no-host-device-initializer-list nohdinitlist",
        "no-host-device-move-forward nohdmoveforward",
    ),
)
# fmt: on

_BY_NAME = {name: row for row in TABLE for name in (row.long, row.short)}
# Only the -X options, and those that end in -options, have options for their values.
_SEVERAL_OPTIONS = re.compile(r"(?!--?X|--[a-z]+-options\b)-[^\s\"']+(\s+[^\s\"']+)*\s+--?[A-Za-z]")
_JOINED = re.compile(r"(-[DUILl]|-[Omt](?=\d+$))(.+)", re.DOTALL)
_NAME_AND_VALUE = re.compile(r"([^=\s]*)(?:(?:=|\s+)(.*))?", re.DOTALL)
# nvcc reads `-DA=1,B=2` as two macros, unless the comma is escaped.
_MACRO = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'.'|\(.*\)|\{.*\}|\\,|[^,])+""")
_ARCHITECTURE = re.compile(r"(?:sm|compute)_\d+[af]?")


class Options:
    """A list of nvcc's options, sorted by what is to be done with each."""

    def __init__(self, given: Iterable[str | os.PathLike[str]]) -> None:
        if isinstance(given, str | bytes):
            raise TypeError(f"options must be a list of strings, such as {given.split()!r}")
        self.given = [os.fsdecode(option) for option in given]
        self.flags: list[tuple[Row, str | None]] = []
        self.macros: list[str] = []
        self.folders: list[str] = []
        self.headers: list[str] = []
        self.architectures: dict[str, list[str]] = {}
        self.keep = False
        for row, value in _parse(self.given):
            self._sort(row, value)

    def _sort(self, row: Row, value: str | None) -> None:
        text = value or ""
        if row.use in (Use.DEFINE, Use.UNDEFINE):
            self.macros += [row.short + item.replace("\\,", ",") for item in _MACRO.findall(text)]
        elif row.use is Use.FOLDER:
            folder = text.strip('"')
            self.folders += [folder] if os.path.isdir(folder) else folder.split(",")  # noqa: PTH112
        elif row.use is Use.HEADER:
            self.headers.append(text.strip('"'))
        elif row.use is Use.ARCH:
            names = _ARCHITECTURE.findall(text) or [text]
            self.architectures.setdefault(row.short, []).extend(names)
        elif row.use is Use.KEEP:
            self.keep = True
        elif row.short == "-dc":
            self.set("-rdc", "true")
        elif row.use is not Use.NONE:
            self.flags.append((row, value))

    def has(self, name: str, value: str | None = None) -> bool:
        return any(row is _BY_NAME[name] and value in (None, given) for row, given in self.flags)

    def remove(self, name: str) -> None:
        self.flags = [flag for flag in self.flags if flag[0] is not _BY_NAME[name]]

    def set(self, name: str, value: str | None = None) -> None:
        self.remove(name)
        self.flags.append((_BY_NAME[name], value))

    def spelled(self, *uses: Use) -> list[str]:
        """Spell the options that have one of these uses, each once and in full."""
        flags = ((row, value) for row, value in self.flags if row.use in uses)
        return list(dict.fromkeys(r.long if v is None else f"{r.long}={v}" for r, v in flags))


def as_directive(macro: str) -> str:
    """Turn a -D or -U option into lines of source."""
    name, equals, value = macro[2:].partition("=")
    undefine = f"#undef {name.partition('(')[0]}\n"
    return undefine if macro[1] == "U" else f"{undefine}#define {name} {value if equals else 1}\n"


def _parse(given: list[str]) -> Iterator[tuple[Row, str | None]]:
    items = (item.strip() for item in given if item.strip())
    for item in items:
        if "\0" in item or "\n" in item:
            raise CompileError(f"the compiler option {item!r} holds a NUL or a line break")
        if _SEVERAL_OPTIONS.match(item):
            raise CompileError(
                f"{item!r} holds several compiler options; give each as a list item of its own",
                options=given,
            )
        name, value = _NAME_AND_VALUE.findall(item)[0]
        if name not in _BY_NAME and (joined := _JOINED.fullmatch(item)):
            name, value = joined.groups()
        row = _BY_NAME.get(name)
        if row is None or (name == "-l" and (_similar_option(item) or "").startswith("-l")):
            raise _unknown_option(item, given)
        if row.takes_value:
            value = value or next(items, None)
            if value is None:
                raise CompileError(f"the compiler option {item!r} needs a value", options=given)
            yield row, value
        elif value:
            raise CompileError(
                f"the compiler option {name!r} takes no value, but came as {item!r}", options=given
            )
        else:
            yield row, None


def _similar_option(item: str) -> str | None:
    import difflib

    matches = difflib.get_close_matches(item.partition("=")[0], _BY_NAME, n=1, cutoff=0.8)
    return matches[0] if matches and len(matches[0]) > 2 else None


def _unknown_option(item: str, given: list[str]) -> CompileError:
    similar = _similar_option(item)
    advice = f"Did you mean {similar!r}?" if similar else "cudrive takes nvcc's options."
    return CompileError(f"unknown compiler option {item!r}. {advice}", options=given)
