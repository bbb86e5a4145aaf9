"""`cudrive profile`."""

import importlib.util
import json
import re
import sys
import textwrap
from pathlib import Path

import pytest
from failures.programs import program, run
from support import run_command, run_program

WORKLOAD = """
    import cudrive.autoinit
    from cudrive.compiler import SourceModule

    reverse = SourceModule('''__global__ void reverse(int* x) {
        __shared__ int tile[96];
        tile[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        x[threadIdx.x] = tile[95 - threadIdx.x];
    }''').get_function("reverse")
    first, second = cuda.Stream(), cuda.Stream()
    a, b = cuda.to_device(np.arange(96, dtype=np.int32)), cuda.mem_alloc(384)
    cuda.memset_d32(b, 7, 96)
    for _ in range(3):
        reverse(a, block=(96, 1, 1), stream=first, shared=128)
    with second.capture() as graph:
        reverse(b, block=(96, 1, 1), stream=second, shared=128)
    graph.launch(second)
    assert cuda.from_device(a, 96, np.int32)[0] == 95

    blocks = reverse.max_active_blocks_per_multiprocessor(96, 128)
    most = cudrive.autoinit.device.max_threads_per_multiprocessor
    print(reverse.num_regs, f"{blocks * 96 / most:.0%}", hex(first.handle), hex(second.handle))
"""


def profile(folder, code, *options, **more):
    script = folder / "größe.py"
    script.write_text(program(code), "utf-8")
    child = run_command("-m", "cudrive", "profile", *options, script, cwd=folder, **more)
    timeline = folder / "cudrive-profile" / "timeline.json"
    return child, json.loads(timeline.read_text("utf-8"))["traceEvents"]


def row(child, name):
    """The cells that follow `name` in the report."""
    (cells,) = re.findall(rf"^{re.escape(name)}  +(.*)", child.stdout, re.MULTILINE)
    return cells.split()


def slices(events, *categories):
    return [event for event in events if event.get("cat") in categories]


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    child, events = profile(tmp_path_factory.mktemp("profile"), WORKLOAD)
    assert child.returncode == 0, child.stdout + child.stderr
    return child, events


def test_each_kernel_and_copy_has_a_row(workload):
    child, _ = workload
    registers, occupancy, *_ = child.stdout.split()
    count, _, _, *resources = row(child, "reverse")
    assert (count, resources) == ("3", [registers, str(384 + 128), occupancy])
    for name in ("copy to device", "copy to host", "fill"):
        assert row(child, name)[::3] == ["1", "384"]
    assert row(child, "graph")[0] == "1"
    assert "No driver call failed" in child.stdout
    assert "Left out" not in child.stdout


def test_times_are_disowned_on_the_simulator_alone(workload):
    from cudrive.driver import is_simulator

    assert ("the times mean nothing" in workload[0].stdout) == is_simulator()


def test_each_stream_has_a_row_on_the_timeline(workload):
    child, events = workload
    first, second = child.stdout.split()[2:4]
    titles = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    found = [
        (event["name"], titles[event["tid"]].split(": ")[0].lower())
        for event in slices(events, "kernel", "copy")
    ]
    assert sorted(found) == [
        ("copy to device", "default stream"),
        ("copy to host", "default stream"),
        ("fill", "default stream"),
        ("graph", f"stream {second}"),
        *[("reverse", f"stream {first}")] * 3,
    ]


def test_work_follows_its_call_and_the_work_before_it(workload):
    _, events = workload
    calls = [event for event in events if event["name"] == "cuLaunchKernel"]
    kernels = slices(events, "kernel")
    (download,) = [event for event in events if event["name"] == "copy to host"]
    for call, kernel, after in zip(calls, kernels, [*kernels[1:], download], strict=False):
        assert call["ts"] - 0.01 <= kernel["ts"] < kernel["ts"] + kernel["dur"] <= after["ts"] + 1


def test_work_is_counted_when_its_context_ends_without_a_wait(tmp_path):
    code = """
        cuda.init()
        for make in (cuda.Device(0).make_context, cuda.Device(0).retain_primary_context):
            context = make()
            with context:
                store, memory = load_store(), cuda.mem_alloc(4)
                store(memory, 1, block=ONE)
            context.detach()
    """
    child, _ = profile(tmp_path, code)
    assert (child.returncode, row(child, "store")[0]) == (0, "2")


def test_timing_spoils_no_capture_of_another_thread(tmp_path):
    code = """
        import cudrive.autoinit
        store, a, b = load_store(), cuda.mem_alloc(4), cuda.mem_alloc(4)
        captured, other = cuda.Stream(1), cuda.Stream(1)

        def launch_beside():
            with cudrive.autoinit.context:
                store(b, 2, block=ONE, stream=other)

        with captured.capture() as graph:
            store(a, 1, block=ONE, stream=captured)
            in_thread(launch_beside)
        graph.launch()
        print(cuda.from_device(a, 1, np.int32))
    """
    child, _ = profile(tmp_path, code)
    assert (child.returncode, child.stdout.split()[0]) == (0, "[1]"), child.stderr


@pytest.mark.skipif(not importlib.util.find_spec("nvtx"), reason="needs the nvtx package")
def test_nvtx_ranges_enclose_the_calls_made_in_them(tmp_path):
    code = """
        import nvtx
        whole = nvtx.start_range("whole run")
        import cudrive.autoinit
        store, memory = load_store(), cuda.mem_alloc(4)
        for _ in range(2):
            with nvtx.annotate("größe", domain="mine"), nvtx.annotate("two\\nlines"):
                store(memory, 1, block=ONE)
        nvtx.mark("done")
        nvtx.end_range(whole)
        nvtx.push_range("never popped")
    """
    child, events = profile(tmp_path, code)
    assert (row(child, "größe")[0], row(child, "whole run")[0]) == ("2", "1")
    phases = {(event["name"], event["ph"]) for event in slices(events, "nvtx")}
    assert {("two\nlines", "X"), ("done", "i"), ("never popped", "B")} < phases
    ranges = [event for event in events if event["name"] == "größe"]
    calls = [event for event in events if event["name"] == "cuLaunchKernel"]
    for span, call in zip(ranges, calls, strict=True):
        assert span["ts"] - 2 <= call["ts"] <= span["ts"] + span["dur"] + 2


def test_a_program_that_hangs_is_stopped(tmp_path):
    child, _ = profile(tmp_path, "import time; time.sleep(100)", "--timeout", 1)
    assert child.returncode == 1
    assert "The program was stopped" in child.stdout
    assert "ran no kernel" in child.stdout


def test_a_timeout_stops_every_process_that_the_program_started(tmp_path):
    # The first child ends at once, and leaves an orphan that has left the process group.
    code = """
        import subprocess, sys, time
        if len(sys.argv) < 3:
            # On Windows, a virtual environment's launcher would stop its own children.
            command = [sys._base_executable, *sys.argv, "child"]
            subprocess.Popen(command, stdout=sys.stdout, start_new_session=True)
        if len(sys.argv) != 2:
            print("started", flush=True)
            time.sleep(600)
    """
    (tmp_path / "family.py").write_text(textwrap.dedent(code))
    # On a busy machine, a short timeout may come before the orphan has started.
    for seconds in (2, 10, 50):
        # This returns only once every process that holds its stdout has ended.
        arguments = ("profile", "--timeout", seconds, "family.py")
        child = run_command("-m", "cudrive", *arguments, cwd=tmp_path)
        if child.stdout.count("started") == 2:
            break
    assert (child.returncode, child.stdout.count("started")) == (1, 2), child.stderr


def test_an_unwritable_timeline_is_refused_before_the_run(tmp_path):
    (tmp_path / "out" / "timeline.json").mkdir(parents=True)
    (tmp_path / "out" / "trace.log").write_text("earlier")
    (tmp_path / "here.py").write_text("print('ran')")
    child = run_command("-m", "cudrive", "profile", "--output", "out", "here.py", cwd=tmp_path)
    assert (child.returncode, child.stdout) == (2, "")
    assert f"cannot write to {Path('out', 'timeline.json')}: " in child.stderr
    assert (tmp_path / "out" / "trace.log").read_text() == "earlier"


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/full")
def test_a_report_that_cannot_be_printed_is_an_error_of_one_line(tmp_path):
    (tmp_path / "here.py").write_text("pass")
    command = ("sh", "-c", '"$0" -m cudrive profile here.py >/dev/full', sys.executable)
    child = run_program(*command, cwd=tmp_path)
    assert child.returncode == 1
    assert child.stderr == "cudrive profile: [Errno 28] No space left on device\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the program"),
        (["absent.py"], "absent.py is not a file"),
        (["--timeout", "0", "here.py"], "above zero"),
        (["--output", "here.py", "here.py"], "cannot write to here.py"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, message):
    (tmp_path / "here.py").write_text("pass")
    child = run_command("-m", "cudrive", "profile", *arguments, cwd=tmp_path)
    assert (child.returncode, message in child.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["here.py"]


def test_a_meaningless_switch_lists_the_valid_values():
    child = run("cuda.init()", env={"CUDRIVE_TRACE": "1", "CUDRIVE_TRACE_DEVICE": "yes"})
    assert 'CUDRIVE_TRACE_DEVICE is "yes". Valid values are 0 (off) and 1 (on)' in child.stderr
