"""What the doctor found, as text and as JSON."""

from __future__ import annotations

import dataclasses
import json
import textwrap
from typing import Any, Literal

import cudrive

Status = Literal["ok", "warning", "failed", "skipped"]

_WIDTH = 100
_INDENT = " " * 21


@dataclasses.dataclass
class Finding:
    """The result of one step. `facts` repeats the summary in a form that programs can read."""

    status: Status
    summary: str
    remedy: str | None = None
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Report:
    findings: dict[str, Finding]
    environment: dict[str, str]

    @property
    def failed_steps(self) -> list[str]:
        return [step for step, finding in self.findings.items() if finding.status == "failed"]

    @property
    def healthy(self) -> bool:
        return self.findings["launch"].status == "ok" and not self.failed_steps

    def as_json(self) -> str:
        document = {
            "version": cudrive.__version__,
            "healthy": self.healthy,
            "steps": {step: dataclasses.asdict(found) for step, found in self.findings.items()},
            "environment": self.environment,
        }
        return json.dumps(document, indent=2)

    def as_text(self) -> str:
        lines = [f"cudrive {cudrive.__version__}", ""]
        for step, finding in self.findings.items():
            first, *rest = finding.summary.splitlines() or [""]
            status = "FAILED" if finding.status == "failed" else finding.status
            lines.append(f"{status:9}{step:12}{first}")
            lines += [_INDENT + line for line in rest]
            if finding.remedy:
                lines += textwrap.wrap(
                    f"Remedy: {finding.remedy}",
                    _WIDTH,
                    initial_indent=_INDENT,
                    subsequent_indent=_INDENT,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
        if self.environment:
            lines += ["", *(f"{name}={value}" for name, value in self.environment.items())]
        return "\n".join([*lines, "", self._verdict()])

    def _verdict(self) -> str:
        if not self.healthy:
            return f"cudrive does not work here. Failed: {', '.join(self.failed_steps)}."
        if self.findings["driver"].facts["simulator"]:
            return "cudrive works here, on the simulator. No GPU was checked."
        return "cudrive works here."
