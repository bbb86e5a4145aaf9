"""A crash while the driver starts names the call without being asked."""

import sys

import pytest
from failures.programs import SIMULATED, printed, run, with_fault

NOTE = "cudrive: the process crashed in"
AUTOINIT = "import cudrive.autoinit"
MAKE_CONTEXT = "cuda.init(); cuda.Device(0).make_context()"
ACCESS_VIOLATION = 0xC0000005 if sys.platform == "win32" else -11


def notes(child):
    return [line for line in child.stderr.splitlines() if line.startswith(NOTE)]


@pytest.mark.parametrize(
    ("fault", "code", "call"),
    [
        ("load:crash", AUTOINIT, "loadDriver"),
        ("cuInit:crash", AUTOINIT, "cuInit"),
        ("cuInit:abort", AUTOINIT, "cuInit"),
        ("cuDevicePrimaryCtxRetain:crash", AUTOINIT, "cuDevicePrimaryCtxRetain"),
        ("cuCtxCreate:crash", f"in_thread(lambda: exec({MAKE_CONTEXT!r}))", "cuCtxCreate"),
    ],
    ids=["load", "init", "abort", "primary context", "context in a thread"],
)
def test_the_note_names_the_call_and_the_doctor(fault, code, call):
    child = run(code, env=with_fault(fault))
    (note,) = notes(child)
    assert call in note
    assert "cudrive doctor" in note
    if fault.endswith("crash"):
        assert child.returncode == ACCESS_VIOLATION
    else:
        assert child.returncode not in (0, 1)


def test_an_exit_inside_the_driver_is_named_too():
    child = run(AUTOINIT, env=with_fault("cuInit:exit"))
    assert "exit() in cuInit" in child.stderr


def test_faulthandler_still_runs():
    child = run(AUTOINIT, env={**with_fault("cuInit:crash"), "PYTHONFAULTHANDLER": "1"})
    assert len(notes(child)) == 1
    assert "autoinit.py" in child.stderr
    assert child.returncode == ACCESS_VIOLATION


def test_a_later_crash_goes_to_faulthandler_alone():
    child = run(
        f"{AUTOINIT}; cuda.mem_alloc(4)",
        env={**with_fault("cuMemAlloc:crash"), "PYTHONFAULTHANDLER": "1"},
    )
    assert notes(child) == []
    assert "most recent call first" in child.stderr
    assert child.returncode == ACCESS_VIOLATION


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX signal actions")
def test_signal_handlers_are_left_as_they_were():
    output = printed(
        """
        import ctypes, faulthandler, signal
        faulthandler.enable()

        def handlers():
            for name in ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT"):
                action = (ctypes.c_void_p * 32)()
                assert ctypes.CDLL(None).sigaction(signal.Signals[name], None, action) == 0
                yield action[0]

        def start():
            cuda.init()
            cuda.Device(0).make_context().detach()

        before = list(handlers())
        threads = [threading.Thread(target=start) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print(all(before), list(handlers()) == before)
        """,
        env=SIMULATED,
    )
    assert output == "True True"
