"""The pytest plugin. Every project in the environment loads it, whatever its version of pytest.

So it imports the extension only after a test has, and uses no recent feature of pytest.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cudrive.driver import Context


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cudrive")
    group.addoption("--cudrive-sim", action="store_true", help="run kernels on the CPU simulator")
    group.addoption(
        "--cudrive-sim-gpu", metavar="CARD", help="run them on this simulated card, such as sm_90"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This early, because a conftest.py may import autoinit.
    options = early_config.known_args_namespace
    variables = pytest.MonkeyPatch()
    early_config.add_cleanup(variables.undo)
    if options.cudrive_sim or options.cudrive_sim_gpu:
        variables.setenv("CUDRIVE_DRIVER", "sim")
    if options.cudrive_sim_gpu:
        variables.setenv("CUDRIVE_SIM_GPU", options.cudrive_sim_gpu)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cuda: the test uses CUDA, as under mark_cuda_test")
    config.addinivalue_line("markers", "gpu_only(reason): skip the test on cudrive's simulator")
    # Later filters win. A finding fails its test unless a filter that names cudrive says otherwise.
    own = [line for line in config.getini("filterwarnings") if "cudrive." in line]
    for line in ("error::cudrive.warnings.SimulatorWarning", *own):
        config.addinivalue_line("filterwarnings", line)
    config.pluginmanager.register(_Watcher(), "cudrive-watcher")


def pytest_report_header() -> str | None:
    return "cudrive: kernels run on the simulator" if _on_simulator() else None


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if (mark := item.get_closest_marker("gpu_only")) and _on_simulator():
            reasons = ["needs a real GPU", *map(str, (*mark.args, *mark.kwargs.values()))]
            item.add_marker(pytest.mark.skip(reason=": ".join(reasons)))


@pytest.fixture
def cuda_context() -> Iterator[Context]:
    """A new context on the default device, which is current for one test and then destroyed."""
    from cudrive import driver, tools

    for _ in tools.init_cuda_context_fixture():
        context = driver.Context.get_current()
        assert context
        yield context


def _extension() -> Any:
    return sys.modules.get("cudrive._core")


def _on_simulator() -> bool:
    return _extension().is_simulator() if _extension() else os.getenv("CUDRIVE_DRIVER") == "sim"


def _faults_raised() -> int:
    return _extension().faults_raised() if _extension() else 0


class _Watcher:
    """Makes each fault and finding fail the test that caused it, and no other."""

    def __init__(self) -> None:
        self._faults_at_start = 0
        # No call works on a GPU after a fault, whichever context it is made in.
        self._gpu_is_lost = False
        self._failed_by_the_fault: str | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._faults_at_start = _faults_raised()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self) -> None:
        """Runs after the test's function, if that raised nothing."""
        __tracebackhide__ = True
        if _extension() and not self._gpu_is_lost:
            from cudrive import _end_of_test

            _end_of_test.check(self._faults_at_start)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        if call.excinfo and _extension() and not self._gpu_is_lost:
            from cudrive import _end_of_test

            _end_of_test.explain(call.excinfo.value)
        report = (yield).get_result()
        if _faults_raised() == self._faults_at_start or _on_simulator():
            return

        if not self._gpu_is_lost:
            self._gpu_is_lost = True
            # If that test passes, the later ones must fail, or the run would look complete.
            self._failed_by_the_fault = item.nodeid if report.failed else None
        elif self._failed_by_the_fault not in (None, item.nodeid) and report.failed:
            reason = f"this process cannot use the GPU since {self._failed_by_the_fault} faulted"
            report.outcome = "skipped"
            report.longrepr = (item.location[0], (item.location[1] or 0) + 1, reason)
