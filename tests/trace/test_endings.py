"""How `cudrive profile`, which `nox -s trace -- script.py` runs, reports the end of a script."""

import json

import pytest
from failures.programs import program, with_fault
from support import run_command

from cudrive import _core

SCRIPT = """
    import pycuda.autoinit
    print(sys.argv[1:])
    load_store()(cuda.mem_alloc(4), 1, block=ONE)
    cuda.Stream().is_done()
    sys.exit(4)
"""


@pytest.fixture
def trace(tmp_path):
    def run(*options, env=None):
        script, output = tmp_path / "script.py", tmp_path / "out put"
        script.write_text(program(SCRIPT))
        arguments = ("--output", output, *options, "--", script, "--size", 3)
        child = run_command("-m", "cudrive", "profile", *arguments, env=env)
        events = json.loads((output / "timeline.json").read_text("utf-8"))["traceEvents"]
        return child, events

    return run


def test_a_sound_script_keeps_its_exit_code_and_gets_a_timeline(trace):
    child, events = trace()
    assert child.returncode == 4
    assert "['--size', '3']" in child.stdout
    assert "No driver call failed or was left unfinished." in child.stdout
    assert all({"name", "ph", "pid", "tid", "ts"} <= set(event) for event in events)
    (load,) = [event for event in events if event["name"] == "cuModuleLoadDataEx"]
    (launch,) = [event for event in events if event["name"] == "cuLaunchKernel"]
    assert load["ph"] == "X"
    assert load["ts"] < load["ts"] + load["dur"] <= launch["ts"]
    assert "store" in launch["args"]["note"]


def test_a_failed_call_is_reported(trace):
    child, events = trace(env=with_fault("cuStreamCreate:2"))
    assert child.returncode == 1
    failure = child.stdout.partition("Failed: ")[2]
    assert failure.startswith("cuStreamCreate")
    assert "gave CUDA_ERROR_OUT_OF_MEMORY" in failure
    assert "after the launch store" in failure
    assert ("script.py:" in failure) == _core.TRACE_BUILD
    assert {event["name"] for event in events if event.get("cat") == "failed"} == {"cuStreamCreate"}


def test_an_unfinished_call_is_reported(trace):
    child, events = trace(env=with_fault("cuLaunchKernel:crash"))
    assert child.returncode == 1
    assert "SIGSEGV" in child.stdout or "0xC0000005" in child.stdout
    assert "Unfinished: cuLaunchKernel" in child.stdout
    assert [event["name"] for event in events if event["ph"] == "B"] == ["cuLaunchKernel"]
