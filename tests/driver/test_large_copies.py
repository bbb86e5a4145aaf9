"""Copies large enough to be staged through pinned chunks on several threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudrive.driver as cuda

MIB = 1 << 20


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(0, 2**63, size // 8 + 1).view("B")[:size]


@pytest.mark.parametrize("size", [MIB - 1, 4 * MIB + 1, 16 * MIB, 37 * MIB + 12345])
def test_every_byte_arrives_and_no_other_is_touched(context, size):
    data = noise(size + 1)[1:]
    memory = cuda.mem_alloc(size + 6)
    cuda.memset_d8(memory, 7, size + 6)
    cuda.memcpy_htod(int(memory) + 3, data)

    # The asynchronous call is never staged, so it checks each direction on its own.
    plain = np.empty(size + 6, "B")
    cuda.memcpy_dtoh_async(plain, memory)
    context.synchronize()
    assert np.array_equal(plain, np.pad(data, 3, constant_values=7))

    back = np.full(size + 2, 9, "B")
    cuda.memcpy_dtoh(back[1:-1], int(memory) + 3)
    assert np.array_equal(back, np.pad(data, 1, constant_values=9))


def test_they_are_ordered_with_the_work_of_blocking_streams(context):
    size, stream = 32 * MIB, cuda.Stream()
    memory, other = cuda.mem_alloc(size), cuda.mem_alloc(size)
    for value in range(1, 9):
        cuda.memset_d8_async(memory, value, size, stream)
    assert (cuda.from_device(memory, size, "B") == 8).all()

    cuda.memcpy_dtod_async(other, memory, size, stream)
    data = np.full(size, 9, "B")
    cuda.memcpy_htod(memory, data)
    data[:] = 0
    assert (cuda.from_device(other, size, "B") == 8).all()
    assert (cuda.from_device(memory, size, "B") == 9).all()


def test_threads_may_copy_at_once(context):
    def round_trip(seed):
        data = noise(20 * MIB, seed)
        with context:
            return np.array_equal(cuda.from_device_like(cuda.to_device(data), data), data)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(round_trip, range(3)))


def test_an_overrun_writes_nothing(context):
    memory = cuda.mem_alloc(20 * MIB)
    cuda.memset_d8(memory, 1, 20 * MIB)
    with pytest.raises(cuda.LogicError, match="overrun"):
        cuda.memcpy_htod(memory, np.zeros(20 * MIB + 1, "B"))
    assert cuda.from_device(memory, 20 * MIB, "B").all()
