"""Runs the tests that need libraries too large for the everyday sessions."""

import re

import nox

from tools.local_build import requirement, shared_wheel
from tools.project import ROOT, groups

# These are no dependency group, as uv would then lock them for everybody.
REQUIREMENTS = (
    *("cupy-cuda13x", "moderngl", "numba-cuda[cu13]", "pillow", "triton"),
    "torch>=2.11",  # Earlier ones bring CUDA 12.
    "numpy<2.5",  # numba-cuda 0.30 uses numpy.row_stack, and does not say so.
)
MODULES = ("cupy", "moderngl", "numba.cuda", "torch", "triton")


def run_tests(session: nox.Session) -> None:
    wheel = requirement(shared_wheel(), "cu13")
    session.install(wheel, *groups("test", "examples"), *REQUIREMENTS)
    # The tests skip a library that cannot be imported, and here that must be a failure.
    session.run("python", "-c", f"import {', '.join(MODULES)}")
    named = re.compile("|".join(f'"{re.escape(module)}"' for module in MODULES))
    files = [
        path.relative_to(ROOT)
        for path in sorted(ROOT.glob("tests/**/test_*.py"))
        if named.search(path.read_text("utf-8"))
    ]
    session.run("pytest", *files, *session.posargs, env={"CUDRIVE_SIM_GPU": "sm_90"})
