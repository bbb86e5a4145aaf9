"""Checks each way to install from source that the manual offers."""

import sysconfig
from pathlib import Path

import nox

from tools import local_build
from tools.project import BUILD, EXTRAS, ROOT, empty_folder, require_program

# pip's partial clone of a shallow repository starts git fetches without end. Older pips, such as
# the one in Python 3.11, ignore this variable, so the git route upgrades pip first.
PLAIN_CLONE = {"PIP_NO_PARTIAL_CLONE_FOR_BROKEN_GIT_SERVER": "1"}
PIP_THAT_CLONES_PLAINLY = "pip>=26.3"
ROUTES = ("sdist", "git", "editable", "uv")
HELLO = ROOT / "examples" / "hello.py"


def check_all(session: nox.Session) -> None:
    """Install into a new environment each time, and run a PyCUDA program there."""
    if unknown := set(session.posargs) - set(ROUTES):
        session.error(f"There is no route {min(unknown)}. Choose from {', '.join(ROUTES)}")
    require_program(session, "git", "It is needed to install from a git URL.")
    for name in session.posargs or ROUTES:
        folder = empty_folder(BUILD / "install-routes" / name)
        if name == "uv":
            _check_uv(session, folder)
        else:
            _check_pip(session, folder, name)


def _pip_arguments(session: nox.Session, route: str, folder: Path) -> list[str]:
    if route == "sdist":
        return [f"{local_build.build_sdist(session, folder / 'sdist')}[cu13]"]
    if route == "git":
        return [f"git+{ROOT.as_uri()}", *EXTRAS["cu13"]]
    return ["--editable", f"{ROOT}[cu13]"]


def _check_pip(session: nox.Session, folder: Path, route: str) -> None:
    arguments = _pip_arguments(session, route, folder)
    session.run("python", "-m", "venv", folder / "venv")
    python = folder / "venv" / Path(sysconfig.get_path("scripts")).name / "python"
    if route == "git":
        session.run(
            python, "-m", "pip", "install", PIP_THAT_CLONES_PLAINLY, external=True, silent=True
        )
    install = ("-m", "pip", "install", f"--config-settings={local_build.UNOPTIMISED}")
    session.run(python, *install, *arguments, env=PLAIN_CLONE, external=True, silent=True)
    with session.chdir(folder):
        session.run(python, HELLO, env={"CUDRIVE_DRIVER": "sim"}, external=True)


def _check_uv(session: nox.Session, folder: Path) -> None:
    session.install("uv")
    session.run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), folder, external=True)
    options = ("--extra=cu13", f"--config-settings-package=cudrive:{local_build.UNOPTIMISED}")
    # nox points uv at the session's own environment.
    unset = dict.fromkeys(("UV_PROJECT_ENVIRONMENT", "UV_PYTHON", "VIRTUAL_ENV"))
    # uv runs a script in the project that holds it, so this must be the clone's own.
    script = HELLO.relative_to(ROOT)
    with session.chdir(folder):
        for command in (("lock",), ("sync", *options), ("run", *options, script)):
            session.run("uv", *command, env={**unset, "CUDRIVE_DRIVER": "sim"})
