"""A driver error gives the call, the code and the likely cause."""

import json
import textwrap

import pytest
from failures.programs import SIMULATED, printed, run, with_fault


def error_of(attempt, before="import cudrive.autoinit", **options):
    """Run `before`, then return a description of the driver error that `attempt` raises."""
    code = f"""
{textwrap.dedent(before)}
import json, pickle
try:
    {attempt}
except cuda.Error as raised:
    error = pickle.loads(pickle.dumps(raised))
    print(json.dumps([type(error).__name__, error.call, error.code, str(error)]))
"""
    kind, call, status, text = json.loads(printed(code, **options))
    return (kind, call, status), text


def test_no_context_says_how_to_get_one():
    identity, text = error_of("cuda.mem_alloc(4)", before="cuda.init()")
    assert identity == ("LogicError", "cuMemAlloc", 201)
    assert "autoinit" in text


def test_no_context_in_a_worker_says_that_contexts_are_per_thread():
    before = "import cudrive.autoinit; from concurrent.futures import ThreadPoolExecutor"
    identity, text = error_of("ThreadPoolExecutor().submit(cuda.mem_alloc, 4).result()", before)
    assert identity == ("LogicError", "cuMemAlloc", 201)
    assert "thread" in text
    assert "with " in text


def test_no_init_says_to_call_it():
    (kind, _, status), text = error_of("cuda.Device.count()", before="")
    assert (kind, status) == ("LogicError", 3)
    assert "init()" in text


def test_a_kernel_from_another_context_is_called_that():
    before = """
        import cudrive.autoinit
        store = load_store()
        other = cuda.Device(0).make_context()
        memory = cuda.mem_alloc(4)
    """
    (kind, _, _), text = error_of("store(memory, 1, block=ONE)", before)
    assert kind == "LogicError"
    assert "another context" in text


def test_out_of_memory_gives_what_was_asked_and_what_is_free():
    identity, text = error_of("cuda.mem_alloc(2**40)")
    assert identity == ("MemoryError", "cuMemAlloc", 2)
    assert str(2**40) in text
    assert "free" in text


def test_out_of_memory_collects_garbage_and_tries_again():
    output = printed(
        """
        import cudrive.autoinit
        gc.disable()
        cycle = [cuda.mem_alloc(48 << 20)]
        cycle.append(cycle)
        del cycle
        print(cuda.mem_alloc(48 << 20).size >> 20)
        """,
        env={**SIMULATED, "CUDRIVE_SIM_MEMORY": 64},
    )
    assert output == "48"


def test_ptx_that_is_too_new_gives_the_drivers_version():
    attempt = "cuda.module_from_buffer(STORE_PTX.replace(b'7.0', b'9.9'))"
    # The simulator takes PTX of any version, so it is told to refuse. A real driver ignores that.
    refusal = {"CUDRIVE_SIM_FAULT": "cuModuleLoadDataEx:222"}
    (_, call, status), text = error_of(attempt, env=refusal)
    assert (call, status) == ("cuModuleLoadDataEx", 222)
    assert "newer than the driver, which supports CUDA 1" in text


def test_a_sticky_fault_is_explained_once():
    child = run("""
        import cudrive.autoinit
        kept = [cuda.mem_alloc(4) for _ in range(5)] + [cuda.Stream(), cuda.Event(), load_store()]
        try:
            kept[-1](0x1000, 1, block=ONE)
            cuda.Context.synchronize()
        except cuda.LogicError as error:
            print(error.code, error)
        kept.clear()
        try:
            cuda.mem_alloc(4)
        except cuda.LogicError as error:
            print(error.code, error)
    """)
    assert (child.returncode, child.stderr) == (0, "")
    codes = [line.split()[0] for line in child.stdout.splitlines() if line[:1].isdigit()]
    assert codes == ["700", "700"]
    assert child.stdout.count("asynchronous") == 1


@pytest.mark.parametrize(("version", "has_log"), [(13000, True), (12000, False)])
def test_the_drivers_log_is_attached_where_it_keeps_one(version, has_log):
    child = run(
        """
        import cudrive.autoinit
        try:
            load_store()(0x1000, 1, block=ONE)
            cuda.Context.synchronize()
        except cuda.LogicError as error:
            print(error)
        """,
        env={**SIMULATED, "CUDRIVE_SIM_VERSION": version},
    )
    assert "illegal" in child.stdout
    assert ("0x1000" in child.stdout) == has_log


def test_a_status_from_a_newer_driver_is_still_an_error():
    identity, text = error_of("cuda.Stream()", env=with_fault("cuStreamCreate:987"))
    assert identity[1:] == ("cuStreamCreate", 987)
    assert "987" in text


def test_a_missing_driver_gives_the_place_tried(tmp_path):
    missing = tmp_path / "grüße" / "driver.bin"
    (kind, _, _), text = error_of("cuda.init()", before="", env={"CUDRIVE_DRIVER": missing})
    assert kind == "RuntimeError"
    assert str(missing) in text


def test_make_default_context_gives_each_devices_reason():
    environment = {**with_fault("cuCtxCreate:46@1,cuCtxCreate:2@2"), "CUDRIVE_SIM_DEVICES": 2}
    before = "from cudrive.tools import make_default_context"
    _, text = error_of("make_default_context()", before, env=environment)
    _, first, second = text.split("\n  device ")
    assert "CUDA_ERROR_DEVICE_UNAVAILABLE" in first
    assert "CUDA_ERROR_OUT_OF_MEMORY" in second
