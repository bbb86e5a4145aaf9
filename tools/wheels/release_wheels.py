"""Runs cibuildwheel on an sdist, so that a wheel holds nothing that the sdist lacks."""

import argparse
import filecmp
import json
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import nox

from tools import local_build
from tools.platforms import manylinux_image, wine, wine_cibuildwheel
from tools.project import (
    BUILD,
    WHEELHOUSE,
    empty_folder,
    install_groups,
    option_parser,
    require_program,
)

RUNNERS = {
    "manylinux_x86_64": "ubuntu-24.04",
    "manylinux_aarch64": "ubuntu-24.04-arm",
    # Later images have Visual Studio 2026, which only the tests use.
    "win_amd64": "windows-2022",
    # Only the weekly workflow builds for it.
    "win_arm64": "windows-11-arm",
}


def identifiers(session: nox.Session, system: str, *options: str) -> list[str]:
    """cibuildwheel's names for the wheels that pyproject.toml asks for on `system`."""
    output = session.run(
        *("cibuildwheel", "--print-build-identifiers", f"--platform={system}", *options),
        silent=True,
        stderr=None,
    )
    return str(output).split()


def python_version(identifier: str) -> str:
    """3.14t for cp314t-win_amd64."""
    return "3." + identifier.partition("-")[0].removeprefix("cp3")


def identifier(version: str, system: str) -> str:
    """cp314t-win_amd64 for 3.14t and win_amd64."""
    return f"cp{version.replace('.', '')}-{system}"


def print_matrix(session: nox.Session) -> None:
    """Print the wheels that the session's arguments name, where `all` stands for the release's."""
    install_groups(session, "wheels")
    release = [*identifiers(session, "linux"), *identifiers(session, "windows")]
    known = [*release, *identifiers(session, "windows", "--archs=ARM64")]
    wanted = session.posargs or ["all"]
    names = [name for each in wanted for name in (release if each == "all" else [each])]
    if unknown := [name for name in names if name not in known]:
        session.error(f"There is no wheel {unknown[0]}. Choose from all, {', '.join(known)}")
    print(json.dumps([{"wheel": name, "runner": RUNNERS[name.split("-")[1]]} for name in names]))


def build(session: nox.Session) -> None:
    """Build, smoke-test and audit the wheels that the session's arguments choose."""
    options = _parse_options(session)
    wheels = _run_cibuildwheel(session, options, BUILD / "cibuildwheel")
    session.run("python", "-m", "tools.wheels.audit", *wheels)
    WHEELHOUSE.mkdir(exist_ok=True)
    for wheel in wheels:
        session.log(f"Made {shutil.copy(wheel, WHEELHOUSE)}")


def check_reproducible(session: nox.Session) -> None:
    """Build each chosen wheel twice, the second time with no compiler cache, and compare."""
    options = _parse_options(session)
    first = _run_cibuildwheel(session, options, BUILD / "first", test=False)
    second = _run_cibuildwheel(session, options, BUILD / "second", test=False, cached=False)
    for one, other in zip(first, second, strict=True):
        if not filecmp.cmp(one, other, shallow=False):
            session.error(f"{one} and {other} differ")
        session.log(f"Two builds gave the same {one.name}")


def _parse_options(session: nox.Session) -> argparse.Namespace:
    parser = option_parser(session)
    parser.add_argument(
        "identifiers",
        metavar="IDENTIFIER",
        nargs="*",
        help="such as cp312-manylinux_x86_64; by default, all for this machine",
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--wine", action="store_true", help="build Windows wheels, under Wine")
    place.add_argument(
        "--local-image",
        action="store_true",
        help="make a glibc 2.28 image from conda-forge, and use no container registry",
    )
    parser.add_argument("--sdist", help="build from this sdist, not from the checkout")
    options = parser.parse_args(session.posargs)
    emulated = options.local_image or options.wine
    if emulated and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        parser.error("--local-image and --wine need x86_64 Linux")
    install_groups(session, "wheels")
    options.identifiers = _choose(session, options)
    return options


def _choose(session: nox.Session, options: argparse.Namespace) -> Sequence[str]:
    if options.wine:
        available = [identifier(version, "win_amd64") for version in wine.PYTHONS]
    elif options.local_image:
        available = [identifier(version, "manylinux_x86_64") for version in manylinux_image.PYTHONS]
    else:
        system = "windows" if sys.platform == "win32" else "linux"
        available = identifiers(session, system, "--archs=native")
    wanted = options.identifiers
    if unknown := [name for name in wanted if name not in available]:
        session.error(f"Cannot build {', '.join(unknown)} here. Choose from {', '.join(available)}")
    return wanted or available


def _run_cibuildwheel(
    session: nox.Session,
    options: argparse.Namespace,
    folder: Path,
    *,
    test: bool = True,
    cached: bool = True,
) -> list[Path]:
    env = {"CIBW_BUILD": " ".join(options.identifiers)}
    if not test:
        env["CIBW_TEST_SKIP"] = "*"
    if options.sdist:
        sdist = Path(session.invoked_from, options.sdist)
    else:
        sdist = local_build.build_sdist(session, folder / "sdist")
    output = empty_folder(folder / ("wine" if options.wine else "dist"))
    pythons = {name: python_version(name) for name in options.identifiers}
    if options.wine:
        wine_cibuildwheel.build(session, pythons, sdist, output, env, cached=cached)
    else:
        if options.local_image:
            env |= manylinux_image.prepare(session, list(pythons.values()), cached=cached)
        elif sys.platform == "linux" and not shutil.which("podman"):
            require_program(session, "docker", "Install Docker or Podman.")
        elif sys.platform == "linux" and not shutil.which("docker"):
            env["CIBW_CONTAINER_ENGINE"] = "podman"
        session.run("cibuildwheel", "--archs=native", "--output-dir", output, sdist, env=env)
    return sorted(output.glob("*.whl"))
