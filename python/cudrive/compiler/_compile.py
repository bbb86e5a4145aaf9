"""From source to image: choose a back end, ask the cache, compile, and report."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cudrive import driver
from cudrive.warnings import CompilerWarning, warn

from . import _cache
from ._cache import CacheDir
from ._errors import CompileError, CompilerNotFoundError, UnsuitableCompilerError
from ._image import CompilerInfo, Image, Outcome, declarations_in, make_image, with_plain_file_names
from ._installations import choose_nvrtc
from ._nvcc import Nvcc
from ._nvrtc import Nvrtc
from ._options import Options, Use
from ._simulated import for_simulator
from ._source import MAIN_FILE, Unit, as_bytes, as_text, spell_path
from ._target import Target, choose_target

StrPath = str | os.PathLike[str]

_DEVICE_RUNTIME_USE = re.compile(r"<<<|\bcuda[A-Z]\w*\s*\(")


def compile(
    source: str,
    nvcc: StrPath = "nvcc",
    options: Iterable[StrPath] | None = None,
    keep: bool = False,
    no_extern_c: bool = False,
    arch: str | None = None,
    code: str | None = None,
    cache_dir: CacheDir = None,
    include_dirs: Iterable[StrPath] | None = None,
    target: str = "cubin",
) -> Image:
    """Compile CUDA C++ and return the code as bytes, without loading it.

    The arguments are those of :class:`SourceModule`. `target` is ``"cubin"``, ``"ptx"`` or
    ``"fatbin"``, the last of which needs nvcc. A GPU newer than the compiler gets PTX, and so does
    the simulator unless an architecture is named. With `arch`, no GPU or driver is needed.
    """
    request = Request(nvcc, keep, no_extern_c, arch, code, cache_dir, folder_list(include_dirs))
    return request.compile(source, options, target, will_load=False)


def compile_plain(
    source: str,
    options: Iterable[StrPath],
    keep: bool,
    nvcc: StrPath,
    cache_dir: CacheDir,
    target: str = "cubin",
) -> Image:
    """Compile `source` with no ``extern "C"`` around it, and no cache unless one is named."""
    return compile(source, nvcc, options, keep, True, cache_dir=cache_dir or False, target=target)


def preprocess_source(source: str, options: Iterable[StrPath], nvcc: StrPath) -> str:
    """Return `source` after preprocessing. This needs nvcc: NVRTC has no such mode."""
    parsed = Options(options)
    unit = Unit(as_text(source), parsed.folders, first_headers=parsed.headers, extern_c=False)
    return Nvcc(nvcc).preprocess(unit, parsed)


def describe_compiler(
    compute_capability: tuple[int, int], driver_version: int | None
) -> CompilerInfo:
    """Say which compiler a GPU would get, under a driver whose version is, for example, 13000.

    Raises :class:`CompilerNotFoundError` or :class:`UnsuitableCompilerError`, with the remedy.
    """
    major, minor = compute_capability
    target = Target(major * 10 + minor, driver_version=driver_version)
    if driver.is_simulator():
        target = Target(target.number, "ptx")
    return _choose_back_end("nvcc", Options([]), target).describe(target)


def folder_list(folders: Iterable[StrPath] | None) -> list[StrPath]:
    if isinstance(folders, str | os.PathLike):
        raise TypeError(f"include_dirs must be a list of folders, such as [{folders!r}]")
    return list(folders or ())


class Request(NamedTuple):
    """The arguments that all the sources of one module share."""

    nvcc: StrPath
    keep: bool
    no_extern_c: bool
    arch: str | None
    code: str | None
    cache_dir: CacheDir
    include_dirs: list[StrPath]

    def compile(
        self,
        source: str,
        given: Iterable[StrPath] | None,
        format: str = "cubin",
        *,
        relocatable: bool = False,
        will_load: bool = True,
    ) -> Image:
        source = as_text(source)
        options = _effective_options(given, relocatable)
        target = choose_target(self.arch, self.code, format, options, will_load=will_load)
        back_end = _choose_back_end(self.nvcc, options, target)
        keep_in = _new_kept_folder(source) if self.keep or options.keep else None
        unit = self._unit(source, options, back_end, keep_in)

        key: list[object] = [sys.platform, target[:4], unit.text, unit.headers]
        key += back_end.cache_key(unit, options)
        cacheable = unit.is_complete and not keep_in and not options.has("-optf")
        entry = _cache.Entry(self.cache_dir if cacheable else False, key)
        if cached := entry.read_image():
            return cached

        from . import _diagnostics

        outcome = back_end.run(unit, options, target, keep_in)
        if outcome.code is None and _diagnostics.nvcc_might_succeed(outcome):
            outcome = self._second_opinion(source, options, target, keep_in) or outcome
        if driver.is_simulator() or outcome.code == outcome.ptx:
            ptx = with_plain_file_names(outcome.ptx, unit.originals)
            code = ptx if outcome.code == outcome.ptx else outcome.code
            outcome = outcome._replace(code=code, ptx=ptx)
        if driver.is_simulator():
            outcome = for_simulator(outcome, keep_machine_code=target.as_asked)
        if keep_in:
            _keep(outcome, keep_in)
        log = _diagnostics.tidy(outcome.log)
        warnings_are_errors = options.has("-Werror", "all-warnings") and "warning" in log
        if outcome.code is None or warnings_are_errors:
            raise _diagnostics.explain(outcome, unit, source, options.given)
        image = make_image(outcome.code, outcome.compiler, declarations_in(outcome.ptx), log)
        entry.write_image(image)
        if log:
            message = f"{outcome.compiler.name} compiled the source, and said:\n{log}"
            warn(message, CompilerWarning)
        return image

    def needs_linker(self, source: str, given: Iterable[StrPath] | None) -> bool:
        """Say whether `source` may launch kernels, or make another call to the device runtime."""
        options = _effective_options(given, relocatable=False)
        folders = [*options.folders, *self.include_dirs]
        unit = Unit(as_text(source), folders, first_headers=options.headers, extern_c=False)
        return (
            options.has("-rdc", "true")
            or not unit.is_complete
            or any(name.startswith("cub/device/") for name in unit.system_headers)
            or any(map(_DEVICE_RUNTIME_USE.search, [*unit.originals.values(), *options.macros]))
        )

    def _unit(
        self, source: str, options: Options, back_end: Nvrtc | Nvcc, keep_in: Path | None
    ) -> Unit:
        return Unit(
            source,
            [*options.folders, *self.include_dirs],
            first_headers=options.headers,
            extern_c=not self.no_extern_c,
            has_stand_ins=isinstance(back_end, Nvrtc),
            # A debugger finds the kept source through this name.
            name=spell_path(keep_in / MAIN_FILE) if keep_in else MAIN_FILE,
        )

    def _second_opinion(
        self, source: str, options: Options, target: Target, keep_in: Path | None
    ) -> Outcome | None:
        """Try nvcc on what NVRTC lacks. If it fails too, the first error is the one to show."""
        if _compiler_setting() or os.environ.get("CUDRIVE_NVRTC"):
            return None
        try:
            nvcc = Nvcc(self.nvcc)
            outcome = nvcc.run(self._unit(source, options, nvcc, keep_in), options, target, keep_in)
        except CompileError:
            return None
        return None if outcome.code is None else outcome


def _effective_options(given: Iterable[StrPath] | None, relocatable: bool) -> Options:
    from cudrive import compiler  # Programs assign to DEFAULT_NVCC_FLAGS there.

    options = Options(compiler.DEFAULT_NVCC_FLAGS if given is None else given)
    if relocatable:
        options.set("-rdc", "true")
    if driver.CUDA_DEBUGGING:
        options.set("-G")
        options.keep = True
    if driver.is_simulator():
        options.remove("-G")  # Its fault reports need lines, but no debugger attaches to it.
        options.set("-lineinfo")
    elif options.has("-G"):
        options.remove("-lineinfo")
    return options


def _compiler_setting() -> str:
    setting = os.environ.get("CUDRIVE_COMPILER", "")
    if setting not in ("", "nvrtc", "nvcc"):
        raise ValueError(f"CUDRIVE_COMPILER is {setting!r}; it takes 'nvrtc' or 'nvcc'")
    return setting


def _choose_back_end(nvcc: StrPath, options: Options, target: Target) -> Nvrtc | Nvcc:
    setting = _compiler_setting()
    if setting == "nvcc" or (not setting and nvcc != "nvcc"):
        return Nvcc(nvcc)
    if needs := options.spelled(Use.NVCC) + (["a fatbin"] if target.format == "fatbin" else []):
        reason = f"NVRTC cannot provide {', '.join(needs)}"
        if setting:
            raise CompileError(f"{reason}, and CUDRIVE_COMPILER=nvrtc rules nvcc out")
        try:
            return Nvcc(nvcc)
        except CompilerNotFoundError:
            raise CompilerNotFoundError(f"{reason}, and nvcc, which can, was not found") from None
    try:
        return Nvrtc(choose_nvrtc(target, for_linker=options.has("-rdc", "true")))
    except (CompilerNotFoundError, UnsuitableCompilerError):
        if not setting and not os.environ.get("CUDRIVE_NVRTC") and _nvcc_suits(target):
            return Nvcc("nvcc")
        raise


def _nvcc_suits(target: Target) -> bool:
    try:
        major = Nvcc("nvcc").describe(target).release[0]
    except CompileError:
        return False
    return target.driver_version is None or major <= target.driver_version // 1000


def _new_kept_folder(source: str) -> Path:
    import tempfile

    folder = Path(tempfile.mkdtemp(prefix="cudrive-"))
    (folder / MAIN_FILE).write_bytes(as_bytes(source))
    print(f"cudrive: the compiler's files are kept in {folder}")
    return folder


def _keep(outcome: Outcome, folder: Path) -> None:
    (folder / "kernel.log").write_bytes(as_bytes(f"{' '.join(outcome.command)}\n{outcome.log}"))
    if outcome.code is not None:
        (folder / "kernel.ptx").write_bytes(outcome.ptx)
        if outcome.code != outcome.ptx:
            (folder / "kernel.cubin").write_bytes(outcome.code)
