"""Threads share contexts, kernels and allocators. On a free-threaded Python they truly overlap."""

import contextlib
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule
from cudrive.tools import DeviceMemoryPool

THREADS = 8
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
ROUNDS = 500 if FREE_THREADED else 100

ADD = "__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }"


@pytest.fixture
def in_threads(context):
    """Call `work(index, barrier)` in all threads at once, and give their results."""

    def run(work):
        barrier = threading.Barrier(THREADS, timeout=120)

        def start(index):
            with context:
                barrier.wait()
                try:
                    return work(index, barrier)
                except threading.BrokenBarrierError:
                    return None  # The thread that broke it reports why.
                except BaseException:
                    barrier.abort()
                    raise

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(start, range(THREADS)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield run
    sys.setswitchinterval(interval)


@pytest.mark.skipif(not FREE_THREADED, reason="this Python always has a GIL")
def test_the_gil_stays_off():
    assert not sys._is_gil_enabled()


def test_launches_of_one_function_keep_their_own_arguments(in_threads):
    add = SourceModule(ADD).get_function("add")
    add.prepare("Pi")

    def work(index, barrier):
        stream = cuda.Stream()
        values = cuda.to_device(np.zeros(4, np.int32))
        cuda.Context.synchronize()
        for _ in range(ROUNDS):
            add(values, index, block=(4, 1, 1), stream=stream)
            add.prepared_async_call((1, 1), (4, 1, 1), stream, values, 100 * index)
        stream.synchronize()
        return cuda.from_device(values, 4, np.int32).tolist()

    assert in_threads(work) == [[101 * index * ROUNDS] * 4 for index in range(THREADS)]


@pytest.mark.parametrize("allocator", ["mem_alloc", "cached_alloc", "pool"])
def test_no_block_is_given_to_two_threads(in_threads, allocator):
    allocate = DeviceMemoryPool().allocate if allocator == "pool" else getattr(cuda, allocator)

    def work(index, barrier):
        seen = set()
        for _ in range(ROUNDS):
            block = allocate(256)
            cuda.memset_d32(block, index, 64)
            seen.update(cuda.from_device(block, 64, np.int32).tolist())
        return seen

    assert in_threads(work) == [{index} for index in range(THREADS)]


def test_racing_to_free_a_block_frees_it_once(in_threads):
    pool = DeviceMemoryPool()
    blocks = [pool.allocate(256) for _ in range(ROUNDS)]

    def work(index, barrier):
        for block in blocks:
            barrier.wait()
            with contextlib.suppress(cuda.LogicError):
                block.free()

    in_threads(work)
    assert (pool.active_blocks, pool.held_blocks) == (0, ROUNDS)


def test_detaching_a_context_that_threads_are_using(in_threads):
    private = cuda.Device(0).make_context()
    cuda.Context.pop()
    detached = threading.Event()

    def work(index, barrier):
        if index == 0:
            barrier.wait()
            private.detach()
            detached.set()
            return "detached"
        private.push()
        cuda.mem_alloc(64)
        barrier.wait()
        try:
            while not detached.is_set():
                cuda.memset_d8(cuda.mem_alloc(64), 1, 64)
            cuda.mem_alloc(64)
            return "went on in another context"
        except cuda.LogicError:
            return "refused"
        finally:
            cuda.Context.pop()

    assert in_threads(work) == ["detached"] + ["refused"] * (THREADS - 1)


def test_threads_compile_the_same_source_at_once(in_threads, tmp_path):
    def work(index, barrier):
        values = np.zeros(1, np.int32)
        add = SourceModule(ADD, cache_dir=str(tmp_path)).get_function("add")
        add(cuda.InOut(values), index, block=(1, 1, 1))
        return values.item()

    assert in_threads(work) == list(range(THREADS))


def test_array_expressions_and_reductions(in_threads):
    host = np.arange(64, dtype=np.int32)
    shared = gpuarray.to_gpu(host)

    def work(index, barrier):
        for step in range(ROUNDS // 20):
            result = shared * index + step
            assert_array_equal(result.get(), host * index + step)
            assert gpuarray.sum(result).get() == (host * index + step).sum()
        return index

    assert in_threads(work) == list(range(THREADS))
