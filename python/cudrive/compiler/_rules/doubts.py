"""What NVRTC accepts, may compile otherwise than nvcc, and no edit can settle."""

import functools
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from cudrive.compiler import _stand_ins
from cudrive.compiler._header_names import STAND_IN_FOR, is_host_header
from cudrive.compiler._host_macros import HOST_MACROS
from cudrive.compiler._reader.declarations import Program
from cudrive.compiler._reader.edits import Edits
from cudrive.compiler._reader.lexer import Text
from cudrive.compiler._unit import Unit

_IGNORED_ATTRIBUTES = frozenset(
    spelling
    for name in ("vector_size", "no_unique_address", "ms_struct", "scalar_storage_order")
    for spelling in (name, f"__{name}__")
)
# Macros of the host's compiler and headers whose values only the machine itself knows.
_HOST_MACRO = r"""(?x)
    __GLIBC\w* | __GNU_LIBRARY__ | _GLIBCXX_\w+ | _POSIX_VERSION | _POSIX_TIMERS | __USE_[A-Z0-9]+
    | __(?:SSE2?|MMX|ARM_NEON)(?:__)? | __GCC_\w+ | __GXX_\w+ | __VERSION__ | __OPTIMIZE__
    | __(?:U?INT|W?CHAR|WINT|L?DBL|FLT)\w*_(?:MAX|MIN|TYPE|WIDTH|DIG|EXP)__ | __SIZEOF_\w+__
    | _(?:STDIO|STDLIB|STRING|MATH|STDINT|ASSERT|TIME|UNISTD|SYS_TYPES)_H
    | __has_(?:builtin|attribute) | __STDCPP_THREADS__ | __CHAR_UNSIGNED__ | _MSC_FULL_VER
    | __bool_true_false_are_defined | FLT_ROUNDS | linux | unix | EOF | M_[A-Z0-9_]+[lf]
    | FP_(?:NAN|INFINITE|ZERO|NORMAL|SUBNORMAL) | (?:NAME|LINE|IOV|HOST_NAME|U?LONG_LONG)_MAX
    | (?:U?(?:INT|LONG|LLONG)|CHAR)_WIDTH | (?:FLT|DBL)_(?:EVAL_METHOD|DECIMAL_DIG) | LDBL_\w+
    | SIG(?:INT|TERM|KILL|SEGV|ABRT|ALRM) | E(?:INVAL|NOMEM|RANGE|DOM|AGAIN|INTR|NOENT)
    | O_(?:RDONLY|WRONLY|RDWR|CREAT) | CLOCK_(?:MONOTONIC|REALTIME)
    | (?:CUBLAS|CUFFT|CUSPARSE|CUSOLVER|CUDNN|NCCL|MPI|NPP)_(?:VER\w*|MAJOR|MINOR)
"""
_SYSTEM_HEADERS = Path("/usr/include")
_WIDE_INTEGERS = frozenset(["int64_t", "uint64_t", "intptr_t", "uintptr_t"])


def for_unit(unit: Unit) -> Iterator[Callable[[Program, Edits], None]]:
    words = unit.words
    if not words.isdisjoint(_IGNORED_ATTRIBUTES):
        yield _ignored_attributes
    if "enum" in words and any("underlying_type" in word for word in words):
        yield _underlying_types
    if unit.has_conditions and any(map(_is_unknown_macro, words)):
        yield _host_conditions
    replaced = [name for name in unit.wrappers.values() if _is_emptied(name)]
    if unit.has_conditions and replaced and _SYSTEM_HEADERS.is_dir():
        yield functools.partial(_conditions_after, replaced, unit)
    if unit.has_conditions and "CUDA_VERSION" in words and "cuda.h" not in unit.system_headers:
        yield _version_without_header
    if "__has_include" in words and (headers := set(filter(_only_nvcc_has, unit.system_headers))):
        yield functools.partial(_host_headers, headers)
    has_other_int64 = sys.platform != "win32" and _stand_ins.needs_cuda_headers(unit)
    if has_other_int64 and "long" in words and not words.isdisjoint(_WIDE_INTEGERS):
        yield _choices_on_long


def _is_unknown_macro(name: str) -> bool:
    return name not in HOST_MACROS and re.fullmatch(_HOST_MACRO, name) is not None


def _is_emptied(header: str) -> bool:
    is_empty = STAND_IN_FOR.get(header) in ("host_only.h", "param.h") or is_host_header(header)
    return is_empty and header.endswith(".h")


def _only_nvcc_has(header: str) -> bool:
    is_host = is_host_header(header) or (_SYSTEM_HEADERS / header).is_file()
    return is_host and header not in STAND_IN_FOR


def _ignored_attributes(program: Program, edits: Edits) -> None:
    for start in program.positions("__attribute__", "__attribute", "["):
        inside = program.words[start : program.attribute_end(start) or start]
        for name in sorted(_IGNORED_ATTRIBUTES.intersection(inside)):
            edits.doubt(start, f"NVRTC ignores the attribute {name}")


def _underlying_types(program: Program, edits: Edits) -> None:
    words = program.words
    for key in program.positions("enum"):
        head = program.class_head(key)
        if head and not {"class", "struct", ":"} & {*words[key : head[1]]}:
            if any("underlying_type" in word for word in words):
                edits.doubt(key, "this enum has no stated type, and GCC may make it unsigned")
            return


def _host_conditions(program: Program, edits: Edits) -> None:
    for name, place in program.reading.tested.items():
        if _is_unknown_macro(name):
            edits.doubts.append(f"{place}: {name} comes from the host's compiler or its headers")


def _conditions_after(headers: list[str], unit: Unit, program: Program, edits: Edits) -> None:
    """Where this machine has the headers that NVRTC does without, see what they would define."""
    tested = {name for name in program.reading.tested if not name.startswith("_")}
    tested -= {*_stand_ins.macros_for(unit), *HOST_MACROS, "NULL", "assert"}
    pending, seen = list(headers) if tested else [], set(headers)
    while pending:
        macros, included = _system_header(header := pending.pop())
        for name in sorted(tested & macros):
            place = program.reading.tested[name]
            edits.doubts.append(f"{place}: only the host's <{header}> defines {name}")
        pending += sorted(included - seen)
        tested, seen = tested - macros, seen | included


@functools.cache
def _system_header(header: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the macros that a header of the host's defines, and the headers that it includes."""
    folders = [_SYSTEM_HEADERS, *_SYSTEM_HEADERS.glob("*-linux-gnu")]
    paths = (folder / header for folder in folders if (folder / header).is_file())
    text = Text("".join(path.read_text(encoding="latin-1") for path in paths))
    found: dict[str, set[str]] = {"define": set(), "include": set()}
    for start, end in text.directives.items():
        if (kind := text.tokens[start + 1]) in found:
            subject = text.tokens[start + 2 : start + 3 if kind == "define" else end]
            found[kind].add("".join(subject).strip('<">'))
    return frozenset(found["define"]), frozenset(found["include"])


def _version_without_header(program: Program, edits: Edits) -> None:
    if place := program.reading.tested.get("CUDA_VERSION"):
        edits.doubts.append(f"{place}: nvcc defines CUDA_VERSION only after #include <cuda.h>")


def _host_headers(headers: set[str], program: Program, edits: Edits) -> None:
    for name, place in program.reading.tested.items():
        if name[0] in '<"' and name[1:-1] in headers:
            edits.doubts.append(f"{place}: the host's compiler may have {name}, and NVRTC has not")


def _choices_on_long(program: Program, edits: Edits) -> None:
    """Beside CUDA's C++ library, NVRTC's `int64_t` is `long long` where GCC's is `long`."""
    words = program.words
    functions = [each for each in program.every_declaration() if each.body and each.parameters]
    counts = Counter((each.scope, each.parent, each.name) for each in functions)
    choices = [
        range(each.names[0], each.body or 0)
        for each in functions
        if counts[each.scope, each.parent, each.name] > 1 and each.is_device
    ]
    choices += [
        range(index, head[1])
        for index in program.positions("struct", "class")
        if (head := program.class_head(index)) and "<" in words[index : head[1]]
    ]
    choices += [
        range(index, program.angle_end(index + 1) or index)
        for index in program.positions("is_same", "is_same_v")
    ]
    for index in (index for choice in choices for index in choice if words[index] == "long"):
        if not {"long", "double"} & {words[index - 1], words[index + 1]}:
            edits.doubt(index, "beside CUDA's headers, NVRTC's int64_t is long long and not long")
            return
