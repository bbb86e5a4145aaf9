"""Arrays cross processes, though `multiprocessing` pickles in threads that have no context."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from driver.slow_work import ONE, Kernels, cycles
from support import run_command

from cudrive import driver, gpuarray

PROGRAM = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from cudrive import gpuarray

def doubled(array):
    # The worker's first task is unpickled before it has a context, and the second after.
    import cudrive.autoinit
    return array * 2

if __name__ == "__main__":
    import cudrive.autoinit
    spawn = multiprocessing.get_context("spawn")
    array = gpuarray.to_gpu(np.float32([2, 4]))
    queue = spawn.Queue()
    queue.put(array)
    print(queue.get(timeout=20).get())
    with spawn.Pool(1) as pool:
        for result in pool.map_async(doubled, [array, array[1:]], chunksize=1).get(timeout=40):
            print((result + 1).get())
    with ProcessPoolExecutor(1, spawn) as pool:
        print(pool.submit(doubled, result).result(timeout=40).get())
"""


def without_context(function, *arguments):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def test_arrays_go_through_a_queue_and_to_and_from_workers(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    child = run_command(tmp_path / "program.py")
    assert child.stdout.splitlines() == ["[2. 4.]", "[5. 9.]", "[9.]", "[16.]"], child.stderr


@pytest.mark.parametrize(
    "host",
    [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(24, dtype="i2").reshape(2, 3, 4).transpose(1, 0, 2),
        np.array(7),
        np.empty((0, 3)),
    ],
)
def test_a_thread_with_no_context_pickles_and_unpickles(context, host):
    array = gpuarray.to_gpu(host)
    array.label = "kept"
    for _ in range(2):
        array = without_context(lambda sent: pickle.loads(pickle.dumps(sent)), array)
    assert (array.label, array.shape, array.dtype) == ("kept", host.shape, host.dtype)
    assert np.array_equal((array + array).get(), 2 * host)
    array += 1
    assert np.array_equal(pickle.loads(without_context(pickle.dumps, array)).get(), host + 1)


def test_such_an_array_goes_to_kernels_and_needs_a_context_only_then(context):
    stored = pickle.dumps(gpuarray.to_gpu(np.int32([5])))
    first, second = (without_context(pickle.loads, stored) for _ in range(2))
    with pytest.raises(driver.LogicError, match="No context is current"):
        without_context(first.get)
    Kernels().write_late(second.gpudata, 6, 0, block=ONE)
    Kernels().copy_late(first, second, 0, block=ONE)
    assert (first.get().tolist(), first.gpudata.size) == ([6], 4)


def test_the_pickling_thread_sees_the_work_of_the_senders_stream(context):
    kernels, array = Kernels(), gpuarray.zeros(1, np.int32)
    with driver.Stream(driver.stream_flags.NON_BLOCKING):
        kernels.write_late(array, 7, cycles(0.05), block=ONE)
        stored = without_context(pickle.dumps, array)
    assert pickle.loads(stored).get().tolist() == [7]
