"""examples/own_wheel is built, installed elsewhere, and run with no compiler."""

import shutil
from pathlib import Path

import pytest
from support import output_of, run_command

PROJECT = Path(__file__).parent.parent / "examples" / "own_wheel"
PROGRAM = """
    import sys
    sys.modules["cudrive.compiler"] = sys.modules["cuda"] = None

    import numpy as np
    import cudrive.autoinit
    import smoothing

    for dtype in (np.float32, np.float64):
        values = np.random.default_rng(0).random(300, dtype)
        means = smoothing.moving_average(values, 5)
        assert means.dtype == dtype
        np.testing.assert_allclose(means, np.convolve(values, np.ones(5) / 5, "valid"), rtol=1e-6)
    print(smoothing.__file__)
"""


def test_the_installed_wheel_runs_its_kernels(tmp_path):
    pytest.importorskip("hatchling")
    project, site = shutil.copytree(PROJECT, tmp_path / "project"), tmp_path / "site"
    # pip builds the wheel, and installs that.
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    pip = run_command("-m", "pip", "install", *offline, "--target", site, project)
    assert pip.returncode == 0, pip.stdout + pip.stderr
    shutil.rmtree(project)

    assert [path.name for path in site.glob("smoothing/kernels.*")] == ["kernels.fatbin"]
    module = output_of(PROGRAM, env={"PYTHONPATH": site}, cwd=tmp_path)
    assert Path(module).is_relative_to(site)
