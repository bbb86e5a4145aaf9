"""What the trace build adds, and that an ordinary wheel has none of it."""

import importlib.metadata
import os
import re
from pathlib import Path

import pytest
from failures.programs import program, run
from support import run_command

from cudrive import _core

trace_build_only = pytest.mark.skipif(not _core.TRACE_BUILD, reason="needs the trace build")


def test_only_the_trace_build_is_labelled_and_traces_by_default():
    assert importlib.metadata.version("cudrive").endswith("+trace") == _core.TRACE_BUILD
    child = run("cuda.init()", env={"CUDRIVE_TRACE": None})
    assert ("> cuInit" in child.stderr) == _core.TRACE_BUILD
    if os.environ.get("CUDRIVE_EXPECT_TRACE_BUILD") == "1":
        assert _core.TRACE_BUILD


@trace_build_only
def test_it_has_debug_symbols():
    binary = Path(_core.__file__)
    assert b".debug_info" in binary.read_bytes() or any(binary.parent.glob("_core*.pdb"))


@trace_build_only
def test_arguments_results_durations_and_the_calling_line(tmp_path):
    source = program("import cudrive.autoinit\nmemory = cuda.mem_alloc(400)\nprint(hex(memory))")
    script = tmp_path / "größe.py"
    script.write_text(source, "utf-8")
    child = run_command(script, env={"CUDRIVE_TRACE": None})
    caller = re.escape(f"{script}:{len(source.splitlines()) - 1}")
    assert re.search(rf"> cuMemAlloc\(\w+, 400\) at {caller}\n", child.stderr)
    address = child.stdout.strip()
    assert re.search(rf"< cuMemAlloc CUDA_SUCCESS -> {address} in [\d.]+ us\n", child.stderr)


@trace_build_only
def test_a_fault_is_blamed_on_its_own_launch():
    code = """
        import cudrive.autoinit
        store, memory = load_store(), cuda.mem_alloc(4)
        for number, address in enumerate([memory, 0x1000, memory]):
            try:
                store(address, 1, block=ONE, stream=cuda.Stream())
            except cuda.LogicError as error:
                print(number, error.code, "store" in str(error))
                break
    """
    assert run(code, env={"CUDRIVE_TRACE": None}).stdout.split() == ["1", "700", "True"]


@trace_build_only
def test_a_launch_can_still_be_captured():
    code = """
        import cudrive.autoinit
        store, memory, stream = load_store(), cuda.mem_alloc(4), cuda.Stream()
        with stream.capture() as graph:
            store(memory, 8, block=ONE, stream=stream)
        graph.launch()
        print(cuda.from_device(memory, 1, np.int32)[0])
    """
    assert run(code, env={"CUDRIVE_TRACE": None}).stdout.strip() == "8"


@trace_build_only
def test_resources_alive_at_exit_are_listed():
    code = """
        import cudrive.autoinit
        kept, freed = cuda.mem_alloc(12345), cuda.mem_alloc(54321)
        freed.free()
    """
    child = run(code, env={"CUDRIVE_TRACE": None})
    alive = "\n".join(line for line in child.stderr.splitlines() if "at exit" in line)
    assert re.search(r"1 x .*, 12345 bytes", alive)
