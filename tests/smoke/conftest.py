"""Load tests of an installed wheel, each in a child process that can reach no CUDA toolkit."""

import os
import sys
from pathlib import Path

import pytest
from support import run_python

SETTINGS = ("CONDA", "CUDA", "CUDRIVE", "LD_LIBRARY_PATH", "PYCUDA", "PYTHONPATH")


@pytest.fixture
def clean_environment(tmp_path):
    env = {name: None for name in os.environ if name.startswith(SETTINGS)}
    system = Path(os.environ["SYSTEMROOT"], "System32") if sys.platform == "win32" else tmp_path
    return env | {"PATH": system, "CUDRIVE_DRIVER": "sim", "CUDRIVE_CACHE_DIR": tmp_path / "cache"}


@pytest.fixture
def child(clean_environment, tmp_path):
    """Run code with a clean PATH, in an empty folder. Keyword arguments set variables."""

    def run(code, *arguments, **variables):
        return run_python(code, *arguments, env=clean_environment | variables, cwd=tmp_path)

    return run


@pytest.fixture
def output(child):
    """Like `child`, for code that must succeed without a word on stderr; gives what it printed."""

    def run(code, *arguments, **variables):
        result = child(code, *arguments, **variables)
        assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
        return result.stdout.strip()

    return run
