"""`with stream:`, priorities, host callbacks and prefetching."""

import asyncio
import gc
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")

# Work that is not ordered after this kernel sees the old values.
SOURCE = """
__global__ void slowly_add(float *data, float amount, int naps) {
    for (int nap = 0; nap < naps; ++nap) __nanosleep(1000000);
    data[threadIdx.x] += amount;
}
"""
BOTH_KINDS = pytest.mark.parametrize("flags", [0, cuda.stream_flags.NON_BLOCKING])


@pytest.fixture(scope="module")
def add(primary_context):
    with primary_context:
        kernel = SourceModule(SOURCE).get_function("slowly_add")
    return lambda data, amount, **options: kernel(data, amount, 10, block=4, **options)


def test_blocks_nest_and_belong_to_their_thread():
    outer, inner = cuda.Stream(), cuda.Stream()
    elsewhere = []
    with outer as entered:
        assert entered is outer is cuda.current_stream()
        with inner:
            assert cuda.current_stream() is inner
        with pytest.raises(KeyError), inner:
            raise KeyError
        assert cuda.current_stream() is outer
        thread = threading.Thread(target=lambda: elsewhere.append(cuda.current_stream()))
        thread.start()
        thread.join()
    assert elsewhere == [None]
    assert cuda.current_stream() is None


def test_each_asyncio_task_has_its_own_stream_and_starts_with_its_makers():
    async def current():
        await asyncio.sleep(0)
        return cuda.current_stream()

    async def inside(stream):
        with stream:
            return await current()

    async def main():
        with streams[2]:
            heir = asyncio.create_task(current())
            in_a_thread = await asyncio.to_thread(cuda.current_stream)
        together = asyncio.gather(inside(streams[0]), inside(streams[1]), heir, current())
        return [*await together, in_a_thread]

    streams = [cuda.Stream() for _ in range(3)]
    assert asyncio.run(main()) == [*streams, None, None]


def test_blocks_may_end_in_any_order_but_only_once():
    first, second = cuda.Stream().__enter__(), cuda.Stream().__enter__()
    first.__exit__(None, None, None)
    assert cuda.current_stream() is second
    second.__exit__(None, None, None)
    with pytest.raises(cuda.LogicError, match="thread that began it"):
        second.__exit__(None, None, None)


def test_a_stream_of_another_context_cannot_be_entered():
    stream = cuda.Stream()
    other = cuda.Device(0).make_context()
    try:
        with pytest.raises(cuda.LogicError, match="belongs to another context"), stream:
            pass
    finally:
        other.detach()
    assert cuda.current_stream() is None


@BOTH_KINDS
def test_operators_and_launches_are_captured(add, flags):
    a, b = gpuarray.to_gpu(np.float32([1, 2, 3, 4])), gpuarray.to_gpu(np.ones(4, "f"))
    stream = cuda.Stream(flags)
    with stream, stream.capture() as graph:
        result = (a + b) * 2 + gpuarray.zeros(4, "f")
        add(result, 100)
    for start in (10, 20):
        a.fill(start)
        with stream:
            graph.launch()
        assert result.get().tolist() == [2 * start + 102] * 4


def test_an_inner_block_joins_the_outer_capture(add):
    data = gpuarray.zeros(4, "f")
    outer, inner = cuda.Stream(), cuda.Stream()
    with outer.capture() as graph, outer, inner:
        add(data, 1)
    assert not data.get().any()
    graph.launch()
    assert data.get().tolist() == [1] * 4


@BOTH_KINDS
def test_work_keeps_its_order_across_the_edges_of_blocks(add, flags):
    data = gpuarray.zeros(4, "f")
    outer, inner = cuda.Stream(flags), cuda.Stream(flags)
    add(data, 1)
    with outer:
        data *= 2
        add(data, 1)
        with inner:
            data *= 2
            add(data, 1)
        data *= 2
        add(data, 1)
    assert data.get().tolist() == [15] * 4


@BOTH_KINDS
def test_copies_in_a_block_wait_as_they_do_outside(add, flags):
    host = cuda.pagelocked_zeros(4, "f")
    data = gpuarray.zeros(4, "f")
    line = cuda.Array(array_of_floats(4))
    with cuda.Stream(flags):
        add(data, 1)
        assert data.get().tolist() == [1] * 4
        add(data, 1)
        cuda.memcpy_dtoh(host, data)
        assert host.tolist() == [2] * 4
        add(data, 1)
        cuda.memcpy_htod(data, host)
        host[:] = 50
        add(data, 1)
        cuda.memcpy_dtoa(line, 0, data, 16)
        cuda.memcpy_atoh(host, line, 0)
        assert host.tolist() == [3] * 4
        add(cuda.InOut(host), 1)
        assert host.tolist() == [4] * 4
        assert add(data, 1, time_kernel=True) >= 0
        assert data.get().tolist() == [4] * 4


def array_of_floats(width):
    descriptor = cuda.ArrayDescriptor()
    descriptor.width, descriptor.height, descriptor.num_channels = width, 0, 1
    descriptor.format = cuda.array_format.FLOAT
    return descriptor


def test_a_named_stream_wins_over_the_block(add):
    data = gpuarray.zeros(4, "f")
    captured, other = cuda.Stream(), cuda.Stream()
    with captured, captured.capture():
        add(data, 1, stream=other)
    assert data.get().tolist() == [1] * 4


def test_a_priority_is_brought_into_the_range():
    least, greatest = cuda.Stream.priority_range()
    assert greatest < least == cuda.Stream().priority
    assert cuda.Stream(priority=-1).priority == -1
    assert cuda.Stream(cuda.stream_flags.NON_BLOCKING, priority=-1000).priority == greatest


def test_a_callback_runs_between_the_work_before_and_after_it(add):
    host, data = cuda.pagelocked_zeros(4, "f"), gpuarray.zeros(4, "f")
    stream = cuda.Stream()

    def multiply(factor):
        time.sleep(0.01)
        host[:] *= factor

    with stream:
        add(data, 3)
        cuda.memcpy_dtoh_async(host, data)
        stream.add_callback(multiply, 5)
        cuda.memcpy_htod_async(data, host)
    assert data.get().tolist() == [15] * 4


def test_a_captured_callback_runs_at_each_replay_and_goes_with_its_graph(add):
    calls, stream, data = [], cuda.Stream(), gpuarray.zeros(4, "f")

    def note():
        calls.append(1)

    with stream, stream.capture() as graph:
        add(data, 1)
        stream.add_callback(note)
    alive = weakref.ref(note)
    del note
    assert calls == []
    graph.launch(stream)
    graph.launch(stream)
    del graph
    stream.synchronize()
    gc.collect()
    assert calls == [1, 1]
    assert alive() is None


def test_a_callback_that_uses_cuda_is_told_so_and_the_stream_goes_on(monkeypatch):
    reports, later = [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(str(report.exc_value)))
    stream = cuda.Stream()
    stream.add_callback(stream.synchronize)
    stream.add_callback(later.append, "ran")
    stream.synchronize()
    assert len(reports) == 1
    assert "callback cannot use CUDA" in reports[0]
    assert later == ["ran"]
    with pytest.raises(TypeError, match="must be callable, not int"):
        stream.add_callback(3)


def test_a_callback_may_drop_the_last_reference_to_memory():
    stream = cuda.Stream()
    with stream:
        held = [cuda.mem_alloc(256), gpuarray.zeros(4, "f") + 1, cuda.pagelocked_empty(4, "f")]
    address = int(held[0])
    stream.add_callback(held.clear)
    stream.synchronize()
    deadline = time.monotonic() + 10
    while cuda.pointer_info(address)[0] and time.monotonic() < deadline:
        time.sleep(0.001)
    assert cuda.pointer_info(address)[0] == 0


def test_the_process_waits_for_its_callbacks():
    code = """
        import time, cudrive.autoinit, cudrive.driver as cuda
        stream = cuda.Stream()
        stream.add_callback(time.sleep, 0.1)
        stream.add_callback(print, "ran")
    """
    assert output_of(code) == "ran"


def test_prefetching_keeps_the_data_and_takes_only_managed_memory(add):
    data, stream = cuda.managed_zeros(1024, "f"), cuda.Stream()
    for memory, device in [(data, None), (data[::-3], cuda.Device(0)), (data[:0], None)]:
        cuda.mem_prefetch_async(memory, device, stream)
    add(data, 2, stream=stream)
    cuda.mem_prefetch_async(data.base, "cpu", stream)
    stream.synchronize()
    assert data[:5].tolist() == [2, 2, 2, 2, 0]
    with pytest.raises(ValueError, match="Only managed memory"):
        cuda.mem_prefetch_async(cuda.mem_alloc(4))
    with pytest.raises(TypeError, match="must be device memory"):
        cuda.mem_prefetch_async(np.zeros(4))
    with pytest.raises(TypeError, match='a Device, "cpu" or None'):
        cuda.mem_prefetch_async(data, "gpu")
