"""Installs real PyCUDA packages with plain pip, and runs our checks and their own tests."""

import json
import os
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import nox

from tools import back_end
from tools.checks import real_pycuda
from tools.project import ROOT, TOOLCHAINS, empty_folder, only_file, option_parser

TESTS = ROOT / "tests" / "downstream"
_CACHE = Path(".pytest_cache")
_LAST_FAILED = _CACHE / "v" / "cache" / "lastfailed"
_NOT_PASSED = ("failure", "error", "skipped")


class Package(NamedTuple):
    name: str
    version: str
    needs: list[str]
    """What it, or a test of it, needs and does not declare."""
    own_tests: list[str]
    """pytest's arguments in its sdist. Empty if pytest cannot make its tests use PyCUDA."""
    not_on_simulator: tuple[str, ...] = ()
    """More arguments, to leave out what needs NVIDIA's libraries or would take hours."""


_OLD_NUMPY = "numpy<2"
_USE_CUBLAS = "test_sum_ or test_mean_ or test_var_ or test_std_"
# Kernel Tuner's other tests never reach PyCUDA.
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
        (
            "--ignore=tests/test_fft.py",
            "-k",
            f"(test_misc or test_special) and not ({_USE_CUBLAS})",
        ),
    ),
    Package("grunnur", "0.6.0", ["mako", "pytest-grunnur"], ["tests", "--api=cuda"]),
    Package(
        "compyle",
        "0.9.1",
        ["cupy-cuda12x", "six", "setuptools"],
        # test_argsort expects NumPy's order among random ties, which is not a stable one.
        ["--pyargs", "compyle", "-k", "cuda and not test_argsort"],
    ),
    Package("cutde", "26.3.6", ["scipy", "pyproj"], ["tests"]),
    Package("pycbc", "2.11.0", ["pytools"], []),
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
    options, selection = parser.parse_known_args(session.posargs)
    if _OLD_NUMPY in package.needs and sys.version_info >= (3, 13):
        session.skip(f"{package.name} needs NumPy 1, which needs Python 3.12 or older")

    session.run("cudrive", "stand-in")
    wanted = (f"{package.name}=={package.version}", *package.needs)
    session.run("python", "-m", "pip", "install", "--quiet", *wanted)
    env = back_end.choose(session)
    checks = TESTS / f"test_{package.name.replace('-', '_')}.py"
    session.run("pytest", checks, env={"CUDRIVE_SIM_CHECK": "error", **env})
    runs_own = options.own_tests and package.own_tests
    if runs_own and (regressions := _run_own_tests(session, package, selection, env)):
        session.error("These pass under PyCUDA only:\n" + "\n".join(regressions))


def _run_own_tests(
    session: nox.Session, package: Package, selection: list[str], env: dict[str, str]
) -> list[str]:
    """Run them under cudrive, then the failures under PyCUDA. Returns those that pass there."""
    on_simulator = {**os.environ, **env}.get("CUDRIVE_DRIVER") == "sim"
    arguments = [
        *package.own_tests,
        *(package.not_on_simulator if on_simulator else ()),
        *selection,
    ]
    with session.chdir(_unpacked_sdist(session, package)):
        passed = _count_passes(session, arguments, {**env, "PYTHONPATH": str(TESTS)})
        if not passed:
            session.error(f"none of {package.name}'s own tests passed")
        failed = list(json.loads(_LAST_FAILED.read_text())) if _LAST_FAILED.exists() else []
        if failed:
            env = {**env, **real_pycuda.environment(session, on_simulator=on_simulator)}
            env["PYTHONPATH"] += f"{os.pathsep}{TESTS}"
        regressions = []
        # Each has a process of its own, since a kernel's fault would fail all the later ones.
        for name in failed:
            _LAST_FAILED.write_text(json.dumps({name: True}))
            if _count_passes(session, [*arguments, "--last-failed"], env):
                regressions.append(name)
    both = len(failed) - len(regressions)
    session.log(f"{package.name}: {passed} passed, and {both} fail under PyCUDA too")
    return regressions


def _count_passes(session: nox.Session, arguments: list[str], env: dict[str, str]) -> int:
    report = Path("report.xml")
    report.unlink(missing_ok=True)
    session.run(
        *(
            "pytest",
            "--quiet",
            "--tb=line",
            "--disable-warnings",
            "--continue-on-collection-errors",
        ),
        # A finding is no failure: grunnur and reikna read unwritten arrays on purpose.
        "-Wdefault::cudrive.warnings.SimulatorWarning",
        *(f"--junitxml={report}", f"--override-ini=cache_dir={_CACHE.absolute()}", *arguments),
        env=env,
        success_codes=[0, 1],
    )
    cases = ElementTree.parse(report).iter("testcase")
    return sum({mark.tag for mark in case}.isdisjoint(_NOT_PASSED) for case in cases)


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
