"""Runs cibuildwheel's own Windows build under Wine, with no network.

What cibuildwheel would download is put in its cache beforehand. CMake and Ninja are the Windows
programs, and they reach conda-forge's MinGW cross-compiler through wine_bridge.cpp.
"""

import json
import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

import nox

from tools import local_build
from tools.platforms import wine
from tools.project import PINS, empty_folder, groups, offline_requirements, only_file

HOME = wine.HOME / "cibuildwheel"
CACHE = HOME / "cache"
PACKAGES = HOME / "packages"
# The same paths in every run let ccache share objects between runs and between Pythons.
WORK = HOME / "work"

# pip is not among them: virtualenv would have to ask PyPI about any but the one that it embeds.
BUILD_TOOLS = ("build[virtualenv]", "delvewheel")
BRIDGED_PROGRAMS = ("where", "g++", "ar", "ranlib", "strip")
PRINT_VERSIONS = """
import json, tomllib
from cibuildwheel.util import resources
pythons = {each["identifier"]: each["version"] for each in resources.read_python_configs("windows")}
print(json.dumps([pythons, tomllib.loads(resources.VIRTUALENV.read_text())["default"]["version"]]))
"""


def build(
    session: nox.Session,
    pythons: Mapping[str, str],
    sdist: Path,
    output: Path,
    env: Mapping[str, str],
    *,
    cached: bool,
) -> None:
    """Build the wheels of `pythons`, which maps each identifier to its version of Python."""
    empty_folder(WORK)
    with wine.running(session):
        host = _prepare(session, pythons)
    shutil.unpack_archive(sdist, WORK / "source")
    settings = shlex.join([*local_build.RELEASE_SETTINGS, "build-dir=build/{wheel_tag}"])
    env = {
        **env,
        **_install_bridge(session, cached=cached),
        "CIBW_BUILD_FRONTEND": f"{local_build.RELEASE_FRONTEND} --env-dir=Z:{WORK / 'build-env'}",
        "CIBW_CACHE_PATH": wine.windows_path(CACHE),
        "CIBW_CONFIG_SETTINGS": settings,
        # The versions that cibuildwheel pins are not among the downloaded packages.
        "CIBW_DEPENDENCY_VERSIONS": "latest",
        "CMAKE_GENERATOR": "Ninja",
        "CXX": "g++",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wine.windows_path(PACKAGES),
        # Compiling every module ahead would take longer than the tests do. pip reads 0 as "don't".
        "PIP_COMPILE": "0",
        "PYTHONUTF8": "1",
    }
    command = ("-m", "cibuildwheel", "--output-dir", wine.windows_path(output))
    with wine.running(session, offline=True), session.chdir(only_file(WORK / "source", "*")):
        wine.run(session, host, *command, env=env, offline=True)


def _prepare(session: nox.Session, pythons: Mapping[str, str]) -> Path:
    """Download all that the build needs, and return the Python that has cibuildwheel."""
    versions, virtualenv = json.loads(
        str(session.run("python", "-c", PRINT_VERSIONS, silent=True, log=False))
    )
    host = wine.new_environment(session, "3.12", WORK / "host")

    def pip(*arguments: str | Path, python: Path = host) -> None:
        options = ("--quiet", "--only-binary=:all:", "--disable-pip-version-check")
        wine.run(session, host, "-m", "pip", "--python", python, *arguments, *options)

    pip("install", "--no-compile", f"--constraint=Z:{PINS}", *groups("wheels"))
    application = CACHE / f"virtualenv-{virtualenv}.pyz"  # A folder serves as well as an archive.
    if not (application / "__main__.py").exists():
        pip("install", "--target", empty_folder(application), f"virtualenv=={virtualenv}")
        main = "from virtualenv.__main__ import run_with_catch\nrun_with_catch()\n"
        (application / "__main__.py").write_text(main)

    for identifier, version in pythons.items():
        home = wine.python_home(session, version)
        package = "python-freethreaded" if version.endswith("t") else "python"
        copy = CACHE / "nuget-cpython" / f"{package}.{versions[identifier]}" / "tools"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(home, copy, copy_function=os.link)
        (copy / "Include").symlink_to("include")  # The compiler, on Linux, minds the case.
        for requirements in offline_requirements(*BUILD_TOOLS):
            pip("download", "--dest", PACKAGES, *requirements, python=home / "python.exe")
    return host


def _install_bridge(session: nox.Session, *, cached: bool) -> dict[str, str]:
    """Make the Windows programs that stand for Linux ones, and return the variables they read."""
    compiler = wine.compiler(session)
    programs, drives = empty_folder(WORK / "programs"), empty_folder(WORK / "drives")
    source, bridge = Path(__file__).with_name("wine_bridge.cpp"), programs / "bridge.exe"
    session.run(compiler, "-std=c++20", "-static", "-s", source, "-o", bridge, external=True)
    for name in BRIDGED_PROGRAMS:
        shutil.copy(bridge, programs / f"{name}.exe")
    (drives / "Z:").symlink_to("/")
    return {
        "WINEPATH": wine.windows_path(programs),
        "BRIDGE_SCRIPT": str(source.with_suffix(".sh")),
        "BRIDGE_TOOLS": str(compiler).removesuffix("g++"),
        "BRIDGE_DRIVES": str(drives),
        "BRIDGE_LAUNCHER": "ccache" if cached and local_build.compiler_cache() else "",
        "CCACHE_BASEDIR": str(WORK),
    }
