"""The headers that nvcc takes from the host compiler, and that NVRTC lacks."""

import functools
import re
from collections.abc import Iterable

from cudrive import _own_files

from ._header_names import STAND_IN_FILES, STAND_IN_FOR
from ._reader.lexer import Text
from ._source import OWN_HEADERS
from ._unit import Unit

_BUILT_ON_CCCL = frozenset(["type_traits", "utility", "array"])
_CUB_PART = re.compile(r"(?:Block|Warp|Thread)(?:[A-Z][a-z]+)+")
_DRIVER_TYPES = frozenset(["CUtensorMap", "CUdeviceptr", "CUtexObject", "CUsurfObject"])
_HALF_TYPES = frozenset(["half", "half2", "__half", "__half2", "__nv_bfloat16", "nv_bfloat16"])
_WITH_OTHER_RESULTS = frozenset(["pow", "isnan", "isinf", "isfinite", "signbit"])
_OWN_TYPE = re.compile(r'"(\w+)".*(?:\n.*)?declared at line \d+ of cudrive/')


def needs_cuda_headers(unit: Unit) -> bool:
    """Say whether compiling `unit` may read headers of CUDA's own from the disk."""
    others = unit.system_headers - (STAND_IN_FOR.keys() - _BUILT_ON_CCCL)
    return bool(others) or _needs_real_cuda_h(unit)


def prelude_for(unit: Unit) -> str:
    """Return the lines that give `unit` the names which nvcc provides unasked."""
    uses_libraries = needs_cuda_headers(unit)
    lines = ["#define CUDRIVE_WITH_CUDA_HEADERS"] if uses_libraries else []
    if not _HALF_TYPES.isdisjoint(unit.words):
        lines.append("#define CUDRIVE_NAMES_HALF")
    lines += [f"#define CUDRIVE_NAMES_{name}" for name in ("time_t", "FILE") if name in unit.words]
    lines.append("#include <cudrive/prelude.h>")
    if not unit.words.isdisjoint(_WITH_OTHER_RESULTS):
        lines.append("#include <cudrive/result_types.h>")
    if uses_libraries or "std" in unit.words:
        lines.append("#include <cudrive/std_names.h>")
    if any(name.startswith("thrust/") for name in unit.system_headers):
        lines.append("#include <iosfwd>")  # thrust/complex.h names the streams without it.
    return "\n".join(lines) + "\n"


def headers_for(unit: Unit, release: tuple[int, int]) -> dict[str, str]:
    """Return the stand-ins that `unit` may include under this version of CUDA, by name."""
    if not unit.system_headers:
        names = ["std_names.h", "algorithm.h"] if "std" in unit.words else []
        return _read(["prelude.h", "result_types.h", *names])
    headers = {name: f"#include <cudrive/{file}>\n" for name, file in STAND_IN_FOR.items()}
    if _needs_real_cuda_h(unit):
        del headers["cuda.h"]
    if "cub/cub.cuh" in unit.system_headers:
        headers["cub/cub.cuh"] = _cub_parts_for(unit)
    if release < (12, 9):
        headers |= _for_thrusts_host_code(unit)
    return (
        headers | _read(STAND_IN_FILES) | {"pycuda-complex.hpp": text_of("../pycuda-complex.hpp")}
    )


def macros_for(unit: Unit) -> dict[str, str]:
    """Return the macros that the stand-ins of `unit` define, whatever their conditions."""
    files = {"prelude.h", *filter(None, map(STAND_IN_FOR.get, unit.system_headers))}
    return {name: value for file in sorted(files) for name, value in _macros_in(file).items()}


def types_redefined_in(log: str) -> set[str]:
    """List the prelude's types that, by a failed compilation's log, the user defines otherwise."""
    optional = re.findall(r"CUDRIVE_OWN_(\w+)", text_of("prelude.h") + text_of("stdint.h"))
    return set(_OWN_TYPE.findall(log)).intersection(optional)


@functools.cache
def text_of(file: str) -> str:
    return _own_files.read(OWN_HEADERS / "cudrive" / file)


@functools.cache
def _macros_in(file: str) -> dict[str, str]:
    text = Text(text_of(file))
    return {
        text.tokens[start + 2]: text.spelling(start + 3, end)
        for start, end in reversed(text.directives.items())
        if text.tokens[start + 1] == "define"
    }


def _cub_parts_for(unit: Unit) -> str:
    """CUB's all-in-one header has host code in it, so include just the parts that `unit` names."""
    parts = {"util_type", "util_ptx", "thread/thread_operators"}
    for name in filter(_CUB_PART.fullmatch, unit.words):
        words = re.findall(r"[A-Z][a-z]*", name)
        parts.add(f"{words[0]}/{'_'.join(words)}".lower())
    optional = "#if __has_include(<cub/{0}.cuh>)\n#include <cub/{0}.cuh>\n#endif\n"
    return "#include <cub/config.cuh>\n" + "".join(map(optional.format, sorted(parts)))


def _for_thrusts_host_code(unit: Unit) -> dict[str, str]:
    """Before CUDA 12.9, headers for device code reach parts of Thrust that NVRTC cannot read."""
    headers = {}
    if "thrust/complex.h" in unit.system_headers:
        headers["thrust/type_traits/is_trivially_relocatable.h"] = text_of("thrust_relocatable.h")
    if any(name.startswith("cub/") for name in unit.system_headers):
        # CUB's loads include these once any part of Thrust was read, and under NVRTC use neither.
        headers |= {f"thrust/iterator/iterator_{part}.h": "\n" for part in ("facade", "traits")}
    return headers


def _needs_real_cuda_h(unit: Unit) -> bool:
    return "cuda.h" in unit.system_headers and not _DRIVER_TYPES.isdisjoint(unit.words)


def _read(files: Iterable[str]) -> dict[str, str]:
    return {f"cudrive/{file}": text_of(file) for file in files}
