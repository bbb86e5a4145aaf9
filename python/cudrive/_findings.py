"""Turns what the simulator's checks find into warnings. The extension calls this at each wait."""

from __future__ import annotations

import warnings

from cudrive.warnings import SimulatorWarning, warn


def _is_ignored_by_name() -> bool:
    # From Python 3.14, catch_warnings may keep its filters in a context variable, and it does so in
    # free-threaded builds. Only this private function reads them there.
    filters = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    return any(
        action == "ignore" and category is SimulatorWarning and not message and not module
        for action, message, category, module, _ in filters
    )


def give(findings: list[str], are_errors: bool) -> None:
    """Warn of each finding. If one becomes an exception, it has the rest too, so none is lost."""
    if are_errors and not _is_ignored_by_name():
        raise SimulatorWarning("\n".join(findings))
    for position, finding in enumerate(findings):
        try:
            warn(finding, SimulatorWarning)
        except SimulatorWarning:
            raise SimulatorWarning("\n".join(findings[position:])) from None
