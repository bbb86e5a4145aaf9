"""Which compiler runs, by the arguments, the environment, the options and the driver."""

import contextlib
import os
from typing import TYPE_CHECKING

from cudrive import driver
from cudrive.compiler._errors import CompileError, CompilerNotFoundError, UnsuitableCompilerError
from cudrive.compiler._headers.search import HeaderSearch
from cudrive.compiler._image import CompilerInfo, Outcome
from cudrive.compiler._job import Job
from cudrive.compiler._options import Options, variables_needing_nvcc
from cudrive.compiler._results import Record
from cudrive.compiler._source import StrPath
from cudrive.compiler._target import Target

from .installations import choose_nvrtc
from .nvcc import Nvcc
from .nvrtc import Nvrtc

if TYPE_CHECKING:
    from cudrive.compiler._headers.unit import Unit


def choose_back_end(nvcc: StrPath, options: Options, target: Target) -> Nvrtc | Nvcc:
    setting = _compiler_setting()
    if asks_for_nvcc(nvcc):
        return Nvcc(nvcc)
    if needs := options.needing_nvcc() + variables_needing_nvcc():
        reason = f"NVRTC cannot follow {', '.join(needs)}"
        if setting:
            raise CompileError(f"{reason}, and CUDRIVE_COMPILER=nvrtc rules nvcc out")
        try:
            return Nvcc(nvcc)
        except CompilerNotFoundError:
            raise CompilerNotFoundError(f"{reason}, and nvcc, which can, was not found") from None
    try:
        return Nvrtc(choose_nvrtc(target, for_linker=options.has("-rdc", "true")))
    except (CompilerNotFoundError, UnsuitableCompilerError):
        if may_fall_back() and nvcc_suits(target):
            return Nvcc("nvcc")
        raise


def asks_for_nvcc(nvcc: StrPath) -> bool:
    setting = _compiler_setting()
    return setting == "nvcc" or (not setting and nvcc != "nvcc")


def may_fall_back() -> bool:
    return not _compiler_setting() and not os.environ.get("CUDRIVE_NVRTC")


def nvcc_suits(target: Target) -> bool:
    try:
        major = Nvcc("nvcc").describe(target).release[0]
    except CompileError:
        return False
    return target.driver_version is None or major <= target.driver_version // 1000


def run_for_the_driver(back_end: Nvrtc | Nvcc, unit: "Unit", job: Job) -> Outcome:
    """Where the driver could not read this compiler's PTX, make the card's machine code of it."""
    target = job.target
    if not target.card or not target.is_too_new((compiler := back_end.describe(target)).release):
        return back_end.run(unit, job)
    from . import nvjitlink

    job_for_card = job._replace(target=target.as_machine_code())
    for_card = back_end.describe(job_for_card.target)
    # Asked for the card's code, NVRTC would declare the card's built-in functions, which clash with
    # those that a source defines for older cards. So nvJitLink assembles the PTX where it can.
    is_whole = isinstance(back_end, Nvrtc) and not job.options.has("-rdc", "true")
    library = nvjitlink.find(compiler) if is_whole and for_card.target.startswith("sm") else None
    if library is None:
        return back_end.run(unit, job_for_card)
    outcome = back_end.run(unit, job)
    if outcome.code is None:
        return outcome
    part = outcome.ptx + b"\0", driver.jit_input_type.PTX, "kernel.ptx"
    return outcome._replace(
        code=nvjitlink.link(library, for_card.target, [part]), compiler=for_card
    )


def _compiler_setting() -> str:
    setting = os.environ.get("CUDRIVE_COMPILER", "")
    if setting not in ("", "nvrtc", "nvcc"):
        raise ValueError(f"CUDRIVE_COMPILER is {setting!r}; it takes 'nvrtc' or 'nvcc'")
    return setting


def compilers_for(
    nvcc: StrPath, record: Record, job: Job, search: HeaderSearch
) -> dict[str, object] | None:
    """Describe the compilers that decide a result, or give None if its own is not here."""
    maker, found = record["compiler"][0], dict[str, object]()
    files = {maker: record["files_read"]}
    if not asks_for_nvcc(nvcc):
        try:
            nvrtc = Nvrtc(choose_nvrtc(job.target, for_linker=job.options.has("-rdc", "true")))
            found["nvrtc"] = nvrtc.identity(files.get("nvrtc", ()), search.folders)
        except (CompilerNotFoundError, UnsuitableCompilerError):
            if os.environ.get("CUDRIVE_NVRTC") and maker == "nvrtc":
                raise
    if maker == "nvcc":
        with contextlib.suppress(CompilerNotFoundError):
            found["nvcc"] = Nvcc(nvcc).identity(files.get("nvcc", ()))
        if not asks_for_nvcc(nvcc) and not may_fall_back():
            found["nvcc"] = "ruled out", "nvcc" in found
    if job.target.is_too_new(CompilerInfo(*record["compiler"]).release):
        found["driver"] = "too old for the PTX"
    return found if maker in found else None
