"""Threads, streams, captures, exports and dropped arrays at once. CUDRIVE_SOAK=1 runs it longer.

Every array holds one number. Kernels check that number late, after the host has dropped the array,
so memory that is reused too soon shows as a wrong value on a GPU and as a race on the simulator.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from driver.slow_work import ONE, UnknownStream, cycles

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

SOURCE = """
__global__ void check(const int *data, long long size, long long value, long long cycles,
                      int *counts) {
    for (long long start = clock64(); cycles && clock64() - start < cycles;) {}
    atomicAdd(&counts[data[0] == value && data[size - 1] == value], 1);
}
"""
FULL = os.environ.get("CUDRIVE_SOAK") == "1"
THREADS = 4
STEPS = 15


class Worker:
    """One thread's work. Its streams are non-blocking, since it captures beside the others."""

    def __init__(self, seed, check):
        self.random = random.Random(seed)
        self.kernel = check
        self.own, self.other = (cuda.Stream(cuda.stream_flags.NON_BLOCKING) for _ in range(2))
        self.unknown = UnknownStream()
        self.counts = cuda.to_device(np.zeros(2, np.int32))
        self.sizes = [1, 100, 300] if cuda.is_simulator() else [1, 100, 5000, 1 << 18]
        self.checks = 0
        self.allocated = 0
        self.kept = []

    def late(self):
        self.checks += 1
        return cycles(self.random.choice([0, 0, 2e-5, 3e-4]))

    def check(self, array, value, stream):
        self.kernel(array, array.size, value, self.late(), self.counts, block=ONE, stream=stream)

    def make(self, stream):
        """An array that is ready in the order of `stream`, and its number."""
        size, value = self.random.choice(self.sizes), self.random.randrange(1, 2**31)
        allocator = self.random.choice([None, None, None, cuda.mem_alloc_async])
        if allocator:
            memory = allocator(4 * size, stream)
            array = gpuarray.GPUArray(size, np.int32, gpudata=memory)
        else:
            array = gpuarray.empty(size, np.int32)
        array.fill(value, stream)
        self.allocated += max(512, array.nbytes)
        return (array.copy(stream=stream) if allocator or value % 2 else array), value

    def on_one_stream(self):
        stream = self.random.choice([self.own, self.own, self.other, None])
        self.check(*self.make(stream), stream)

    def across_streams(self):
        array, value = self.make(self.own)
        self.other.wait_for_event(cuda.Event().record(self.own))
        self.check(array, value, self.other)

    def keep_for_a_while(self):
        self.kept.append(self.make(self.own))
        if len(self.kept) > 5:
            self.check(*self.kept.pop(self.random.randrange(5)), self.own)

    def reduce(self):
        array, value = self.make(self.own)
        self.check(gpuarray.max(array, stream=self.own), value, self.own)

    def capture(self):
        array, value = self.make(self.own)
        with self.own.capture() as graph:
            self.check(array.copy(stream=self.own), value, self.own)
        self.other.wait_for_event(cuda.Event().record(self.own))
        graph.launch(self.other)

    def export(self):
        array, value = self.make(self.own)
        self.own.synchronize()
        address = array.__cuda_array_interface__["data"][0]
        self.unknown.launch(self.kernel, address, array.size, value, self.late(), self.counts)

    def run_round(self):
        actions = [self.on_one_stream] * 4 + [self.across_streams, self.keep_for_a_while] * 2
        actions += [self.reduce, self.capture, self.export]
        for _ in range(STEPS):
            self.random.choice(actions)()


@pytest.mark.parametrize("seed", range(10 if FULL else 1))
def test_no_value_is_wrong_and_memory_does_not_grow(context, seed):
    rounds = (20 if cuda.is_simulator() else 200) * (5 if FULL else 1)
    check = SourceModule(SOURCE).get_function("check")
    workers = [Worker(THREADS * seed + number, check) for number in range(THREADS)]
    context.synchronize()
    cuda.free_cached()

    def run(worker):
        with context:
            worker.run_round()

    with ThreadPoolExecutor(THREADS) as pool:
        for number in range(rounds):
            list(pool.map(run, workers))
            if number % 2:
                context.synchronize()

    for worker in workers:
        assert cuda.from_device(worker.counts, 2, np.int32).tolist() == [0, worker.checks]
    # At most two rounds are in flight, in which results and copies double the workers' own count.
    # The cache must stay near that, however many rounds there are.
    # Drivers before 12.5 hold back up to 256 MiB more, between two waits for the context.
    held_back = 256 << 20 if cuda.get_driver_version() < 12050 else 0
    rounds_cached = (cuda.cached_bytes() - held_back) / (
        sum(worker.allocated for worker in workers) / rounds
    )
    print(f"after {rounds} rounds, the cache holds what {rounds_cached:.1f} rounds allocate")
    assert rounds_cached < 10
