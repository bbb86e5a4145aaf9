"""The NVRTC back end: source and options written for nvcc, compiled in this process."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cudrive._patterns import lazy_regex
from cudrive.compiler._headers.search import is_toolkit_folder, stamp_of
from cudrive.compiler._image import CompilerInfo, Outcome
from cudrive.compiler._options import Options, Use
from cudrive.compiler._target import Target

from .installations import Installation

if TYPE_CHECKING:
    from cudrive.compiler._headers.unit import Unit
    from cudrive.compiler._job import Job

# One file from each of CUDA's packages of headers. An upgrade changes its time.
_HEADER_MARKS = ("cuda_fp16.h", "cuda/std/__cccl/version.h", "crt/mma.h", "curand_kernel.h")
# The macros that NVRTC's built-in header looks at.
_CONFIGURATION = lazy_regex(r"-[DU](?:_|CUDA|NDEBUG)")


class Nvrtc:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def describe(self, target: Target) -> CompilerInfo:
        from .nvrtc_library import load

        copy = self._installation
        fitted = target.within(load(copy).architectures(), str(copy))
        return CompilerInfo("nvrtc", copy.version_text, str(copy.library), fitted.name)

    def identity(self, headers: Sequence[str], folders: Iterable[Path]) -> object:
        """Tell apart whatever would give other code, given CUDA's `headers` that a unit names."""
        places = self._cuda_folders(folders) if headers else []
        stamps = (stamp_of(place / name) for place in places for name in (*_HEADER_MARKS, *headers))
        return self._installation.identity(), [*filter(None, stamps)]

    def run(self, unit: "Unit", job: "Job") -> Outcome:
        from .nvrtc_library import load
        from .nvrtc_run import NvrtcRun

        compiler, library = self.describe(job.target), load(self._installation)
        flags = [f"--gpu-architecture={compiler.target}", *self._flags(job.options)]
        may_read_headers = unit.system_headers or not unit.is_complete
        folders = self._cuda_folders(unit.folders) if may_read_headers else []
        return NvrtcRun(library, compiler, flags, folders, unit, job).outcome()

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
