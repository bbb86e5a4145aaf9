"""Installs real PyCUDA packages with plain pip, and runs our checks and their own tests."""

import os
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import nox

from tools import back_end, real_pycuda
from tools.project import ROOT, TOOLCHAINS, empty_folder, only_file, option_parser

TESTS = ROOT / "tests" / "downstream"


class Package(NamedTuple):
    name: str
    version: str
    needs: list[str]
    """What it, or a test of it, needs and does not declare."""
    own_tests: list[str]
    """pytest's arguments in its sdist."""
    not_on_simulator: tuple[str, ...] = ()
    """More arguments, to leave out what needs NVIDIA's libraries or would take hours."""


_OLD_NUMPY = "numpy<2"
# Its other tests never reach PyCUDA.
_KERNEL_TUNER_TESTS = (
    "backend",
    "core",
    "observers",
    "pycuda_functions",
    "runners",
    "util_functions",
)
PACKAGES = [
    Package("reikna", "0.8.0", [_OLD_NUMPY, "scipy"], ["test", "--api=cuda", "-m", "not perf"]),
    Package(
        "scikit-cuda",
        "0.5.3",
        [_OLD_NUMPY, "scipy", "setuptools<81", "pytools"],
        ["tests", "-p", "for_scikit_cuda"],
        ("-k", "test_misc or test_special"),
    ),
    Package("grunnur", "0.6.0", ["mako", "pytest-grunnur"], ["tests", "--api=cuda"]),
    Package(
        "compyle",
        "0.9.1",
        ["cupy-cuda12x", "six", "setuptools"],
        ["--pyargs", "compyle", "-k", "cuda"],
    ),
    Package("cutde", "26.3.6", ["scipy"], ["tests"]),
    Package(
        "kernel_tuner",
        "1.5.0",
        [],
        ["--override-ini=addopts=", *(f"test/test_{name}.py" for name in _KERNEL_TUNER_TESTS)],
    ),
]


def check(session: nox.Session, package: Package) -> None:
    parser = option_parser(session)
    parser.add_argument("--own-tests", action="store_true", help="also run the tests in its sdist")
    options = parser.parse_args(session.posargs)
    if _OLD_NUMPY in package.needs and sys.version_info >= (3, 13):
        session.skip(f"{package.name} needs NumPy 1, which needs Python 3.12 or older")

    session.run("cudrive", "stand-in")
    wanted = (f"{package.name}=={package.version}", *package.needs)
    session.run("python", "-m", "pip", "install", "--quiet", *wanted)
    env = {"CUDRIVE_ARRAY_RULES": "pycuda", **back_end.choose(session)}
    checks = TESTS / f"test_{package.name.replace('-', '_')}.py"
    session.run("pytest", checks, env={"CUDRIVE_SIM_CHECK": "error", **env})
    if options.own_tests and (regressions := _run_own_tests(session, package, env)):
        session.error("These pass under PyCUDA only:\n" + "\n".join(regressions))


def _run_own_tests(session: nox.Session, package: Package, env: dict[str, str]) -> list[str]:
    """Run them under cudrive, then the failures under PyCUDA. Returns those that pass there."""
    on_simulator = {**os.environ, **env}.get("CUDRIVE_DRIVER") == "sim"
    arguments = [*package.own_tests, *(package.not_on_simulator if on_simulator else ())]
    with session.chdir(_unpacked_sdist(session, package)):
        passed, failed = _pytest(session, arguments, env)
        if not passed:
            session.error(f"none of {package.name}'s own tests passed")
        regressions: set[str] = set()
        if failed:
            theirs = {**env, **real_pycuda.environment(session, on_simulator=on_simulator)}
            regressions = failed & _pytest(session, [*arguments, "--last-failed"], theirs)[0]
    both = len(failed - regressions)
    session.log(f"{package.name}: {len(passed)} passed, and {both} fail under PyCUDA too")
    return sorted(regressions)


def _pytest(
    session: nox.Session, arguments: list[str], env: dict[str, str]
) -> tuple[set[str], set[str]]:
    """The names of the tests that passed, and of those that failed."""
    report = Path("report.xml")
    report.unlink(missing_ok=True)
    session.run(
        *("pytest", "--quiet", "--tb=line", "--continue-on-collection-errors"),
        *(f"--junitxml={report}", *arguments),
        env={
            **env,
            "PYTHONPATH": os.pathsep.join([str(TESTS), *filter(None, [env.get("PYTHONPATH")])]),
        },
        success_codes=[0, 1],
    )
    passed, failed = set(), set()
    for case in ElementTree.parse(report).iter("testcase"):
        name, marks = f"{case.get('classname')}.{case.get('name')}", {mark.tag for mark in case}
        if marks & {"failure", "error"}:
            failed.add(name)
        elif "skipped" not in marks:
            passed.add(name)
    return passed - failed, failed


def _unpacked_sdist(session: nox.Session, package: Package) -> Path:
    """Its sdist without the package itself, so that the tests import the installed one."""
    kept = TOOLCHAINS / "sdists" / f"{package.name}-{package.version}"
    if not any(kept.glob("*.tar.gz")):
        session.run(
            *("python", "-m", "pip", "download", "--quiet", "--no-deps", "--dest", kept),
            *(f"--no-binary={package.name}", f"{package.name}=={package.version}"),
        )
    # Outside the checkout, whose pytest settings would apply.
    folder = empty_folder(kept / "unpacked")
    with tarfile.open(only_file(kept, "*.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    root = only_file(folder, "*")
    for module in root.glob("*/__init__.py"):
        if not module.parent.name.startswith("test"):
            module.parent.rename(f"{module.parent}.unused")
    return root
