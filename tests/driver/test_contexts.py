"""Contexts: the stack, identity, and what detach() does to what is still alive."""

import gc
import pickle
import threading

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

current = cuda.Context.get_current


@pytest.fixture
def device(primary_context):
    return cuda.Device(0)


def in_thread(work):
    results = []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    thread.join()
    return results[0]


def test_importing_touches_no_driver():
    code = "import cudrive.driver as cuda, cudrive.compiler; print(cuda.get_version())"
    assert output_of(code, env={"CUDRIVE_DRIVER": "no/such/driver"}).startswith("(1")


def test_autoinit_is_the_primary_context():
    code = """
        import cudrive.driver as cuda
        print(cuda.Context.get_current())
        from cudrive import autoinit, autoprimaryctx
        assert autoinit.context is autoprimaryctx.context is cuda.Context.get_current()
        assert autoinit.context == autoinit.device.retain_primary_context()
    """
    assert output_of(code) == "None"


def test_make_context_pushes_and_retain_does_not(device, primary_context):
    assert current() is None
    private = device.make_context()
    assert current() is private
    with primary_context:
        assert current() is primary_context
    assert current() is private
    private.detach()
    assert current() is None


def test_contexts_are_keys(device, context):
    private = device.make_context()
    table = {context: "primary", private: "private"}
    assert table[current()] == "private"
    private.detach()
    assert table[current()] == "primary"
    assert private != context
    with pytest.raises(TypeError, match="belongs to its process"):
        pickle.dumps(context)


def test_a_pushed_context_needs_no_other_reference(device):
    device.make_context()
    gc.collect()
    assert cuda.from_device(cuda.to_device(b"ab"), 2, "B").tobytes() == b"ab"
    current().detach()


def test_popping_until_none_ends(device, primary_context):
    primary_context.push()
    buried = device.make_context()
    primary_context.push()
    buried.detach()
    popped = []
    while current() is not None:
        popped.append(current())
        cuda.Context.pop()
    assert popped == [primary_context, primary_context]
    with pytest.raises(cuda.LogicError, match="none to pop"):
        cuda.Context.pop()


def test_each_reference_needs_its_own_detach(device, context):
    memory = cuda.to_device(b"kept")
    device.retain_primary_context().detach()
    cuda.Context.attach().detach()
    assert cuda.from_device(memory, 4, "B").tobytes() == b"kept"


def test_resources_keep_their_context_alive_and_go_in_any_thread(device):
    device.make_context()
    held = [cuda.pagelocked_zeros(4, "i"), cuda.mem_alloc(4), cuda.Stream(), cuda.Event()]
    cuda.Context.pop()
    gc.collect()
    assert held[2].is_done()
    assert in_thread(lambda: (held.clear(), current())) == (None, None)


def test_after_detach_every_use_raises_and_host_arrays_stay(device, context):
    private = device.make_context()
    memory, stream, event = cuda.mem_alloc(4), cuda.Stream(), cuda.Event()
    pinned, managed = cuda.pagelocked_zeros(1000, "i"), cuda.managed_zeros(1000, "i")
    module = SourceModule("__global__ void idle() {}")
    idle = module.get_function("idle")
    private.detach()

    assert current() is context
    uses = [
        private.push,
        private.detach,
        stream.synchronize,
        event.record,
        pinned.base.get_device_pointer,
        lambda: int(memory),
        lambda: cuda.memcpy_htod(memory, b"abcd"),
        lambda: module.get_function("idle"),
        lambda: idle(block=(1, 1, 1)),
    ]
    for use in uses:
        with pytest.raises(cuda.LogicError, match="was detached"):
            use()
    pinned += 1
    managed += 2
    assert (pinned.sum(), managed.sum()) == (1000, 2000)


def test_detach_returns_device_memory_while_a_pinned_array_lives(device, context):
    private = device.make_context()
    allocation, pinned = cuda.mem_alloc(16 << 20), cuda.pagelocked_empty(1, "B")
    addresses = int(allocation), pinned.ctypes.data

    # Not mem_get_info, which other processes on the GPU also move.
    def kinds():
        return [cuda.pointer_info(address)[0] for address in addresses]

    assert kinds() == [cuda.memory_type.DEVICE, cuda.memory_type.HOST]
    private.detach()
    assert kinds() == [0, cuda.memory_type.HOST]


def test_a_new_primary_context_is_not_harmed_by_the_old_ones_resources():
    code = """
        import cudrive.driver as cuda
        cuda.init()
        with cuda.Device(0).retain_primary_context() as first:
            stale = cuda.mem_alloc(4)
        first.detach()
        with cuda.Device(0).retain_primary_context() as second:
            fresh = cuda.to_device(b"good")
            del stale
            print(second != first, cuda.from_device(fresh, 4, "B").tobytes())
    """
    assert output_of(code) == "True b'good'"


def test_a_with_block_may_detach_its_context(device, context):
    private = device.make_context()
    private.pop()
    with private:
        private.detach()
    assert current() is context


def test_an_unbalanced_with_block_is_reported(primary_context):
    with pytest.raises(cuda.LogicError, match="no longer current"), primary_context:
        cuda.Context.pop()


def test_limits_and_cache_settings(device):
    private = device.make_context()
    try:
        private.set_limit(cuda.limit.STACK_SIZE, np.int64(2048))
        private.set_cache_config(cuda.func_cache.PREFER_SHARED)
        assert private.get_limit(cuda.limit.STACK_SIZE) == 2048
        assert private.get_cache_config() is cuda.func_cache.PREFER_SHARED
        assert private.get_device() == device
    finally:
        private.detach()
