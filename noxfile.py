"""Every check and build of cudrive. `nox --list` shows them; tools/ holds the details."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from tools import conda_forge, local_build, wheels, windows_wheels
from tools.installed import installed
from tools.local_build import requirement, shared_wheel
from tools.project import BUILD, ROOT, RUN_REQUIREMENTS, groups, wheel_arguments

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "typecheck", "tests"]


@nox.session(reuse_venv=True)
def build(session: nox.Session) -> None:
    """Build the wheel for this machine, which the other sessions install."""
    local_build.build_wheel(session, "wheel")


@nox.session(requires=["build"])
@nox.parametrize("nvrtc", ["cu12", "cu13"], ids=["cu12", "cu13"])
def tests(session: nox.Session, nvrtc: str) -> None:
    """Run the suite on the wheel, on the GPU if there is one. Arguments go to pytest."""
    wheel = requirement(shared_wheel(), nvrtc, f"curand-{nvrtc}")
    session.install(wheel, *groups("test", "examples"))
    session.run("pytest", "--numprocesses=auto", *session.posargs)


@nox.session(name="wheels", reuse_venv=True)
def wheels_(session: nox.Session) -> None:
    """Build, smoke-test and audit release wheels: -- [--local-image] [IDENTIFIER...]"""
    wheels.build(session)


@nox.session(reuse_venv=True)
def wine(session: nox.Session) -> None:
    """On Linux, build the Windows wheel and test it under Wine: -- [--smoke-only] [PYTHON...]"""
    windows_wheels.build_and_test(session)
