"""Runs the probe in a child process, and explains its end if that was not a clean one."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from cudrive._doctor import privacy, probe, remedies
from cudrive._doctor.report import Finding, Report
from cudrive._trace.exit_codes import describe_exit
from cudrive._trace.log import read_trace

# The child takes this process's module path, so that both see the same packages.
_START_PROBE = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from cudrive._doctor.probe import main; main(sys.argv[1].split())"
)
_OUTPUT_LINES_KEPT = 8
_POLL_SECONDS = 0.1
_SECONDS_TO_DIE = 5


@dataclasses.dataclass
class _Run:
    """One child process: the step it reached, what else it printed, and how it ended."""

    step: str = "python"
    step_began: float = dataclasses.field(default_factory=time.monotonic)
    output: list[str] = dataclasses.field(default_factory=list)
    exit_code: int | None = None  # None if it hung


def examine(timeout: float) -> Report:
    """Check this machine, allowing `timeout` seconds for each step."""
    findings: dict[str, Finding] = {}
    fatal: dict[str, Finding] = {}
    with tempfile.TemporaryDirectory(prefix="cudrive-", ignore_cleanup_errors=True) as folder:
        # If a step kills the child, a new child skips that step, so the rest are still checked.
        while True:
            trace = Path(folder, f"trace-{len(fatal)}.log")
            run = _run_probe(findings, list(fatal), trace, timeout)
            if (run.step == probe.LAST_STEP and run.exit_code == 0) or run.step in fatal:
                break
            fatal[run.step] = _explain_death(run, trace, timeout)
            if run.step in ("python", probe.LAST_STEP):
                break

    not_reached = Finding("skipped", "not reached")
    ordered = {step: findings.get(step, not_reached) for step in probe.STEPS}
    return privacy.safe_report(ordered | fatal)


def _run_probe(
    findings: dict[str, Finding], left_out: list[str], trace: Path, timeout: float
) -> _Run:
    child = subprocess.Popen(
        [sys.executable, "-c", _START_PROBE, " ".join(left_out), *sys.path],
        env={
            **os.environ,
            "CUDRIVE_TRACE": "0",
            "CUDRIVE_TRACE_RECORDS": str(trace),
            "PYTHONIOENCODING": "utf-8",
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    run = _Run()
    listener = threading.Thread(target=_listen, args=(child, run, findings), daemon=True)
    listener.start()
    try:
        while run.exit_code is None and time.monotonic() - run.step_began < timeout:
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.exit_code = child.wait(_POLL_SECONDS)
    finally:
        child.kill()
        # Both waits have a limit: a process stuck in the driver's kernel module cannot be killed,
        # and one that it started can keep the pipe open.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_DIE)
        listener.join(_SECONDS_TO_DIE)
    return run


def _listen(child: subprocess.Popen[str], run: _Run, findings: dict[str, Finding]) -> None:
    assert child.stdout is not None
    with child.stdout:
        for line in child.stdout:
            if not line.startswith(probe.MARKER):
                run.output += line.strip().splitlines()
                continue
            step, finding = json.loads(line.removeprefix(probe.MARKER))
            if finding is None:
                run.step, run.step_began, run.output = step, time.monotonic(), []
            else:
                findings[step] = Finding(**finding)


def _explain_death(run: _Run, trace: Path, timeout: float) -> Finding:
    unfinished = read_trace(trace).unfinished if trace.exists() else []
    call = unfinished[-1].name if unfinished else None
    ending = f"hung for {timeout:g} s" if run.exit_code is None else describe_exit(run.exit_code)
    where = f"in the driver call {call}" if call else "outside any driver call"
    # The crash note's advice is to run the doctor, which the reader is doing.
    output = [line for line in run.output if "cudrive doctor" not in line][-_OUTPUT_LINES_KEPT:]
    return Finding(
        "failed",
        "\n".join([f"the process {ending} {where}", *output]),
        remedies.for_death(run.step, call, hung=run.exit_code is None),
        {"call": call, "ending": ending, "exit_code": run.exit_code},
    )
