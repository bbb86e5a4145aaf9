"""Builds the real PyCUDA once, and sets it up to run on the simulator. Linux only, with g++."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import nox

from tools.project import TOOLCHAINS, empty_folder, only_file, package_folder, require_program

VERSION = "2026.1"
HOME = TOOLCHAINS / f"pycuda-{VERSION}-{sys.implementation.cache_tag}"
TOOLKIT = HOME / "toolkit" / "nvidia" / "cu13"
PACKAGES = HOME / "packages"
SHIM_SOURCE = Path(__file__).with_name("real_pycuda_driver.c")

# PyCUDA asks for a cubin, and the simulator runs PTX. It preprocesses only to get a cache key.
NVCC_WRAPPER = """#!/usr/bin/env bash
arguments=()
for argument in "$@"; do
  case $argument in
    --cubin | -cubin) arguments+=(--ptx -o kernel.cubin) ;;
    --preprocess) key_only=1 ;;
    *.cu) source=$argument; arguments+=("$argument") ;;
    *) arguments+=("$argument") ;;
  esac
done
[ -z "$key_only" ] || exec cat "$source"
exec {nvcc} "${{arguments[@]}}"
"""


def environment(session: nox.Session, *, on_simulator: bool) -> dict[str, str]:
    """The variables under which `import pycuda` gives the real one."""
    require_program(session, "g++", "It builds PyCUDA, and nvcc needs it.")
    if not PACKAGES.exists():
        _build(session)
    programs, libraries = [TOOLKIT / "bin"], [TOOLKIT / "lib"]
    if on_simulator:
        folder = empty_folder(Path(session.bin).parent / "real-pycuda")
        adapt(package_folder(session) / "cudrive" / "libcudrive_simulator.so", folder)
        programs, libraries = [folder], [folder, *libraries]
    return {
        "PYTHONPATH": str(PACKAGES),
        "PATH": _before("PATH", programs),
        "LD_LIBRARY_PATH": _before("LD_LIBRARY_PATH", libraries),
        "PYCUDA_CACHE_DIR": str(HOME / ("kernels" if on_simulator else "gpu-kernels")),
    }


def _before(variable: str, folders: list[Path]) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def adapt(simulator: Path, folder: Path) -> None:
    """Write the `libcuda.so.1` and the `nvcc` that PyCUDA will find in `folder`."""
    extension = only_file(PACKAGES / "pycuda", "_driver.*.so")
    missing = _driver_names(extension) - _driver_names(simulator)
    refusals = folder / "refusals.c"
    refusals.write_text(
        "".join(f"__attribute__((weak)) int {name}() {{ return 801; }}\n" for name in missing)
    )
    library = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
    linked = ["-Wl,--no-as-needed", simulator, f"-Wl,-rpath,{simulator.parent}"]
    subprocess.run(["gcc", *map(str, [SHIM_SOURCE, refusals, *library, *linked])], check=True)
    nvcc = folder / "nvcc"
    nvcc.write_text(NVCC_WRAPPER.format(nvcc=shlex.quote(str(TOOLKIT / "bin" / "nvcc"))))
    nvcc.chmod(0o755)


def _driver_names(library: Path) -> set[str]:
    symbols = subprocess.check_output(["nm", "-D", str(library)], text=True)
    return set(re.findall(r"\bcu[A-Z]\w+", symbols))


def _build(session: nox.Session) -> None:
    session.log(f"Building PyCUDA {VERSION} in {HOME}. This takes minutes, once.")
    session.install("pip", "setuptools")
    pip = ("python", "-m", "pip", "--quiet")
    toolkit = "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,curand,profiler]==13.0.*"
    session.run(*pip, "install", "--target", empty_folder(HOME) / "toolkit", toolkit)
    for cache in "kernels", "gpu-kernels":
        (HOME / cache).mkdir()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        sdist = ("--no-deps", "--no-binary=pycuda", f"pycuda=={VERSION}")
        session.run(*pip, "download", "--dest", work, *sdist, silent=True)
        with tarfile.open(only_file(work, "*.tar.gz")) as archive:
            archive.extractall(work, filter="data")
        # To link, it needs only the driver's name.
        stub = ("-shared", "-xc", os.devnull, "-Wl,-soname,libcuda.so.1", "-o", work / "libcuda.so")
        session.run("gcc", *stub, external=True)
        (work / "libcurand.so").symlink_to(only_file(TOOLKIT / "lib", "libcurand.so.*"))
        with session.chdir(work / f"pycuda-{VERSION}"):
            session.run(
                *("python", "configure.py", f"--cuda-root={TOOLKIT}", "--cxxflags=-O0,-g0,-w"),
                *(f"--cuda-inc-dir={TOOLKIT / 'include'}", f"--cudadrv-lib-dir={work}"),
                f"--curand-lib-dir={work}",
                silent=True,
            )
            session.run(
                *(*pip, "install", "--target", work / "packages", "."),
                env={"LDFLAGS": "-Wl,--no-as-needed"},
                silent=True,
            )
        shutil.move(work / "packages", PACKAGES)
