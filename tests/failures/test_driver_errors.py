"""A driver error gives the call, the code and the likely cause."""

import json
import textwrap

import pytest
from failures.programs import SIMULATED, printed, run, with_fault

from cudrive.driver import is_simulator

_RECORD = """
    import json, pickle
    errors = {}

    def record(name, attempt, *arguments, **keywords):
        try:
            attempt(*arguments, **keywords)
        except cuda.Error as raised:
            error = pickle.loads(pickle.dumps(raised))
            errors[name] = [type(error).__name__, error.call, error.code], str(error)
"""


def errors_of(code, **options):
    """Run `code`, and return ([class, call, code], text) for each error that it records."""
    return json.loads(printed(f"{_RECORD}\n{code}\n    print(json.dumps(errors))", **options))


@pytest.fixture(scope="module")
def errors():
    code = """
    record("no init", cuda.Device.count)
    cuda.init()
    record("no context", cuda.mem_alloc, 4)
    import cudrive.autoinit
    in_thread(lambda: record("worker", cuda.mem_alloc, 4))
    record("memory", cuda.mem_alloc, 2**40)
    store = load_store()
    record("new PTX", cuda.module_from_buffer, STORE_PTX.replace(b"7.0", b"9.9"))
    cuda.Device(0).make_context()
    record("other context", store, cuda.mem_alloc(4), 1, block=ONE)
    """
    # The simulator takes PTX of any version, so it is told to refuse. A real driver ignores that.
    return errors_of(code, env={"CUDRIVE_SIM_FAULT": "cuModuleLoadDataEx:222@2"})


@pytest.mark.parametrize(
    ("name", "identity", "phrases"),
    [
        ("no init", ["LogicError", "cuDeviceGetCount", 3], ["init()"]),
        ("no context", ["LogicError", "cuMemAlloc", 201], ["autoinit"]),
        ("worker", ["LogicError", "cuMemAlloc", 201], ["pushed in thread", "with context:"]),
        ("memory", ["MemoryError", "cuMemAlloc", 2], [f"Asked for {2**40} bytes", "MiB) free"]),
        ("new PTX", ["LogicError", "cuModuleLoadDataEx", 222], ["newer", "supports CUDA 1"]),
        ("other context", ["LogicError", "cuLaunchKernel", 400], ["belongs to another context"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_call_the_code_and_the_cause(errors, name, identity, phrases):
    found, text = errors[name]
    assert found == identity
    assert text.startswith(f"{identity[1]} failed: ")
    for phrase in phrases:
        assert phrase in text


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
    assert ("CUDRIVE_DRIVER=sim" in child.stdout) != is_simulator()


def test_a_fault_that_a_large_copy_meets_is_explained_in_full():
    output = printed("""
        import cudrive.autoinit
        host, memory, store = np.empty(32 << 20, "B"), cuda.mem_alloc(32 << 20), load_store()
        cuda.memcpy_htod(memory, host)
        store(0x1000, 1, block=ONE, stream=(stream := cuda.Stream()))
        try:
            cuda.memcpy_dtoh(host, memory)
        except cuda.LogicError as error:
            print(error.call, "asynchronous" in str(error))
    """)
    assert output == "cuMemcpyDtoH True"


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


def test_a_missing_driver_gives_the_place_tried(tmp_path):
    missing = tmp_path / "grüße" / "driver.bin"
    errors = errors_of("    record('init', cuda.init)", env={"CUDRIVE_DRIVER": missing})
    (kind, _, _), text = errors["init"]
    assert kind == "RuntimeError"
    assert str(missing) in text


def test_make_default_context_gives_each_devices_reason_even_an_unknown_one():
    code = """
    from cudrive.tools import make_default_context
    record("default", make_default_context)
    """
    faults = with_fault("cuCtxCreate:46@1,cuCtxCreate:987@2")
    environment = {**faults, "CUDRIVE_SIM_DEVICES": 2, "CUDA_VISIBLE_DEVICES": None}
    _, text = errors_of(code, env=environment)["default"]
    _, first, second = text.split("\n  device ")
    assert "CUDA_ERROR_DEVICE_UNAVAILABLE" in first
    assert "987" in second


@pytest.mark.parametrize(
    ("status", "phrases"),
    [
        (702, ["watchdog", "TdrDelay", "xorg.conf"]),
        (214, ["ECC", "hardware"]),
        (226, ["hardware", "NVLink"]),
        (721, ["tensor memory"]),
        (810, ["MPS server"]),
        (911, ["outside CUDA"]),
    ],
)
def test_an_error_that_ends_the_context_has_its_own_cause(status, phrases):
    code = """
    import cudrive.autoinit
    kept = [cuda.mem_alloc(4) for _ in range(3)]
    record("wait", cuda.Context.synchronize)
    kept.clear()
    """
    # The child must be silent, so the clean-ups that meet the same error do not warn of it.
    faults = with_fault(f"cuCtxSynchronize:{status},cuMemFree:{status}")
    (_, _, code), text = errors_of(code, env=faults)["wait"]
    assert code == status
    assert "A kernel faulted" not in text
    for phrase in [*phrases, "restart the process"]:
        assert phrase in text


def test_detach_after_a_fault_gives_one_report():
    child = run(
        """
        cuda.init()
        context = cuda.Device(0).make_context()
        kept = [cuda.mem_alloc(4) for _ in range(5)] + [cuda.Stream(), load_store()]
        kept[-1](0x1000, 1, block=ONE)
        context.detach()
        """,
        env=SIMULATED,
    )
    assert child.returncode == 0
    assert child.stderr.count("in kernel 'store'") == 1


@pytest.mark.parametrize("module", ["autoinit", "autoprimaryctx"])
def test_with_no_driver_the_import_fails_as_programs_expect(tmp_path, module):
    code = f"""
        try:
            import pycuda.{module}
        except ImportError as error:
            print(isinstance(error, cuda.RuntimeError), "could not be loaded" in str(error))
    """
    install = "import cudrive; cudrive.install_as_pycuda()\n" + textwrap.dedent(code)
    assert printed(install, env={"CUDRIVE_DRIVER": tmp_path / "absent"}) == "True True"


def test_with_a_driver_and_no_device_the_import_gives_the_drivers_error():
    code = """
    record("import", __import__, "cudrive.autoinit")
    """
    identity, _ = errors_of(code, env={**SIMULATED, "CUDA_VISIBLE_DEVICES": "-1"})["import"]
    assert identity == ["RuntimeError", "cuInit", 100]
