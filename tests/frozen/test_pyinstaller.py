"""A plain `pyinstaller app.py` gives a program that needs no toolkit and no Python."""

import os
import shutil
import sys
from pathlib import Path

from smoke.conftest import clean_environment  # noqa: F401
from smoke.layout import ALIASES, PUBLIC_MODULES
from support import run_command, run_program


def test_a_frozen_program_compiles_and_runs_kernels(clean_environment, tmp_path):  # noqa: F811
    app = Path(__file__).with_name("app.py")
    # A conda Python keeps its own DLLs there, and PyInstaller looks for them on the PATH.
    path = os.pathsep.join([str(Path(sys.base_prefix, "Library", "bin")), os.environ["PATH"]])
    frozen = run_command("-m", "PyInstaller", app, env={"PATH": path}, cwd=tmp_path, timeout=590)
    assert frozen.returncode == 0, frozen.stderr
    home = Path(shutil.move(tmp_path / "dist" / "app", tmp_path / "another place")).resolve()
    # Windows has this runtime. Wine's own is too small for NumPy, so it needs Python's copy.
    for runtime in Path(sys.base_prefix).glob("ucrtbase.dll"):
        shutil.copy(runtime, home)

    result = run_program(home / "app", *PUBLIC_MODULES, *ALIASES, env=clean_environment)
    assert result.returncode == 0, result.stdout + result.stderr
    simulator, compiler = result.stdout.splitlines()
    assert Path(simulator).resolve().is_relative_to(home)
    assert Path(compiler).resolve().is_relative_to(home)

    # A toolkit on this machine could have stood in for missing headers.
    for header in ("cuda_fp16.h", "crt/mma.h", "cuda/std/limits"):
        assert list(home.glob(f"*/nvidia/*/include/**/{header}"))
    assert not list(home.glob("*/*pytest*"))
