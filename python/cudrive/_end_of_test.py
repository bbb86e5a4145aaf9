"""The wait at the end of a test, which keeps its faults and findings from the tests after it."""

from __future__ import annotations

from cudrive import _core
from cudrive.warnings import SimulatorWarning


def _wait() -> list[Exception]:
    """Wait for the current context, and return its fault, if any, and the findings made errors."""
    problems: list[Exception] = []
    while _core.driver_is_loaded():
        faults = _core.faults_raised()
        try:
            _core.synchronize()
        except SimulatorWarning as finding:
            problems.append(finding)
            continue
        except _core.Error as error:
            # Any other error means that the test left no context to wait for.
            if _core.faults_raised() > faults:
                problems.insert(0, error)
                if _clear_fault():
                    continue
        break
    return problems


def check(faults_at_start: int) -> None:
    """Wait, and raise what went wrong. A fault that the test has caught itself was expected."""
    __tracebackhide__ = True
    expected = _core.faults_raised() > faults_at_start
    problems = [each for each in _wait() if not (expected and isinstance(each, _core.Error))]
    if problems:
        first, *others = problems
        _add_notes(first, ["The wait at the end of the test found this.", *map(str, others)])
        raise first.with_traceback(None)


def explain(failure: BaseException) -> None:
    """Wait after a test that stopped early, and note on its exception what its kernels did."""
    code = getattr(failure, "code", None)
    news = [each for each in _wait() if not (isinstance(each, _core.Error) and each.code == code)]
    _add_notes(failure, [f"The wait at the end of the test also found: {each}" for each in news])


def _add_notes(error: BaseException, notes: list[str]) -> None:
    # Python 3.10 has no add_note.
    vars(error).setdefault("__notes__", []).extend(notes)


def _clear_fault() -> bool:
    if not _core.is_simulator():
        return False
    import ctypes

    return bool(ctypes.CDLL(_core.driver_path()).cudriveSimulatorClearFault() == 0)
