"""The NVRTC back end: source and options written for nvcc, compiled in this process."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._header_names import is_partly_host_header
from ._headers import is_toolkit_folder, stamp_of
from ._image import CompilerInfo, Outcome
from ._installations import Installation
from ._options import Options, Use
from ._source import as_bytes
from ._target import Target

if TYPE_CHECKING:
    from ._job import Job
    from ._unit import Unit

# One file from each of CUDA's packages of headers. An upgrade changes its time.
_HEADER_MARKS = ("cuda_fp16.h", "cuda/std/__cccl/version.h", "crt/mma.h", "curand_kernel.h")
# The macros that NVRTC's built-in header looks at.
_CONFIGURATION = re.compile(r"-[DU](?:_|CUDA|NDEBUG)")
_BUILT_IN_MACROS = """
    __CUDACC__ __CUDACC_RTC__ __host__ __device__ __global__ __shared__ __constant__ __align__
    __forceinline__ __noinline__ __launch_bounds__ __STDC__ __EXCEPTIONS __has_include NULL assert
"""


class Nvrtc:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def describe(self, target: Target) -> CompilerInfo:
        from ._nvrtc_library import load

        copy = self._installation
        fitted = target.within(load(copy).architectures(), str(copy))
        return CompilerInfo("nvrtc", copy.version_text, str(copy.library), fitted.name)

    def identity(self, headers: Sequence[str], folders: Iterable[Path]) -> object:
        """Tell apart whatever would give other code, given CUDA's `headers` that a unit names."""
        places = self._cuda_folders(folders) if headers else []
        stamps = (stamp_of(place / name) for place in places for name in (*_HEADER_MARKS, *headers))
        return self._installation.identity(), [*filter(None, stamps)]

    def run(self, unit: "Unit", job: "Job") -> Outcome:
        from . import _host_macros

        host_macros = _host_macros.named_in(unit.words)
        outcome, is_edited = self._translated(unit, job, host_macros, with_rules=True)
        if outcome.code is None and is_edited and unit.is_complete:
            # A branch for GCC, or an edit, may be what NVRTC cannot take.
            own = {name: "1" for name in host_macros if name == "__NVCC__"}
            unedited, _ = self._translated(unit, job, own, with_rules=False)
            if unedited.code is not None:
                outcome = unedited._replace(doubts=[_doubt_from(outcome.log)])
        return outcome._replace(doubts=[*job.options.doubts, *outcome.doubts])

    def _translated(
        self, unit: "Unit", job: "Job", host_macros: Mapping[str, str], *, with_rules: bool
    ) -> tuple[Outcome, bool]:
        """Also say whether any rule or macro was applied."""
        from . import _host_macros, _rules, _stand_ins
        from ._code_page import spell_installed_folder
        from ._nvrtc_library import load
        from ._translation import Translation
        from ._unit import HIDE_HOST_MACROS, SHOW_HOST_MACROS

        compiler, library = self.describe(job.target), load(self._installation)
        flags = [f"--gpu-architecture={compiler.target}", *self._flags(job.options)]
        architecture = job.target.virtual or int(re.findall(r"\d+", compiler.target)[0])
        first = [f"#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {architecture}0\n"] * bool(
            job.target.virtual
        )
        own_headers = {
            SHOW_HOST_MACROS: _host_macros.showing(host_macros),
            HIDE_HOST_MACROS: _host_macros.hiding(host_macros),
        }

        def attempt(text: str, expressions: Sequence[str]) -> Outcome:
            needs_headers = _stand_ins.needs_cuda_headers(unit)
            folders = self._cuda_folders(unit.folders) if needs_headers else []
            places = [spell_installed_folder(folder) for folder in folders]
            options = [*flags, *(f"--include-path={place}" for place in places)]
            main = "".join(
                [*first, _stand_ins.prelude_for(unit), own_headers[SHOW_HOST_MACROS], text]
            )
            headers = _stand_ins.headers_for(unit) | unit.headers | own_headers
            log, ptx, cubin, lowered = library.compile(main, headers, options, expressions)
            if ptx is None and (is_adapted(log, places) or has_own_types(log)):
                return attempt(text, expressions)
            code = ptx if ptx is None or compiler.target.startswith("compute") else cubin
            return Outcome(
                compiler,
                ["nvrtc", *options],
                _without_system_warnings(log, places),
                code,
                ptx or b"",
                lowered,
                files_read=sorted(unit.system_headers) if needs_headers else (),
            )

        def has_own_types(log: str) -> bool:
            lines = {f"#define CUDRIVE_OWN_{name}\n" for name in _stand_ins.types_redefined_in(log)}
            first.extend(added := sorted(lines.difference(first)))
            return bool(added)

        def is_adapted(log: str, places: list[str]) -> bool:
            """Do without the libraries that have host code, if CUDA's own headers have failed."""
            wrappers = {a for a, name in unit.wrappers.items() if is_partly_host_header(name)}
            failed = (
                line for line in log.splitlines() if re.search(r"\(\d+\): (\w+ )?error", line)
            )
            if wrappers <= own_headers.keys() or not any(_is_in(line, places) for line in failed):
                return False
            own_headers.update(dict.fromkeys(wrappers, "#include <cudrive/thrust.h>\n"))
            return True

        def foreign_macros() -> dict[str, str]:
            major, minor = self._installation.version
            standard = re.findall(r"\d+", " ".join(f for f in flags if f.startswith("--std")))
            return {
                **dict.fromkeys(_BUILT_IN_MACROS.split(), "1"),
                **_stand_ins.macros_for(unit),
                **host_macros,
                **({} if sys.platform == "win32" else {"__LP64__": "1"}),
                "__CUDA_ARCH__": f"{architecture}0",
                "__CUDACC_VER_MAJOR__": str(major),
                "__CUDACC_VER_MINOR__": str(minor),
                **dict.fromkeys(["CUDART_VERSION", "CUDA_VERSION"], str(major * 1000 + minor * 10)),
                "__cplusplus": f"20{standard[0] if standard else 17}03",
            }

        rules = list((_rules.for_nvrtc if with_rules else _rules.for_either_compiler)(unit))
        translation = Translation(unit, attempt, foreign_macros, job.name_expressions, job.ask)
        outcome = translation.compile(
            rules, repairs=True, relocatable=job.options.has("-rdc", "true")
        )
        return outcome, bool(rules or host_macros.keys() - {"__NVCC__"})

    def _flags(self, options: Options) -> list[str]:
        flags = [
            *options.spelled(Use.BOTH, Use.NVRTC),
            *filter(_CONFIGURATION.match, options.macros),
        ]
        if not options.has("-default-device"):
            flags.append("--device-as-default-execution-space")
        if sys.platform != "win32" and not options.has("-device-int128"):
            flags.append("--device-int128")  # nvcc has the type wherever the host compiler does.
        if options.has("-res-usage"):
            flags.append("--ptxas-options=-v")
        if self._installation.version >= (12, 9):
            flags.append("--no-cache")  # Its cache calls cuInit, which spoils a later fork.
        if sys.platform == "win32" and self._installation.version >= (13, 5):
            flags.append("--utf-8")
        return flags

    def _cuda_folders(self, folders: Iterable[Path]) -> list[Path]:
        return [*self._installation.header_folders(), *filter(is_toolkit_folder, folders)]


def _doubt_from(log: str) -> str:
    error = re.search(r"(?m)^(.+?\(\d+\)): (?:\w+ )?error[^:]*: (.*)", log)
    place, reason = error.groups() if error else ("kernel.cu", log.strip())
    return (
        f"{place}: read as nvcc reads it, the source fails ({reason}), so NVRTC read it its own way"
    )


def _is_in(message: str, folders: list[str]) -> bool:
    return message.startswith(tuple(as_bytes(each).decode(errors="replace") for each in folders))


def _without_system_warnings(log: str, folders: list[str]) -> str:
    """Drop warnings about CUDA's headers and the stand-ins, as nvcc does for system headers."""

    def is_about_them(message: str) -> bool:
        heading = message.partition("\n")[0]
        is_theirs = _is_in(heading, ["cudrive/", *folders]) or re.search(
            r"macro .* of cudrive/", heading
        )
        return bool(is_theirs and "): warning" in heading)

    log = re.sub(r"nvrtc: warning: Architectures prior to .* deprecated.*\n", "", log)
    return "\n\n".join(message for message in log.split("\n\n") if not is_about_them(message))
