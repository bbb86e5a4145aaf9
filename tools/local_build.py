"""Builds wheels and sdists with the session's own Python, reusing earlier objects."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nox

from tools.project import (
    BUILD,
    BUILD_REQUIREMENTS,
    PINS,
    PYPROJECT,
    ROOT,
    TOOLCHAINS,
    empty_folder,
    only_file,
    package_folder,
)

# For checks of the build itself, where optimising would only take time.
UNOPTIMISED = "cmake.define.CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG"
_RELEASE = PYPROJECT["tool"]["cibuildwheel"]
RELEASE_SETTINGS = [f"{name}={value}" for name, value in _RELEASE["config-settings"].items()]
RELEASE_VARIABLES: dict[str, str] = _RELEASE["environment"]
RELEASE_FRONTEND: str = _RELEASE["build-frontend"]


def strict_setting() -> str:
    """Warnings are errors in CI, and only there: a user's newer compiler may have new ones.

    On Windows the tests run with such a compiler, so there only the release's build is strict.
    """
    strict = bool(os.environ.get("CI")) and sys.platform != "win32"
    return f"cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR={'ON' if strict else 'OFF'}"


def compiler_cache() -> dict[str, str]:
    """The variables that make CMake use ccache, if it is installed."""
    if not shutil.which("ccache"):
        return {}
    return {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(ROOT)}


def build_wheel(
    session: nox.Session,
    name: str,
    settings: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Path:
    """Build the checkout in build/`name`, and return the wheel."""
    # An isolated build would get new header paths each time, and so compile everything again.
    session.install(f"--constraint={PINS}", "build", *BUILD_REQUIREMENTS)
    output = empty_folder(BUILD / name / "dist")
    settings = [f"build-dir={BUILD / name / 'cmake'}", strict_setting(), *settings]
    session.run(
        *("python", "-m", "build", "--wheel", "--no-isolation", "--outdir", output),
        *(f"--config-setting={setting}" for setting in settings),
        env={**compiler_cache(), **(env or {})},
    )
    return only_file(output, "*.whl")


def cross_build_wheel(
    session: nox.Session,
    name: str,
    *,
    toolchain: str,
    tags: str,
    suffix: str,
    defines: Mapping[str, Path],
    settings: Sequence[str] = (),
) -> Path:
    """Build with the file `toolchain` of cmake/, for a Python whose extensions end in `suffix`."""
    session.install(f"--constraint={PINS}", *BUILD_REQUIREMENTS)
    nvidia = package_folder(session) / "nvidia"
    settings = [
        f"cmake.toolchain-file={ROOT / 'cmake' / toolchain}",
        "cmake.python-hints=false",
        f"wheel.tags={tags}",
        f"cmake.define.CUDRIVE_CUDA_INCLUDE_DIR={nvidia / 'cuda_runtime' / 'include'}",
        f"cmake.define.CUDRIVE_NVTX_INCLUDE_DIR={nvidia / 'cu13' / 'include' / 'nvtx3'}",
        *(f"cmake.define.{variable}={value}" for variable, value in defines.items()),
        *settings,
    ]
    return build_wheel(session, name, settings, {"SETUPTOOLS_EXT_SUFFIX": suffix})


def numpy_headers(session: nox.Session, platform: str) -> Path:
    """NumPy's headers as configured for a wheel's `platform`, which serve every Python."""
    folder = TOOLCHAINS / f"numpy-{platform}"
    headers = folder / "numpy" / "_core" / "include"
    if not headers.exists():
        session.install("pip")
        session.run(
            *("python", "-m", "pip", "install", "--no-compile", "--target", empty_folder(folder)),
            *(f"--platform={platform}", "--python-version=3.12", "--only-binary=:all:"),
            *(f"--constraint={PINS}", "numpy"),
            silent=True,
        )
    return headers


def build_sdist(session: nox.Session, output: Path) -> Path:
    session.install("build")
    session.run(
        *("python", "-m", "build", "--sdist", f"--dependency-constraints-txt={PINS}"),
        *("--outdir", empty_folder(output)),
        silent=True,
    )
    return only_file(output, "*.tar.gz")


def shared_wheel() -> Path:
    """The wheel that the `build` session made."""
    return only_file(BUILD / "wheel" / "dist", "*.whl")


def requirement(wheel: Path, *extras: str) -> str:
    """What to give an installer for `wheel` with these extras."""
    return f"{wheel}[{','.join(extras)}]" if extras else str(wheel)
