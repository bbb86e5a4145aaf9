"""Devices and their attributes; limits, cache settings and the profiler."""

import pickle
import re

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule


@pytest.fixture
def device(primary_context):
    return cuda.Device(0)


@pytest.fixture
def private_context(device):
    context = device.make_context()
    yield context
    context.detach()


def test_identity(device):
    assert device.name().isprintable()
    assert device.name().strip()
    assert re.fullmatch(r"(?i)[0-9a-f]{4,8}(:[0-9a-f]{2}){2}\.\d", device.pci_bus_id())
    assert device.compute_capability() >= (5, 0)
    assert device.compute_capability() == (
        device.compute_capability_major,
        device.compute_capability_minor,
    )


def test_devices_compare_and_hash_by_ordinal(device, context):
    assert device == cuda.Device(0) == cuda.Context.get_device()
    assert device == cuda.Device(device.pci_bus_id()) == cuda.Device(np.int64(0))
    assert {device: "found"}[cuda.Device(0)] == "found"
    assert device != "cuda:0"


@pytest.mark.parametrize("ordinal", [-1, 1000])
def test_a_device_that_does_not_exist(device, ordinal):
    with pytest.raises(cuda.LogicError, match="invalid device ordinal"):
        cuda.Device(ordinal)


def test_a_device_needs_a_number_or_an_address(device):
    with pytest.raises(TypeError):
        cuda.Device(0.5)
    with pytest.raises(cuda.LogicError):
        cuda.Device("nonsense")


def test_every_attribute_can_be_read_in_three_ways(device):
    attributes = device.get_attributes()
    assert len(attributes) > 100
    for key, value in attributes.items():
        assert getattr(cuda.device_attribute, str(key)) == key
        assert device.get_attribute(key) == value
        if key != cuda.device_attribute.PCI_BUS_ID:  # That name is a method's.
            assert getattr(device, str(key).lower()) == value


def test_attributes_have_the_values_of_every_current_card(device):
    by_name = {str(key): value for key, value in device.get_attributes().items()}
    assert by_name["WARP_SIZE"] == 32
    assert by_name["MAX_THREADS_PER_BLOCK"] == 1024
    assert by_name["MAX_SHARED_MEMORY_PER_BLOCK"] == 48 << 10
    assert by_name["MAX_GRID_DIM_X"] == 2**31 - 1
    assert by_name["TOTAL_CONSTANT_MEMORY"] == 64 << 10
    assert by_name["UNIFIED_ADDRESSING"] == 1
    assert str(by_name["COMPUTE_MODE"]) in {"DEFAULT", "EXCLUSIVE_PROCESS"}
    for name, value in by_name.items():
        if name.startswith("MAXIMUM_") or name.endswith(("_ALIGNMENT", "_MULTIPROCESSOR")):
            assert value > 0, name


def test_an_unknown_attribute(device):
    assert not hasattr(device, "warp_speed")
    with pytest.raises((cuda.LogicError, ValueError)):
        device.get_attribute(9999)


def test_a_subclass_can_replace_methods_with_attributes(device):
    class Described(cuda.Device):
        def __init__(self, ordinal):
            super().__init__(ordinal)
            self.name = self.name()

    described = Described(0)
    assert (described.name, described.warp_size, described) == (device.name(), 32, device)


def test_enums_print_as_bare_names_and_combine_as_integers():
    assert str(cuda.ctx_flags.MAP_HOST) == f"{cuda.ctx_flags.MAP_HOST}" == "MAP_HOST"
    assert cuda.ctx_flags.MAP_HOST | cuda.ctx_flags.SCHED_YIELD == 10
    assert cuda.function_attribute.values[4] is cuda.function_attribute.names["NUM_REGS"]


def test_an_enum_alias_keeps_its_own_name():
    alias = cuda.device_attribute.SHARED_MEMORY_PER_BLOCK
    assert pickle.loads(pickle.dumps(alias)) == alias
    assert str(alias) == "SHARED_MEMORY_PER_BLOCK"
    assert str(cuda.device_attribute(alias)) == "MAX_SHARED_MEMORY_PER_BLOCK"


def test_an_enum_takes_a_value_that_has_no_name(context):
    flags = cuda.event_flags(cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING)
    assert (flags, str(flags), repr(flags)) == (3, "3", "event_flags(3)")
    assert cuda.Event(flags).record().synchronize().query()


def test_total_memory_agrees_with_the_context(device, context):
    free, total = cuda.mem_get_info()
    assert 0 < free <= total == device.total_memory()


def test_the_heap_limit_bounds_malloc_in_kernels(private_context):
    cuda.Context.set_limit(cuda.limit.MALLOC_HEAP_SIZE, 32 << 20)
    assert cuda.Context.get_limit(cuda.limit.MALLOC_HEAP_SIZE) == 32 << 20
    attempt = SourceModule("""
        __global__ void attempt(void **block, size_t size) { free(*block = malloc(size)); }
    """).get_function("attempt")
    block = np.zeros(1, np.uint64)
    for size, fits in [(16 << 20, True), (64 << 20, False)]:
        attempt(cuda.Out(block), size, block=(1, 1, 1))
        assert bool(block[0]) == fits


def test_limits_and_cache_settings_belong_to_a_context(primary_context, private_context):
    cuda.Context.set_limit(cuda.limit.STACK_SIZE, 2064)
    cuda.Context.set_cache_config(cuda.func_cache.PREFER_L1)
    assert cuda.Context.get_limit(cuda.limit.STACK_SIZE) == 2064
    assert cuda.Context.get_cache_config() is cuda.func_cache.PREFER_L1
    with primary_context:
        assert cuda.Context.get_limit(cuda.limit.STACK_SIZE) != 2064
        assert cuda.Context.get_cache_config() is cuda.func_cache.PREFER_NONE

    cuda.Context.set_shared_config(cuda.shared_config.FOUR_BYTE_BANK_SIZE)
    assert cuda.Context.get_shared_config() is cuda.shared_config.FOUR_BYTE_BANK_SIZE
    with pytest.raises(cuda.Error, match="cuCtxSetLimit"):
        cuda.Context.set_limit(cuda.limit.STACK_SIZE, 1 << 30)


def test_profiler_control_reaches_the_driver(tmp_path):
    script = "import cudrive.autoinit, cudrive.driver as d; d.start_profiler(); d.stop_profiler()"
    output_of(script, env={"CUDRIVE_TRACE": tmp_path / "trace"})
    results = re.findall(r"< (cuProfiler\w+ \w+)", (tmp_path / "trace").read_text("utf-8"))
    assert results == ["cuProfilerStart CUDA_SUCCESS", "cuProfilerStop CUDA_SUCCESS"]


def test_two_devices_share_memory_as_peers():
    script = """
        import numpy as np, cudrive.driver as cuda
        from cudrive.compiler import SourceModule

        cuda.init()
        first, second = cuda.Device(0), cuda.Device(1)
        assert first != second and first.can_access_peer(second)
        remote_context = second.make_context()
        remote = cuda.to_device(np.arange(4, dtype=np.int32))
        assert cuda.pointer_info(remote)[1] == 1

        first.make_context()
        assert cuda.mem_get_info()[0] == first.total_memory()
        twice = SourceModule("__global__ void f(int *x) { x[threadIdx.x] *= 2; }").get_function("f")
        cuda.Context.enable_peer_access(remote_context)
        twice(int(remote), block=(4, 1, 1))
        local = cuda.mem_alloc(16)
        cuda.memcpy_peer(local, remote, 16, src_context=remote_context)
        print(cuda.from_device(local, 4, np.int32))

        cuda.Context.disable_peer_access(remote_context)
        twice(int(remote), block=(4, 1, 1))
        try:
            cuda.Context.synchronize()
        except cuda.LogicError as error:
            print(error.code)
    """
    env = {"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_DEVICES": 2, "CUDA_VISIBLE_DEVICES": None}
    assert output_of(script, env=env).splitlines() == ["[0 2 4 6]", "700"]
