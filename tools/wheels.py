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

from tools import local_build, manylinux_image
from tools.project import (
    BUILD,
    WHEELHOUSE,
    empty_folder,
    groups,
    option_parser,
    require_program,
)

RUNNERS = {
    "manylinux_x86_64": "ubuntu-24.04",
    "manylinux_aarch64": "ubuntu-24.04-arm",
    "win_amd64": "windows-2025",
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


def print_matrix(session: nox.Session) -> None:
    session.install(*groups("wheels"))
    names = [*identifiers(session, "linux"), *identifiers(session, "windows")]
    print(json.dumps([{"wheel": name, "runner": RUNNERS[name.split("-")[1]]} for name in names]))


def build(session: nox.Session) -> None:
    """Build, smoke-test and audit the wheels that the session's arguments choose."""
    options = _parse_options(session)
    wheels = _run_cibuildwheel(session, options, BUILD / "cibuildwheel")
    session.run("python", "-m", "tools.audit", *wheels)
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
    parser.add_argument(
        "--local-image",
        action="store_true",
        help="make a glibc 2.28 image from conda-forge, and use no container registry",
    )
    parser.add_argument("--sdist", help="build from this sdist, not from the checkout")
    options = parser.parse_args(session.posargs)
    if options.local_image and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        parser.error("--local-image needs x86_64 Linux")
    session.install(*groups("wheels"))
    options.identifiers = _choose(session, options.identifiers, options.local_image)
    return options


def _choose(session: nox.Session, wanted: Sequence[str], local_image: bool) -> Sequence[str]:
    system = "windows" if sys.platform == "win32" else "linux"
    available = identifiers(session, system, "--archs=native")
    if local_image:
        available = [name for name in available if python_version(name) in manylinux_image.PYTHONS]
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
    env = {
        "CIBW_BUILD": " ".join(options.identifiers),
        "CIBW_CONFIG_SETTINGS": " ".join(local_build.strict_settings()),
    }
    if not test:
        env["CIBW_TEST_SKIP"] = "*"
    if options.local_image:
        pythons = [python_version(name) for name in options.identifiers]
        env |= manylinux_image.prepare(session, pythons, cached=cached)
    elif sys.platform == "linux" and not shutil.which("podman"):
        require_program(session, "docker", "Install Docker or Podman.")
    elif sys.platform == "linux" and not shutil.which("docker"):
        env["CIBW_CONTAINER_ENGINE"] = "podman"

    if options.sdist:
        sdist = Path(session.invoked_from, options.sdist)
    else:
        sdist = local_build.build_sdist(session, folder / "sdist")
    output = empty_folder(folder / "dist")
    session.run("cibuildwheel", "--archs=native", "--output-dir", output, sdist, env=env)
    return sorted(output.glob("*.whl"))
