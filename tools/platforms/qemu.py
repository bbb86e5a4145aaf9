"""aarch64 CPython under QEMU, and the cross-compiler that builds wheels for it."""

import shlex
from pathlib import Path

import nox

from tools import conda_forge, local_build
from tools.project import BUILD, TOOLCHAINS, empty_folder, only_file, require_program

HOME = TOOLCHAINS / "aarch64"
TRIPLE = "aarch64-conda-linux-gnu"


def require(session: nox.Session) -> str:
    return require_program(
        session, "qemu-aarch64", "On Debian or Ubuntu: apt-get install qemu-user"
    )


def python_home(session: nox.Session, version: str) -> Path:
    packages = [conda_forge.python_package(version)]
    options = ["--platform=linux-aarch64", "--no-pyc"]
    return conda_forge.environment(session, HOME / f"python{version}", packages, options)


def python(session: nox.Session, version: str) -> Path:
    """A script that stands for the interpreter, so that it can start itself with no binfmt."""
    programs = python_home(session, version) / "bin"
    script, binary = programs / f"python{version}", programs / "python.elf"
    if not binary.exists():
        script.rename(binary)
    system = _compiler_home(session) / TRIPLE / "sysroot"
    emulator = shlex.join([require(session), "-cpu", "neoverse-n1", "-L", str(system)])
    # With -0, sys.executable is the script, or a virtual environment's link to it.
    script.write_text(f'#!/bin/sh\nexec {emulator} -0 "$0" {shlex.quote(str(binary))} "$@"\n')
    script.chmod(0o755)
    return script


def build_wheel(session: nox.Session, version: str) -> Path:
    """Cross-compile and repair the manylinux wheel for Python `version`."""
    tag = version.replace(".", "")
    defines = {
        "CMAKE_CXX_COMPILER": _compiler_home(session) / "bin" / f"{TRIPLE}-g++",
        "Python_INCLUDE_DIR": python_home(session, version) / "include" / f"python{version}",
        "Python_NumPy_INCLUDE_DIRS": local_build.numpy_headers(session, "manylinux_2_28_aarch64"),
    }
    wheel = local_build.cross_build_wheel(
        session,
        "aarch64",
        toolchain="aarch64.cmake",
        tags=f"cp{tag}-cp{tag}-linux_aarch64",
        suffix=f".cpython-{tag}-aarch64-linux-gnu.so",
        defines=defines,
    )
    session.install("auditwheel", "patchelf")
    repaired = empty_folder(BUILD / "aarch64" / "repaired")
    session.run("auditwheel", "repair", "--wheel-dir", repaired, wheel, silent=True)
    return only_file(repaired, "*.whl")


def _compiler_home(session: nox.Session) -> Path:
    packages = ["gxx_impl_linux-aarch64=14", "sysroot_linux-aarch64=2.28"]
    return conda_forge.without_rpath(conda_forge.environment(session, HOME / "gcc", packages))
