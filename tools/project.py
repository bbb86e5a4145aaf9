"""The project's folders and requirements, and the helpers that every session uses."""

import argparse
import os
import platform
import shutil
from pathlib import Path

import nox
import platformdirs
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
WHEELHOUSE = ROOT / "wheelhouse"
PINS = ROOT / "tools" / "pinned-requirements.txt"
# Compilers, Pythons and the container image: gigabytes, so shared by all checkouts.
TOOLCHAINS = Path(
    os.environ.get("CUDRIVE_TOOLCHAINS") or platformdirs.user_cache_dir("cudrive-toolchains")
).resolve()

PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
BUILD_REQUIREMENTS: list[str] = [*PYPROJECT["build-system"]["requires"], "cmake", "ninja"]
RUN_REQUIREMENTS: list[str] = PYPROJECT["project"]["dependencies"]
EXTRAS: dict[str, list[str]] = PYPROJECT["project"]["optional-dependencies"]


def groups(*names: str) -> tuple[str, ...]:
    """The requirements of these dependency groups."""
    return nox.project.dependency_groups(PYPROJECT, *names)


def install_groups(session: nox.Session, *names: str) -> None:
    """Install dependency groups, or say which Python they need."""
    for name in names:
        needed = PYPROJECT["tool"]["uv"]["dependency-groups"].get(name, {}).get("requires-python")
        if needed and platform.python_version() not in SpecifierSet(needed, prereleases=True):
            session.error(
                f"it needs Python {needed}, and nox runs on {platform.python_version()}. "
                "Install nox for a newer Python"
            )
    session.install(f"--constraint={PINS}", *groups(*names))


def offline_requirements(*build_tools: str) -> list[list[str]]:
    """What cibuildwheel installs to build and test a wheel, as `pip download` arguments."""
    settings = PYPROJECT["tool"]["cibuildwheel"]
    extras = [package for extra in settings["test-extras"] for package in EXTRAS[extra]]
    for_tests = [*RUN_REQUIREMENTS, *extras, *groups(*settings["test-groups"])]
    oldest_numpy = ["--requirement", str(ROOT / "tests" / "smoke" / "oldest-numpy.txt")]
    return [
        ["--constraint", str(PINS), *BUILD_REQUIREMENTS],
        [*build_tools, *for_tests],
        oldest_numpy,
    ]


def require_program(session: nox.Session, name: str, remedy: str) -> str:
    """The path of a program that pip cannot install; without it, the session ends."""
    return shutil.which(name) or session.error(f"`{name}` is not on the PATH. {remedy}")


def package_folder(session: nox.Session) -> Path:
    """The site-packages folder of the session's environment."""
    code = "import sysconfig; print(sysconfig.get_path('platlib'))"
    return Path(str(session.run("python", "-c", code, silent=True, log=False)).strip())


def empty_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def only_file(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def option_parser(session: nox.Session) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"nox -s {session.name} --")


def parse_with_pytest_arguments(
    session: nox.Session, parser: argparse.ArgumentParser
) -> tuple[argparse.Namespace, list[str]]:
    """The session's own options, and what follows a second `--`, which is for pytest."""
    parser.epilog = "Arguments after a second -- go to pytest, when it runs the suite."
    end = [*session.posargs, "--"].index("--")
    return parser.parse_intermixed_args(session.posargs[:end]), session.posargs[end + 1 :]


def wheel_arguments(session: nox.Session) -> list[Path]:
    """The wheels named after `--`."""
    parser = option_parser(session)
    parser.add_argument("wheels", metavar="WHEEL", nargs="+")
    names = parser.parse_args(session.posargs).wheels
    wheels = [Path(session.invoked_from, name).resolve() for name in names]
    for wheel in wheels:
        if wheel.suffix != ".whl" or not wheel.is_file():
            session.error(f"{wheel} is not a wheel file")
    return wheels
