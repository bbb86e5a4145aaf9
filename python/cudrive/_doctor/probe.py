"""The doctor's child process: runs each check, announcing it first in case it never returns."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable

from cudrive._doctor import checks, remedies
from cudrive._doctor.report import Finding

MARKER = "cudrive-doctor "

# Each step's check, and the steps that must have passed before it.
STEPS: dict[str, tuple[Callable[[checks.Patient], Finding], tuple[str, ...]]] = {
    "python": (checks.python, ()),
    "numpy": (checks.numpy, ()),
    "extension": (checks.extension, ("numpy",)),
    "pycuda": (checks.pycuda, ()),
    "driver": (checks.driver, ("extension",)),
    "devices": (checks.devices, ("driver",)),
    "context": (checks.context, ("devices",)),
    "compiler": (checks.compiler, ("extension",)),
    "cache": (checks.cache, ("extension",)),
    "compile": (checks.compile_kernel, ("context", "compiler")),
    "launch": (checks.launch, ("context",)),
}
LAST_STEP = "exit"


def _send(step: str, finding: Finding | None = None) -> None:
    message = json.dumps([step, finding and dataclasses.asdict(finding)], default=str)
    # The driver may have left a line of its own unfinished.
    print(f"\n{MARKER}{message}", flush=True)


def _describe_failure(step: str, error: Exception) -> Finding:
    call, code = getattr(error, "call", None), getattr(error, "code", None)
    return Finding(
        "failed",
        f"{type(error).__name__}: {error}",
        remedies.for_error(step, code),
        {"call": call, "code": code},
    )


def main(left_out: list[str]) -> None:
    """Run every step but those in `left_out`, which killed an earlier child."""
    patient = checks.Patient()
    passed: set[str] = set()
    for step, (check, needs) in STEPS.items():
        if step in left_out:
            continue
        _send(step)
        if missing := [need for need in needs if need not in passed]:
            finding = Finding("skipped", f"needs the step '{missing[0]}'")
        else:
            try:
                finding = check(patient)
            except Exception as error:  # noqa: BLE001
                finding = _describe_failure(step, error)
        if finding.status == "ok":
            passed.add(step)
        _send(step, finding)
    _send(LAST_STEP)
