"""Resources that end at an awkward moment: in a capture, in another thread, or in a shortage."""

import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda


def test_a_registered_array_outlives_its_registration_in_a_capture(context):
    array = cuda.aligned_zeros(4096, np.uint8)
    address, alive = array.ctypes.data, weakref.ref(array)
    view = cuda.register_host_memory(array)
    with cuda.Stream().capture():
        del array, view
        assert cuda.pointer_info(address)[0] == cuda.memory_type.HOST
        assert alive() is not None
    assert cuda.pointer_info(address)[0] == 0
    assert alive() is None


def test_the_thread_that_ends_a_detached_context_does_not_fall_into_another(context):
    private = cuda.Device(0).make_context()
    pinned = [cuda.pagelocked_empty(1, np.uint8)]
    cuda.Context.pop()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(context.push).result()
        thread.submit(private.push).result()
        private.detach()
        thread.submit(pinned.clear).result()
        with pytest.raises(cuda.LogicError, match="detached"):
            thread.submit(cuda.mem_alloc, 4).result()
        thread.submit(cuda.Context.pop).result()
        assert thread.submit(cuda.Context.get_current).result() == context
        thread.submit(cuda.Context.pop).result()


def test_a_detach_ends_a_capture_with_an_error_and_leaves_none_open(context):
    private = cuda.Device(0).make_context()
    with pytest.raises(cuda.LogicError, match="detached"), cuda.Stream().capture():
        private.detach()
    address = int(cuda.mem_alloc(4))
    assert cuda.pointer_info(address)[0] == 0


def test_a_shortage_empties_the_caches_of_other_contexts_too():
    code = """
        import cudrive.autoinit, cudrive.driver as cuda
        cuda.cached_alloc(40 << 20)
        cuda.Device(0).make_context()
        print(cuda.mem_alloc(40 << 20).size >> 20)
    """
    assert output_of(code, env={"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_MEMORY": 64}) == "40"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_in_a_capture_can_leave_it():
    code = """
        import contextlib, os, cudrive.autoinit, cudrive.driver as cuda
        from cudrive import _core
        with contextlib.suppress(cuda.LogicError), cuda.Stream().capture():
            if child := os.fork():
                os.waitpid(child, 0)
            else:
                cuda.mem_alloc(4)
        print(_core.is_capturing())
    """
    assert output_of(code, env={"CUDRIVE_DRIVER": "sim"}).split() == ["False", "False"]


def test_a_buffer_that_a_graph_copies_cannot_move(context):
    source, memory, stream = bytearray(b"abcd"), cuda.mem_alloc(4), cuda.Stream()
    with stream.capture() as graph:
        cuda.memcpy_htod_async(memory, source, stream)
    with pytest.raises(BufferError):
        source.extend(bytes(1 << 20))
    graph.launch()
    assert cuda.from_device(memory, 4, np.uint8).tobytes() == b"abcd"
    del graph
    source.clear()


@pytest.mark.parametrize(
    "allocate",
    [
        cuda.mem_alloc,
        cuda.cached_alloc,
        lambda size: cuda.DeviceMemoryPool().allocate(size),
        lambda size: cuda.pagelocked_empty(size, np.uint8).base,
        lambda size: cuda.managed_empty(size, np.uint8).base,
    ],
)
def test_allocations_take_attributes_and_cycles_through_them_are_collected(context, allocate):
    allocation = allocate(4)
    allocation.owner = [allocation]
    alive = weakref.ref(allocation)
    del allocation
    gc.collect()
    assert alive() is None
