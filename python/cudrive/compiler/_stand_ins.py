"""The headers that nvcc takes from the host compiler, and that NVRTC lacks."""

import functools
import re
from collections.abc import Iterable

from ._header_names import STAND_IN_FILES, STAND_IN_FOR
from ._source import OWN_HEADERS, Unit

PRELUDE = "cudrive/prelude.h"
_BUILT_ON_CCCL = frozenset(["type_traits", "utility", "array"])

_STD = re.compile(r"\bstd\b")
_CUB_PART = re.compile(r"\b(Block|Warp|Thread)((?:[A-Z][a-z]+)+)\b")
_DRIVER_TYPE = re.compile(r"\bCU(?:tensorMap|deviceptr|texObject|surfObject)\b")
# MSVC leaves these names free, so source written on Windows declares them.
_OWN_CONSTANT = re.compile(r"\b(?:float|double|auto)(?:\s+const)?\s+(M_[A-Z0-9_]+)\s*[={]")
_OWN_TYPE = re.compile(r'"(\w+)".*(?:\n.*)?declared at line \d+ of cudrive/')


def needs_cuda_headers(unit: Unit) -> bool:
    """Say whether compiling `unit` may read headers of CUDA's own from the disk."""
    return (
        not unit.is_complete
        or bool(unit.system_headers - (STAND_IN_FOR.keys() - _BUILT_ON_CCCL))
        or _needs_real_cuda_h(unit)
    )


def prelude_for(unit: Unit) -> str:
    """Return the lines that give `unit` the names which nvcc provides unasked."""
    texts = unit.originals.values()
    uses_libraries = needs_cuda_headers(unit)
    lines = ["#define CUDRIVE_WITH_CUDA_HEADERS"] if uses_libraries else []
    lines.append(f"#include <{PRELUDE}>")
    if uses_libraries or any(_STD.search(text) for text in texts):
        lines.append("#include <cudrive/std_names.h>")
    if any(name.startswith("thrust/") for name in unit.system_headers):
        lines.append("#include <iosfwd>")  # thrust/complex.h names the streams without it.
    lines += [f"#undef {name}" for text in texts for name in _OWN_CONSTANT.findall(text)]
    return "\n".join(lines) + "\n"


def headers_for(unit: Unit) -> dict[str, str]:
    """Return the stand-ins that `unit` may include, by name."""
    if not unit.system_headers and unit.is_complete:
        uses_std = any(_STD.search(text) for text in unit.originals.values())
        return _read(["prelude.h", "std_names.h", "algorithm.h"] if uses_std else ["prelude.h"])
    headers = {name: f"#include <cudrive/{file}>\n" for name, file in STAND_IN_FOR.items()}
    if _needs_real_cuda_h(unit):
        del headers["cuda.h"]
    if "cub/cub.cuh" in unit.system_headers:
        headers["cub/cub.cuh"] = _cub_parts_for(unit)
    return (
        headers | _read(STAND_IN_FILES) | {"pycuda-complex.hpp": _text_of("../pycuda-complex.hpp")}
    )


def types_redefined_in(log: str) -> list[str]:
    """List the prelude's types that, by a failed compilation's log, the user defines otherwise."""
    return sorted(set(_OWN_TYPE.findall(log)))


def _cub_parts_for(unit: Unit) -> str:
    """CUB's all-in-one header has host code in it, so include just the parts that `unit` names."""
    parts = {"util_type", "util_ptx", "thread/thread_operators"}
    for text in unit.originals.values():
        for scope, rest in _CUB_PART.findall(text):
            words = re.findall(r"[A-Z][a-z]*", scope + rest)
            parts.add(f"{scope}/{'_'.join(words)}".lower())
    optional = "#if __has_include(<cub/{0}.cuh>)\n#include <cub/{0}.cuh>\n#endif\n"
    return "#include <cub/config.cuh>\n" + "".join(map(optional.format, sorted(parts)))


def _needs_real_cuda_h(unit: Unit) -> bool:
    return "cuda.h" in unit.system_headers and any(
        map(_DRIVER_TYPE.search, unit.originals.values())
    )


def _read(files: Iterable[str]) -> dict[str, str]:
    return {f"cudrive/{file}": _text_of(file) for file in files}


@functools.cache
def _text_of(file: str) -> str:
    return (OWN_HEADERS / "cudrive" / file).read_text(encoding="utf-8")
