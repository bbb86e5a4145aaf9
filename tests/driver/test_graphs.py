"""Capturing a stream's work, and replaying it."""

import gc

import numpy as np
import pytest

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")
SOURCE = "__global__ void step(int *x, int k) { x[threadIdx.x] = 2 * x[threadIdx.x] + k; }"


@pytest.fixture
def stream():
    return cuda.Stream()


@pytest.fixture
def step():
    kernel = SourceModule(SOURCE).get_function("step")
    return lambda memory, k, stream: kernel(memory, k, block=(4, 1, 1), stream=stream)


@pytest.fixture
def memory():
    return cuda.to_device(np.zeros(4, np.int32))


def value_in(memory):
    cuda.Context.synchronize()
    (value,) = set(cuda.from_device(memory, 4, np.int32).tolist())
    return value


def test_work_runs_at_each_launch_in_order_and_not_at_capture(stream, step, memory):
    with stream.capture() as graph:
        step(memory, 1, stream)
        step(memory, 3, stream)
    assert value_in(memory) == 0
    expected = 0
    for target in (stream, None, cuda.Stream()):
        graph.launch(target)
        expected = 2 * (2 * expected + 1) + 3
        assert value_in(memory) == expected


def test_copies_read_the_host_at_each_launch(stream, step, memory):
    source, result = cuda.pagelocked_zeros(4, np.int32), cuda.pagelocked_zeros(4, np.int32)
    with stream.capture() as graph:
        cuda.memcpy_htod_async(memory, source, stream)
        cuda.memset_d32_async(memory, 50, 1, stream)
        step(memory, 1, stream)
        cuda.memcpy_dtoh_async(result, memory, stream)
    for value in (3, 8):
        source[:] = value
        graph.launch(stream)
        stream.synchronize()
        assert result.tolist() == [101] + [2 * value + 1] * 3


@pytest.mark.parametrize("allocate", [cuda.mem_alloc, cuda.cached_alloc])
def test_a_graph_keeps_what_it_uses_alive(stream, memory, allocate):
    with stream.capture() as graph:
        scratch, pinned = allocate(16), cuda.pagelocked_empty(4, np.int32)
        pinned[:] = 20
        cuda.memcpy_htod_async(scratch, pinned, stream)
        SourceModule(SOURCE).get_function("step")(scratch, 2, block=(4, 1, 1), stream=stream)
        cuda.memcpy_dtod_async(memory, scratch, 16, stream)
    addresses = [int(scratch), pinned.ctypes.data]
    del scratch, pinned
    gc.collect()
    cuda.free_cached()
    graph.launch()
    assert value_in(memory) == 42
    del graph
    cuda.free_cached()
    assert [cuda.pointer_info(address)[0] for address in addresses] == [0, 0]


def test_a_graph_keeps_an_ordinary_host_array_alive(stream, memory):
    with stream.capture() as graph:
        cuda.memcpy_htod_async(memory, np.full(4, 42, np.int32), stream)
    reusers = [np.full(4, -1, np.int32) for _ in range(20)]
    graph.launch()
    assert value_in(memory) == 42
    assert all((array == -1).all() for array in reusers)


def test_dropping_other_resources_does_not_spoil_a_capture(stream, step, memory):
    array = cuda.np_to_array(np.ones((2, 2), np.float32), "C")
    doomed = [cuda.TextureObject(array), cuda.mem_alloc(4), cuda.pagelocked_empty(4, np.uint8)]
    doomed += [cuda.Stream(), cuda.Event(), SourceModule(SOURCE)]
    del array
    with stream.capture() as graph:
        doomed.clear()
        step(memory, 1, stream)
    graph.launch()
    assert value_in(memory) == 1


def test_events_fork_and_join_another_stream(stream, step, memory):
    side = cuda.Stream()
    with stream.capture() as graph:
        step(memory, 1, stream)
        side.wait_for_event(cuda.Event().record(stream))
        step(memory, 2, side)
        stream.wait_for_event(cuda.Event().record(side))
        step(memory, 3, stream)
    assert value_in(memory) == 0
    graph.launch()
    assert value_in(memory) == 11


def fork_without_joining(stream, memory):
    side = cuda.Stream()
    side.wait_for_event(cuda.Event().record(stream))
    cuda.memset_d8_async(memory, 0, 4, side)
    return side


@pytest.mark.parametrize(
    ("mistake", "status"),
    [
        (lambda stream, _: stream.synchronize(), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda stream, _: stream.is_done(), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda *_: cuda.Context.synchronize(), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda _, memory: cuda.memcpy_htod(memory, bytes(4)), "STREAM_CAPTURE_IMPLICIT"),
        (lambda stream, _: cuda.Event().record(stream).synchronize(), "CAPTURED_EVENT"),
        (fork_without_joining, "STREAM_CAPTURE_UNJOINED"),
    ],
)
def test_a_mistake_ends_the_capture_and_leaves_the_stream_usable(
    stream, step, memory, mistake, status
):
    with pytest.raises(cuda.LogicError, match=status), stream.capture() as graph:
        _kept = mistake(stream, memory)
    with pytest.raises(cuda.LogicError, match="cannot be launched"):
        graph.launch()
    step(memory, 1, stream)
    assert value_in(memory) == 1


def test_a_swallowed_mistake_still_fails_the_capture(stream):
    with (
        pytest.raises(cuda.LogicError, match="STREAM_CAPTURE_INVALIDATED"),
        stream.capture(),
        pytest.raises(cuda.LogicError),
    ):
        stream.synchronize()


def test_an_exception_abandons_the_capture(stream, step, memory):
    def capture():
        with stream.capture():
            step(memory, 5, stream)
            raise KeyError

    with pytest.raises(KeyError):
        capture()
    step(memory, 1, stream)
    assert value_in(memory) == 1


def test_captures_do_not_nest(stream, step, memory):
    with stream.capture() as graph:
        with pytest.raises(cuda.LogicError), stream.capture():
            pass
        step(memory, 1, stream)
    graph.launch()
    assert value_in(memory) == 1
