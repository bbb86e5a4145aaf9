"""The nvcc back end: the toolkit's compiler, run in a folder of its own."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ._errors import CompileError, CompilerNotFoundError
from ._image import CompilerInfo, Outcome
from ._installations import toolkit_roots
from ._options import Options, Use, as_directive
from ._source import OWN_HEADERS, Unit, as_bytes
from ._target import Target

_INPUT = "unit.cu"
_PLAIN_MACRO = re.compile(r"-[DU]\w+(=[\w.+-]*)?")


def get_nvcc_version(nvcc: str) -> str | None:
    """Return what ``nvcc --version`` prints, or None if that program cannot be run."""
    try:
        return _output_of(Nvcc(nvcc).program, "--version")
    except CompilerNotFoundError:
        return None


class Nvcc:
    def __init__(self, name: str | os.PathLike[str]) -> None:
        import shutil

        places = [None, *(root / "bin" for root in toolkit_roots())] if name == "nvcc" else [None]
        program = next(filter(None, (shutil.which(name, path=place) for place in places)), None)
        if program is None:
            raise CompilerNotFoundError(
                f"nvcc was not found as {os.fspath(name)!r}, on the PATH or in CUDA_HOME. "
                "Install the CUDA toolkit, or set CUDRIVE_COMPILER=nvrtc, which needs none"
            )
        self.program = str(Path(program).absolute())

    def describe(self, target: Target) -> CompilerInfo:
        release = re.search(r"release (\d+\.\d+)", _output_of(self.program, "--version"))
        if release is None:
            raise CompilerNotFoundError(f"{self.program} does not report a version as nvcc does")
        known = re.findall(r"compute_(\d+)", _output_of(self.program, "--list-gpu-arch"))
        fitted = target.within(set(map(int, known)), f"nvcc {release[1]} ({self.program})")
        return CompilerInfo("nvcc", release[1], self.program, fitted.name)

    def cache_key(self, unit: Unit, options: Options) -> Iterator[object]:
        yield _output_of(self.program, "--version")
        yield options.spelled(Use.BOTH, Use.HOST, Use.NVCC), options.macros
        yield [
            os.environ.get(f"NVCC_{name}") for name in ("PREPEND_FLAGS", "APPEND_FLAGS", "CCBIN")
        ]

    def run(self, unit: Unit, options: Options, target: Target, keep_in: Path | None) -> Outcome:
        compiler = self.describe(target)
        format = "ptx" if compiler.target.startswith("compute") else target.format
        output = f"output.{format}"
        arguments = [f"--{format}", f"--gpu-architecture={compiler.target}", "--keep", "-o", output]
        with _working_folder(keep_in) as folder:
            command, status, log = self._invoke(folder, unit, options, arguments)
            if status:
                return Outcome(compiler, command, log)
            code = (folder / output).read_bytes()
            ptx = b"".join(path.read_bytes() for path in sorted(folder.glob("*.ptx"))[:1])
            return Outcome(compiler, command, log, code, ptx)

    def preprocess(self, unit: Unit, options: Options) -> str:
        with _working_folder(None) as folder:
            command, status, log = self._invoke(folder, unit, options, ["-E", "-o", "output.i"])
            if status:
                raise CompileError("nvcc could not preprocess the source", command, "", log)
            return (folder / "output.i").read_text(encoding="utf-8", errors="replace")

    def _invoke(
        self, folder: Path, unit: Unit, options: Options, arguments: Sequence[str]
    ) -> tuple[list[str], int, str]:
        # nvcc hands its arguments to a shell, so the user's text travels in files and variables.
        plain = all(map(_PLAIN_MACRO.fullmatch, options.macros))
        directives = "" if plain else "".join(map(as_directive, options.macros))
        for name, text in {_INPUT: directives + unit.text, **unit.headers}.items():
            (folder / name).write_bytes(as_bytes(text))
        variable = "INCLUDE" if sys.platform == "win32" else "CPLUS_INCLUDE_PATH"
        search_path = filter(
            None, [*map(str, unit.folders), str(OWN_HEADERS), os.environ.get(variable)]
        )
        environment = {**os.environ, variable: os.pathsep.join(search_path)}
        command = [
            self.program,
            *arguments,
            *options.spelled(Use.BOTH, Use.HOST, Use.NVCC),
            *(options.macros if plain else []),
            "--include-path=.",
            _INPUT,
        ]
        status, log = _run(command, folder, None if unit.is_complete else environment)
        # MSVC echoes the name of each file that it reads.
        return command, status, re.sub(rf"(?m)^{re.escape(_INPUT)}\n", "", log)


@contextlib.contextmanager
def _working_folder(keep_in: Path | None) -> Iterator[Path]:
    import tempfile

    if keep_in:
        yield keep_in
    else:
        with tempfile.TemporaryDirectory(prefix="cudrive-") as folder:
            yield Path(folder)


def _run(
    command: list[str], folder: Path | None = None, environment: dict[str, str] | None = None
) -> tuple[int, str]:
    import subprocess

    try:
        child = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise CompilerNotFoundError(f"{command[0]} cannot be run: {error.strerror}") from None
    return child.returncode, child.stdout


@functools.cache
def _output_of(program: str, option: str) -> str:
    return _run([program, option])[1]
