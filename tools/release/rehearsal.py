"""Does on one Linux machine what a tag does: from a depth-1 clone to `pip install` by name."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nox

from tools.metadata.package_version import read_version
from tools.platforms import manylinux_image, qemu, wine
from tools.project import (
    BUILD,
    ROOT,
    empty_folder,
    install_groups,
    only_file,
    option_parser,
    require_program,
)
from tools.release import local_index
from tools.release.file_set import tag_problems
from tools.release.rehearsal_plan import NOT_RUN, Lane, Stage, Step, building, checking
from tools.wheels.installed import CIBUILDWHEEL, environment_for
from tools.wheels.release_wheels import identifier

HOME = BUILD / "rehearsal"
CLONE, LOGS = HOME / "clone", HOME / "logs"
DIST = CLONE / "dist"
PYTHON = "3.12"
LOG_LINES_SHOWN = 60


def rehearse(session: nox.Session) -> None:
    options = _parse_options(session)
    empty_folder(HOME)
    LOGS.mkdir()
    with _step(session, "clone"):
        _clone(session)
    version = read_version(CLONE)
    tag = options.tag or f"v{version}"
    with _step(session, "tag"):
        for problem in tag_problems(tag, version):
            session.error(problem)
    with _step(session, "tools"):
        wine.require(session)
        if not options.dist:
            qemu.require(session)
        install_groups(session, "rehearsal")

    linux = _identifiers("manylinux_x86_64", manylinux_image.PYTHONS if options.extent else ())
    windows = _identifiers("win_amd64", wine.PYTHONS if options.extent else ())
    if options.dist:
        shutil.copytree(options.dist, DIST)
    else:
        _run_stages(session, building(linux, windows, with_tests=options.with_tests))
        shutil.copytree(CLONE / "wheelhouse", DIST, dirs_exist_ok=True)
    _run_stages(session, checking(tag, [*linux, *windows]))

    with contextlib.ExitStack() as stack:
        with _step(session, "upload"):
            index = stack.enter_context(local_index.serving(session, HOME / "index"))
            local_index.upload(session, index, sorted(DIST.iterdir()))
        for place, system in (("on Linux", "manylinux"), ("under Wine", "win")):
            with _step(session, f"install {place}"):
                wheel = only_file(DIST, f"*-{identifier(PYTHON, system)}*.whl")
                _install_by_name(session, index, wheel)

    if not options.with_tests:
        session.log(f"Not run, unless with --with-tests: {', '.join(NOT_RUN)}")
    session.log(f"{tag} is rehearsed. Its files are in {DIST}")


def _parse_options(session: nox.Session) -> argparse.Namespace:
    parser = option_parser(session)
    parser.add_argument(
        "extent", nargs="?", choices=["all"], help=f"every wheel possible here, not only {PYTHON}'s"
    )
    parser.add_argument("--tag", help="the tag to rehearse; by default, that of the version")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--with-tests", action="store_true", help="also run the tests workflow")
    source.add_argument(
        "--dist",
        metavar="FOLDER",
        type=lambda name: Path(session.invoked_from, name).resolve(),
        help="build nothing, but check, upload and install the files in this folder",
    )
    options = parser.parse_args(session.posargs)
    if options.dist and not options.dist.is_dir():
        parser.error(f"{options.dist} is not a folder")
    if options.dist and options.dist.is_relative_to(HOME):
        parser.error(f"each rehearsal empties {HOME}, so copy the files out of it first")
    return options


def _identifiers(system: str, versions: tuple[str, ...]) -> list[str]:
    return [identifier(version, system) for version in dict.fromkeys((PYTHON, *versions))]


def _clone(session: nox.Session) -> None:
    git = require_program(session, "git", "The rehearsal starts from a clone.")
    if session.run(git, "status", "--porcelain", external=True, silent=True, log=False):
        session.warn("The rehearsal takes the last commit, and leaves out uncommitted changes.")
    session.run(git, "clone", "--quiet", "--depth=1", ROOT.as_uri(), CLONE, external=True)


@contextlib.contextmanager
def _step(session: nox.Session, name: str) -> Iterator[None]:
    began = time.monotonic()
    try:
        yield
    except Exception as error:  # noqa: BLE001
        session.error(f"the step '{name}' failed: {error}")
    session.log(f"Passed in {time.monotonic() - began:.0f} s: {name}")


def _run_stages(session: nox.Session, stages: list[Stage]) -> None:
    stop = threading.Event()

    def run_lane(number: int, lane: Lane) -> None:
        try:
            for step in lane:
                if not stop.is_set():
                    with _step(session, step.name):
                        _run_in_clone(session, step, environments=f".nox/lane-{number}")
        except BaseException:
            stop.set()
            raise

    for lanes in stages:
        with ThreadPoolExecutor(len(lanes)) as pool:
            list(pool.map(run_lane, range(len(lanes)), lanes))


def _run_in_clone(session: nox.Session, step: Step, environments: str) -> None:
    """Run the clone's own session, as a workflow would, with its output in a file."""
    arguments = [
        str(each)
        for argument in step.arguments
        for each in (sorted(CLONE.glob(argument)) if "*" in argument else [argument])
    ]
    log = LOGS / f"{step.name.replace(' ', '-')}.log"
    session.log(f"Starting {step.name}: nox -s {step.session}, logged in {log}")
    command = [sys.executable, "-m", "nox", "--envdir", environments, "-s", step.session]
    with log.open("wb") as output:
        child = subprocess.run(
            [*command, "--", *arguments],
            cwd=CLONE,
            env={**os.environ, "CI": "true"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            check=False,
        )
    if child.returncode != 0:
        print(
            *log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:], sep="\n", flush=True
        )
        session.error(f"see {log}")


def _install_by_name(session: nox.Session, index: str, wheel: Path) -> None:
    with environment_for(session, wheel) as target, session.chdir(target.folder):
        # cudrive must come from the local index alone. What it requires comes from the usual one.
        target.install(
            "--isolated", "--no-cache-dir", "--no-deps", "-i", f"{index}/simple", "cudrive"
        )
        target.install(f"cudrive[{','.join(CIBUILDWHEEL['test-extras'])}]")
        env = {"CUDRIVE_DRIVER": "sim", "CUDRIVE_CACHE_DIR": str(target.folder / "cache")}
        target.run("-m", "cudrive", "doctor", env=env)
        target.run(CLONE / "examples" / "hello.py", env=env)
