"""Checks each way to install from source that the manual offers."""

import sysconfig
from pathlib import Path

import nox

from tools import local_build
from tools.project import BUILD, EXTRAS, ROOT, empty_folder, require_program

# pip's partial clone of a shallow repository starts git fetches without end.
PLAIN_CLONE = {"PIP_NO_PARTIAL_CLONE_FOR_BROKEN_GIT_SERVER": "1"}


def check_all(session: nox.Session) -> None:
    """Install with pip into a new environment each time, and run a PyCUDA program there."""
    require_program(session, "git", "It is needed to install from a git URL.")
    folder = empty_folder(BUILD / "install-routes")
    sdist = local_build.build_sdist(session, folder / "sdist")
    routes = {
        "sdist": [f"{sdist}[cu13]"],
        "git": [f"git+{ROOT.as_uri()}", *EXTRAS["cu13"]],
        "editable": ["--editable", f"{ROOT}[cu13]"],
    }
    if unknown := set(session.posargs) - set(routes):
        session.error(f"There is no route {min(unknown)}. Choose from {', '.join(routes)}")
    for name in session.posargs or routes:
        session.run("python", "-m", "venv", folder / name)
        python = folder / name / Path(sysconfig.get_path("scripts")).name / "python"
        install = ("-m", "pip", "install", f"--config-settings={local_build.UNOPTIMISED}")
        session.run(python, *install, *routes[name], env=PLAIN_CLONE, external=True, silent=True)
        with session.chdir(folder):
            example = ROOT / "examples" / "hello.py"
            session.run(python, example, env={"CUDRIVE_DRIVER": "sim"}, external=True)
