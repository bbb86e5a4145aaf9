"""One unit's way through NVRTC: the text before it, the headers beside it, and the log after it."""

import functools
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from cudrive._reader.questions import OpenQuestion, Outside, Question
from cudrive.compiler import _rules
from cudrive.compiler._diagnostics import problems_in
from cudrive.compiler._headers import stand_ins
from cudrive.compiler._headers.names import is_partly_host_header
from cudrive.compiler._headers.unit import HIDE_HOST_MACROS, SHOW_HOST_MACROS, Unit
from cudrive.compiler._host import macros as host_macros
from cudrive.compiler._host.conditions import HostConditions, whatever_the_answers
from cudrive.compiler._image import CompilerInfo, Outcome
from cudrive.compiler._job import Job
from cudrive.compiler._source import as_bytes
from cudrive.compiler._translation import Translation

from .code_page import spell_installed_folder
from .nvrtc_library import Library

_BUILT_IN_MACROS = """
    __CUDACC__ __CUDACC_RTC__ __host__ __device__ __global__ __shared__ __constant__ __align__
    __forceinline__ __noinline__ __launch_bounds__ __STDC__ __EXCEPTIONS __has_include NULL assert
    __CUDA_RUNTIME_H__ __CUDA_RUNTIME_API_H__ __DRIVER_TYPES_H__ __VECTOR_TYPES_H__
"""


class NvrtcRun:
    def __init__(
        self,
        library: Library,
        compiler: CompilerInfo,
        flags: list[str],
        cuda_folders: list[Path],
        unit: Unit,
        job: Job,
    ) -> None:
        self._library, self._compiler, self._flags = library, compiler, flags
        self._cuda_folders, self._unit, self._job = cuda_folders, unit, job
        self._architecture = job.target.virtual or int(re.findall(r"\d+", compiler.target)[0])
        self._host_macros = host_macros.named_in(unit.words)
        self._conditions = HostConditions(unit, job.options)
        self._own_types: set[str] = set()
        self._without_libraries: dict[str, str] = {}
        self._with_type_traits = False

    def outcome(self) -> Outcome:
        return whatever_the_answers(self._translated)

    def _translated(
        self, assumed: Mapping[Question, bool]
    ) -> tuple[Outcome, Mapping[Question, OpenQuestion]]:
        job, unit = self._job, self._unit
        outside = Outside(lambda: self._foreign_macros, self._conditions.doubt_about, assumed)
        translation = Translation(unit, self._attempt, outside, job.name_expressions, job.ask)
        relocatable = job.options.has("-rdc", "true")
        outcome = translation.compile(_rules.for_nvrtc(unit), repairs=True, relocatable=relocatable)
        return outcome, translation.open_questions

    def _attempt(self, text: str, expressions: Sequence[str]) -> Outcome:
        unit, compiler = self._unit, self._compiler
        needs_headers = stand_ins.needs_cuda_headers(unit)
        folders = [spell_installed_folder(each) for each in self._cuda_folders if needs_headers]
        flags = [*self._flags, *(f"--include-path={folder}" for folder in folders)]
        headers = stand_ins.headers_for(unit, compiler.release)
        headers |= unit.headers | self._without_libraries
        headers[SHOW_HOST_MACROS] = host_macros.showing(self._host_macros)
        headers[HIDE_HOST_MACROS] = host_macros.hiding(self._host_macros)
        main = self._prelude() + headers[SHOW_HOST_MACROS] + text
        log, ptx, cubin, lowered = self._library.compile(main, headers, flags, expressions)
        if ptx is None and self._adapts_to(log, folders):
            return self._attempt(text, expressions)
        code = ptx if ptx is None or compiler.target.startswith("compute") else cubin
        log = _without_system_warnings(log, folders)
        named = sorted(unit.system_headers) if needs_headers else []
        return Outcome(compiler, ["nvrtc", *flags], log, code, ptx or b"", lowered, (), named)

    def _prelude(self) -> str:
        lines = []
        if self._job.target.virtual:
            lines.append(f"#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {self._architecture}0\n")
        lines.append(stand_ins.prelude_for(self._unit, self._own_types))
        if self._with_type_traits:
            lines.append("#include <cudrive/type_traits.h>\n")
        return "".join(lines)

    def _adapts_to(self, log: str, folders: list[str]) -> bool:
        """Change the stand-ins if a failure shows that they do not suit, and say whether it did."""
        in_cuda = [each.text for each in problems_in(log) if _is_in(each.file, folders)]
        wrappers = self._unit.wrappers
        with_host_code = {alias for alias in wrappers if is_partly_host_header(wrappers[alias])}
        if in_cuda and with_host_code - self._without_libraries.keys():
            self._without_libraries = dict.fromkeys(with_host_code, "#include <cudrive/thrust.h>\n")
        elif own_types := stand_ins.types_redefined_in(log) - self._own_types:
            self._own_types |= own_types
        elif not self._with_type_traits and 'namespace "std" has no member' in " ".join(in_cuda):
            # CUDA 12's CUB uses std::is_pointer and the like, which only nvcc has included by then.
            self._with_type_traits = True
        else:
            return False
        return True

    @functools.cached_property
    def _foreign_macros(self) -> dict[str, str]:
        major, minor = self._compiler.release
        standard = re.search(r"--std=c\+\+(\d+)", " ".join(self._flags))
        versions = ["CUDART_VERSION"] + ["CUDA_VERSION"] * ("cuda.h" in self._unit.system_headers)
        return {
            **dict.fromkeys(_BUILT_IN_MACROS.split(), "1"),
            **stand_ins.macros_for(self._unit),
            **self._host_macros,
            **({} if sys.platform == "win32" else {"__LP64__": "1"}),
            **dict.fromkeys(versions, str(major * 1000 + minor * 10)),
            "__CUDA_ARCH__": f"{self._architecture}0",
            "__CUDACC_VER_MAJOR__": str(major),
            "__CUDACC_VER_MINOR__": str(minor),
            "__cplusplus": f"20{standard[1] if standard else 17}03",
        }


def _is_in(message: str, folders: list[str]) -> bool:
    return message.startswith(tuple(as_bytes(each).decode(errors="replace") for each in folders))


def _without_system_warnings(log: str, folders: list[str]) -> str:
    """Drop warnings about CUDA's headers, the stand-ins and old cards: the user can do nothing."""

    def is_about_them(message: str) -> bool:
        heading = message.partition("\n")[0]
        redefines_ours = re.search(r"macro .* of cudrive/", heading) is not None
        return "): warning" in heading and (
            redefines_ours or _is_in(heading, ["cudrive/", *folders])
        )

    log = re.sub(r"nvrtc: warning: Architectures prior to .* deprecated.*\n", "", log)
    return "\n\n".join(message for message in log.split("\n\n") if not is_about_them(message))
