"""Builds the Windows wheel with the release's own compiler and flags, under Wine.

The user brings the compiler. It runs with no network, as it would otherwise report to Microsoft.
"""

import filecmp
import shutil
import tarfile
from pathlib import Path

import nox

from tools import local_build
from tools.platforms import wine
from tools.project import (
    BUILD,
    BUILD_REQUIREMENTS,
    PINS,
    empty_folder,
    only_file,
)

# One place for all checkouts, so that a build compiles only what differs from the last one.
HOME = wine.HOME / "msvc"
SOURCE = HOME / "source"


def variables(session: nox.Session, folder: Path) -> dict[str, str]:
    """What Visual Studio's developer prompt sets, for the newest tools in `folder`."""

    def newest(place: str, proof: str) -> Path:
        found = [each for each in folder.glob(f"{place}/[0-9]*") if (each / proof).is_file()]
        if not found:
            session.error(
                f"there is no {folder / place / 'VERSION' / proof}. The folder must hold copies of "
                "Visual Studio's `VC` and of `Windows Kits`"
            )
        return max(found, key=lambda each: [int(part) for part in each.name.split(".")]).resolve()

    def joined(*folders: Path) -> str:
        return ";".join(map(wine.windows_path, folders))

    tools = newest("VC/Tools/MSVC", "bin/Hostx64/x64/cl.exe")
    programs = newest("Windows Kits/10/bin", "x64/rc.exe")
    headers, libraries = (programs.parents[1] / name / programs.name for name in ("Include", "Lib"))
    return {
        "WINEPATH": joined(tools / "bin/Hostx64/x64", programs / "x64"),
        "INCLUDE": joined(tools / "include", headers / "ucrt", headers / "um", headers / "shared"),
        "LIB": joined(tools / "lib/x64", libraries / "ucrt/x64", libraries / "um/x64"),
        "CMAKE_GENERATOR": "Ninja",
        "CXX": "cl",
    }


def build_wheel(
    session: nox.Session,
    compiler: dict[str, str],
    version: str,
    *,
    trace: bool = False,
    twice: bool = False,
) -> Path:
    """Build and repair the wheel for Python `version`, from an sdist as the release does.

    With `twice`, a second build from nothing must give the same bytes.
    """
    name = f"{version}-trace" if trace else version
    output = empty_folder(BUILD / f"msvc-{name}")
    _update_source(local_build.build_sdist(session, output / "sdist"))
    python = _build_environment(session, version)
    objects = HOME / f"objects-{name}"
    _forget_other_compiler(objects, compiler["WINEPATH"])
    settings = [
        *local_build.RELEASE_SETTINGS,
        f"build-dir=Z:{objects}",
        f"cudrive.trace={trace}",
        "build.tool-args=-k0",  # Show the errors of every file.
        # CMake's trials are debug builds otherwise, whose server for symbols fails under Wine.
        "cmake.define.CMAKE_TRY_COMPILE_CONFIGURATION=Release",
    ]
    env = {**local_build.RELEASE_VARIABLES, **compiler}
    env["WINEPATH"] += f";{wine.windows_path(python.parent)}"

    def build(folder: Path) -> Path:
        with session.chdir(SOURCE):
            wine.run(
                *(session, python, "-m", "build", "--wheel", "--no-isolation"),
                *(f"--outdir=Z:{folder}", *(f"--config-setting={each}" for each in settings)),
                env=env,
                offline=True,
            )
        return only_file(folder, "*.whl")

    with wine.running(session, offline=True):
        wheel = build(output / "dist")
        if twice:
            shutil.rmtree(objects)
            if not filecmp.cmp(wheel, second := build(output / "second"), shallow=False):
                session.error(f"{wheel} and {second} differ")
            session.log(f"Two builds gave the same {wheel.name}")
    return wine.repair(session, wheel, output / "repaired")


def _update_source(sdist: Path) -> None:
    """Make SOURCE hold the sdist's files. Those that are as before keep their times."""
    stale = {path for path in SOURCE.rglob("*") if path.is_file()}
    with tarfile.open(sdist) as archive:
        for member in archive:
            if file := archive.extractfile(member):
                path, content = SOURCE / member.name.partition("/")[2], file.read()
                if path not in stale or path.read_bytes() != content:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                stale.discard(path)
    for path in stale:
        path.unlink()


def _forget_other_compiler(objects: Path, compiler: str) -> None:
    """CMake would go on using the compiler that it found first."""
    receipt = objects.with_name(f"{objects.name}.txt")
    if not receipt.exists() or receipt.read_text("utf-8") != compiler:
        empty_folder(objects)
        receipt.write_text(compiler, "utf-8")


def _build_environment(session: nox.Session, version: str) -> Path:
    """A Windows Python with the pinned tools. It is kept, so that its headers keep their times."""
    folder = HOME / f"python{version}"
    python = folder / "Scripts" / "python.exe"
    with wine.running(session):
        if not python.exists():
            wine.new_environment(session, version, folder)
        wine.run(
            *(session, python, "-m", "pip", "install", "--quiet", "--no-compile"),
            *("--only-binary=:all:", "--disable-pip-version-check", f"--constraint=Z:{PINS}"),
            *("build", *BUILD_REQUIREMENTS),
        )
    return python
