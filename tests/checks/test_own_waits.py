"""Programs that are right only because the array code waits, which `nox -s waits` relies on.

On a GPU their results are checked. On the simulator a missing wait is also a finding.
"""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive import curandom, gpuarray

pytestmark = pytest.mark.usefixtures("context")


@pytest.fixture
def stream():
    """One that the default stream does not wait for, nor it for the default stream."""
    return cuda.Stream(cuda.stream_flags.NON_BLOCKING)


@pytest.fixture
def array(context):
    made = gpuarray.zeros(64, np.int32)
    context.synchronize()
    return made


def in_a_thread_with_no_context(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_a_reduction_that_several_blocks_share():
    assert gpuarray.sum(gpuarray.ones(1 << 17, np.int32)).get() == 1 << 17


def test_a_sort_that_counts_digits_in_each_warp():
    keys = np.random.default_rng(0).integers(0, 200, 10_000, np.uint8)
    np.testing.assert_array_equal(gpuarray.sort(gpuarray.to_gpu(keys)).get(), np.sort(keys))


def test_a_borrowed_array_waits_for_its_producer(stream, array):
    array.fill(3, stream=stream)
    interface = {**array.__cuda_array_interface__, "stream": stream.handle}
    borrowed = gpuarray.asarray(SimpleNamespace(__cuda_array_interface__=interface))
    assert (borrowed.get() == 3).all()


@pytest.mark.parametrize(
    "hand_over",
    [
        gpuarray.asarray,
        lambda a, s: a.__dlpack__(stream=s.handle),
        lambda a, s: in_a_thread_with_no_context(lambda: a.__dlpack__(stream=s.handle)),
    ],
    ids=["asarray", "dlpack", "dlpack-without-context"],
)
def test_a_consumers_stream_waits_for_the_array(stream, array, hand_over):
    array.__cuda_array_interface__  # noqa: B018  # The first export waits for reasons of its own.
    array.fill(3)
    hand_over(array, stream)
    assert (array.get(stream=stream) == 3).all()


def test_set_and_get_wait_even_with_pinned_memory(stream, array):
    host = cuda.pagelocked_zeros(64, np.int32)
    host[:] = 3
    array.set(host, stream=stream)
    host[:] = 4
    assert (array.get(host, stream=stream) == 3).all()


def test_take_waits_to_check_its_indices(stream, array):
    indices = gpuarray.to_gpu(np.arange(8, dtype=np.int32))
    array.fill(3)
    assert (gpuarray.take(array, indices).get(stream=stream) == 3).all()


def test_a_new_generator_can_be_captured_at_once(stream, array):
    generator = curandom.XORWOWRandomNumberGenerator()
    with stream.capture() as graph:
        generator.fill_uniform(array, stream)
    graph.launch(stream)
    assert len(set(array.get(stream=stream))) == 64


def test_a_generator_waits_for_its_last_stream(stream, array):
    generator, other = curandom.XORWOWRandomNumberGenerator(), gpuarray.empty_like(array)
    generator.fill_uniform(array, stream)
    generator.fill_uniform(other)
    assert not set(array.get(stream=stream)) & set(other.get())


def test_a_timer_waits_for_its_kernel(stream, array):
    timers = []
    array.mul_add(2, array, 3, add_timer=lambda _, seconds: timers.append(seconds), stream=stream)
    assert timers[0]() > 0


def test_pickling_in_another_thread_waits_for_every_stream(stream, array):
    array.fill(3, stream=stream)
    assert (pickle.loads(in_a_thread_with_no_context(lambda: pickle.dumps(array))).get() == 3).all()


def test_an_array_unpickled_without_a_context_can_first_be_used_on_any_stream():
    code = """
        import pickle, numpy as np, cudrive.autoinit, cudrive.driver as cuda
        from cudrive import gpuarray
        stream = cuda.Stream(cuda.stream_flags.NON_BLOCKING)
        data = pickle.dumps(gpuarray.to_gpu(np.arange(4)))
        cudrive.autoinit.context.pop()
        array = pickle.loads(data)
        cudrive.autoinit.context.push()
        print(array.get(stream=stream))
    """
    assert output_of(code, env={"CUDRIVE_SIM_CHECK": "error,late-uploads"}) == "[0 1 2 3]"
