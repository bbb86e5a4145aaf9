"""cached_alloc: memory is reused, but never while another stream may still write to it."""

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule


@pytest.fixture
def fresh_context(primary_context):
    """One that has never had a stream."""
    context = cuda.Device(0).make_context()
    yield context
    context.detach()


def test_a_freed_block_is_the_next_one_given(fresh_context):
    first = cuda.cached_alloc(1000)
    address = int(first)
    first.free()
    assert int(cuda.cached_alloc(1000)) == address
    assert int(cuda.cached_alloc(0)) == 0


def test_a_copy_is_checked_against_the_size_asked_for(fresh_context):
    with pytest.raises(cuda.LogicError, match="allocation of 10 bytes"):
        cuda.memcpy_htod(cuda.cached_alloc(10), bytes(11))


def test_with_streams_a_block_waits_and_the_cache_stays_bounded(fresh_context):
    cuda.Stream()
    addresses = [int(cuda.cached_alloc(1000)) for _ in range(3000)]
    assert addresses[0] != addresses[1]
    assert len(set(addresses)) < 300


def test_a_late_write_on_one_stream_never_reaches_the_next_user(fresh_context):
    source = """__global__ void late_write(int *data, int *counter) {
        for (int i = 0; i < 300; ++i) atomicAdd(counter, 1);
        *data = -1;
    }"""
    late_write = SourceModule(source).get_function("late_write")
    counter = cuda.mem_alloc(4)
    slow, quick = (cuda.Stream(cuda.stream_flags.NON_BLOCKING) for _ in range(2))
    kept = []
    for number in range(600):
        late_write(cuda.cached_alloc(4), counter, block=(1, 1, 1), stream=slow)
        kept.append(cuda.cached_alloc(4))
        cuda.memset_d32_async(kept[-1], number, 1, quick)
    fresh_context.synchronize()
    assert [cuda.from_device(memory, 1, np.int32)[0] for memory in kept] == list(range(600))


def test_idle_memory_and_garbage_are_given_back_when_memory_is_short():
    code = """
        import gc, cudrive.autoinit, cudrive.driver as cuda
        gc.disable()
        cuda.cached_alloc(20 << 20)
        cycle = [cuda.cached_alloc(21 << 20)]
        cycle.append(cycle)
        del cycle
        print(cuda.mem_alloc(60 << 20).size >> 20)
    """
    assert output_of(code, env={"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_MEMORY": 64}) == "60"
