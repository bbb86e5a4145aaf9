"""Runs tests/oracle/programs.txt under the real PyCUDA and under cudrive, and compares them."""

from pathlib import Path

import nox

from tools.checks import real_pycuda
from tools.project import BUILD, ROOT, empty_folder

TESTS = ROOT / "tests" / "oracle"


def compare(session: nox.Session) -> None:
    results = empty_folder(BUILD / "oracle")
    environments = {
        "pycuda": real_pycuda.environment(session, on_simulator=True),
        "cudrive": {"CUDRIVE_DRIVER": "sim"},
    }
    for name, env in environments.items():
        # PyCUDA leaves a folder behind for each kernel that fails to compile.
        temporary = str(empty_folder(Path(session.create_tmp()).resolve() / name))
        program = (TESTS / "programs.py", results / f"{name}.json")
        session.run("python", *program, env={**env, "TMPDIR": temporary}, silent=True)
    session.run(
        *("pytest", "--quiet", "--capture=no", str(TESTS), *session.posargs),
        env={"CUDRIVE_ORACLE_RESULTS": str(results), "CUDRIVE_DRIVER": "sim"},
    )
