"""The NVRTC back end: source and options written for nvcc, compiled in this process."""

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from . import _stand_ins
from ._image import CompilerInfo, Outcome
from ._installations import Installation
from ._options import Options, Use, as_directive
from ._source import OWN_HEADERS, Unit, as_bytes, is_toolkit_folder
from ._target import Target

# One file from each of CUDA's packages of headers. An upgrade changes its time.
_HEADER_MARKS = ("cuda_fp16.h", "cuda/std/__cccl/version.h", "crt/mma.h", "curand_kernel.h")
# The macros that NVRTC's built-in header looks at.
_CONFIGURATION = re.compile(r"-[DU](?:_|CUDA|NDEBUG)")


class Nvrtc:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def describe(self, target: Target) -> CompilerInfo:
        from ._nvrtc_library import load

        copy = self._installation
        fitted = target.within(load(copy).architectures(), str(copy))
        return CompilerInfo("nvrtc", copy.version_text, str(copy.library), fitted.name)

    def cache_key(self, unit: Unit, options: Options) -> Iterator[object]:
        yield self._installation.identity()
        yield self._flags(options), options.has("-Werror", "all-warnings")
        yield self._prelude(unit, options)
        yield _stand_ins.headers_for(unit)
        for folder in self._cuda_folders(unit):
            for mark in _HEADER_MARKS:
                with contextlib.suppress(OSError):
                    yield mark, (folder / mark).stat().st_mtime_ns

    def run(self, unit: Unit, options: Options, target: Target, keep_in: Path | None) -> Outcome:
        from ._code_page import spell_installed_folder, spell_users_folders
        from ._host_code import without_host_functions
        from ._nvrtc_library import load

        compiler = self.describe(target)
        flags = [f"--gpu-architecture={compiler.target}", *self._flags(options)]
        headers = _stand_ins.headers_for(unit)
        cuda_folders = [spell_installed_folder(folder) for folder in self._cuda_folders(unit)]
        others, unsearched = spell_users_folders([] if unit.is_complete else unit.folders)
        others += [] if unit.is_complete else [spell_installed_folder(OWN_HEADERS)]
        flags += [f"--include-path={folder}" for folder in (*cuda_folders, *others)]
        prelude = self._prelude(unit, options)

        def attempt(texts: dict[str, str]) -> Outcome:
            main, files = prelude + texts[""], headers | {n: t for n, t in texts.items() if n}
            log, ptx, cubin = load(self._installation).compile(main, files, flags)
            if ptx is None and (types := _stand_ins.types_redefined_in(log)):
                main = "".join(f"#define CUDRIVE_OWN_{name}\n" for name in types) + main
                log, ptx, cubin = load(self._installation).compile(main, files, flags)
            code = ptx if ptx is None or compiler.target.startswith("compute") else cubin
            log = _without_system_warnings(log, cuda_folders) + (unsearched if ptx is None else "")
            return Outcome(compiler, ["nvrtc", *flags], log, code, ptx or b"")

        # Source tests __NVCC__ to see if it is CUDA. Defining that would mislead CUDA's headers.
        texts = {
            name: re.sub(r"\b__NVCC__\b", "__CUDACC__", text)
            for name, text in {"": unit.text, **unit.headers}.items()
        }
        # NVRTC takes every function for device code. That does no harm while it compiles and is
        # unused, except in relocatable code, which keeps unused functions.
        if options.has("-rdc", "true"):
            return attempt(without_host_functions(texts, options.macros))
        outcome = attempt(texts)
        if outcome.code is None:
            device_texts = without_host_functions(texts, options.macros)
            if device_texts != texts:
                return attempt(device_texts)
        return outcome

    def _prelude(self, unit: Unit, options: Options) -> str:
        # As options, macros named T or N would break NVRTC's own built-in header.
        macros = (macro for macro in options.macros if not _CONFIGURATION.match(macro))
        return _stand_ins.prelude_for(unit) + "".join(map(as_directive, macros))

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

    def _cuda_folders(self, unit: Unit) -> list[Path]:
        if not _stand_ins.needs_cuda_headers(unit):
            return []
        return [*self._installation.header_folders(), *filter(is_toolkit_folder, unit.folders)]


def _without_system_warnings(log: str, folders: list[str]) -> str:
    """Drop warnings about CUDA's headers and the stand-ins, as nvcc does for system headers."""
    places = ("cudrive/", *(as_bytes(folder).decode(errors="replace") for folder in folders))

    def is_about_them(message: str) -> bool:
        heading = message.partition("\n")[0]
        is_theirs = heading.startswith(places) or re.search(r"macro .* of cudrive/", heading)
        return bool(is_theirs and "): warning" in heading)

    return "\n\n".join(message for message in log.split("\n\n") if not is_about_them(message))
