"""NVIDIA's compute-sanitizer on the same bugs, as a peer. `pytest -s` prints how many it finds."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from checks.host_pairs import HOST_PAIRS
from checks.kernel_pairs import KERNEL_PAIRS
from support import run_command, run_program

TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
NAMES = [pair.name for pair in KERNEL_PAIRS + HOST_PAIRS]

# The tool prints while the program runs, so a pause keeps each report under its own heading.
PROGRAM = """
import sys, time
import cudrive.autoinit, cudrive.driver as cuda
from checks.host_pairs import HOST_PAIRS
from checks.kernel_pairs import KERNEL_PAIRS

for pair in (KERNEL_PAIRS + HOST_PAIRS)[int(sys.argv[1]):]:
    print("PAIR", pair.name, flush=True)
    pair.run(good=False)
    cuda.Context.synchronize()
    time.sleep(0.05)
"""


def outputs_under(tool):
    """What the tool printed for each bug. One that ends the context costs a new process."""
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    options = ["--tool", tool, "--print-limit", "0", "--show-backtrace", "no"]
    options += ["--report-api-errors", "no"] * (tool == "memcheck")
    outputs = {}
    while len(outputs) < len(NAMES):
        command = ["compute-sanitizer", *options, sys.executable, "-c", PROGRAM, str(len(outputs))]
        run = run_program(*command, env={"PYTHONPATH": path})
        parts = re.split(r"PAIR (\w+)\n", run.stdout)[1:]
        assert parts, run.stdout + run.stderr
        outputs.update(zip(parts[::2], parts[1::2], strict=True))
    return outputs


@pytest.mark.gpu_only("compute-sanitizer needs a GPU")
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_the_simulator_finds_whatever_compute_sanitizer_does():
    report = re.compile(r"^=+ (?!.*SUMMARY|Target application|Error: process)\S", re.MULTILINE)
    with ThreadPoolExecutor() as pool:
        found = {
            tool: [name for name, output in outputs.items() if report.search(output)]
            for tool, outputs in zip(TOOLS, pool.map(outputs_under, TOOLS), strict=True)
        }
    theirs = set().union(*found.values())
    tests = str(Path(__file__).with_name("test_pairs.py"))
    on_simulator = {"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_CHECK": "warn"}
    simulated = run_command("-m", "pytest", tests, "-k", "is_reported", "-rp", env=on_simulator)
    assert simulated.returncode == 0, simulated.stdout + simulated.stderr
    ours = set(re.findall(r"^PASSED .*\[(\w+)\]", simulated.stdout, re.MULTILINE))
    print(
        f"Of {len(NAMES)} bugs: simulator {len(ours)}, compute-sanitizer {len(theirs)}:",
        found,
    )
    assert found["racecheck"]
    assert theirs <= ours
