"""The benchmark command runs, checks and reports. Its figures are not judged here."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import run_command

pytestmark = pytest.mark.skipif(not find_spec("matplotlib"), reason="needs Matplotlib")
SCRIPT = Path(__file__).parents[2] / "benchmarks" / "run.py"


def run_benchmark(output, *arguments, script=SCRIPT, **env):
    env["CUDRIVE_DRIVER"] = "sim"
    return run_command(script, "--quick", "--output", output, *arguments, env=env)


def test_every_row_runs_and_is_reported(tmp_path):
    libraries = ["cudrive", "floor"] if shutil.which("cc") else ["cudrive"]
    child = run_benchmark(tmp_path, "--libraries", *libraries)
    assert child.returncode == 0, child.stdout + child.stderr

    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert len(results["seconds"]) == 40
    assert all(min(row["cudrive"]) > 0 for row in results["seconds"].values())
    assert list(results["seconds"]["launch"]) == libraries
    tables = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "| Inclusive scan, 2^14 floats (µs)" in tables
    assert "| 64 KiB |" in tables
    assert "not compared" in tables
    chart = ElementTree.parse(tmp_path / "results.svg")
    assert "a * b + c, 2^14 floats" in chart.getroot().itertext()


def test_a_wrong_result_fails_the_run(tmp_path):
    workload = shutil.copytree(SCRIPT.parent, tmp_path / "benchmarks") / "workload.py"
    workload.write_text(workload.read_text().replace("a[i] * b[i]", "a[i] + b[i]"))
    arguments = ["--libraries", "cudrive", "--rows", "launch"]
    child = run_benchmark(tmp_path, *arguments, script=workload.with_name("run.py"))
    assert child.returncode == 1
    assert "FAILED: cudrive, launch" in child.stdout
    assert "differs from NumPy's" in child.stdout
