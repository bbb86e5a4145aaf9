"""Copies large enough to be staged through pinned chunks on several threads."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from failures.programs import SIMULATED, printed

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


def test_they_follow_the_current_stream_and_leave_little_memory_behind(context):
    data = noise(65 * MIB)
    memory = cuda.mem_alloc(data.size)
    cuda.free_cached()
    with cuda.Stream(cuda.stream_flags.NON_BLOCKING):
        cuda.memset_d8_async(memory, 1, data.size)
        cuda.memcpy_htod(memory, data)
        cuda.memset_d8_async(memory, 2, 1)
        data[0] = 2
        assert np.array_equal(cuda.from_device_like(memory, data), data)
    assert cuda.cached_bytes() == 0 or cuda.get_driver_version() < 12050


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


def beside(context, action, other_action, rounds):
    """Repeat `action`, while another thread repeats `other_action`. Gives all the results."""
    finished = threading.Event()

    def other_thread():
        with context:
            results = []
            while not finished.wait(0.0005):
                results.append(other_action(len(results)))
            return results

    with ThreadPoolExecutor(1) as pool:
        others = pool.submit(other_thread)
        try:
            results = [action(number) for number in range(rounds)]
        finally:
            finished.set()
        return results, others.result()


def test_another_threads_fill_comes_before_or_after_a_copy_to_the_host(context):
    host = np.zeros(4 * MIB, np.int32)
    memory = cuda.to_device(host)

    def values_seen(_):
        cuda.memcpy_dtoh(host, memory)
        return {host.min(), host.max()}

    def fill(number):
        cuda.memset_d32_async(memory, number + 1, host.size)

    seen, fills = beside(context, values_seen, fill, 8 if cuda.is_simulator() else 40)
    assert fills
    assert [values for values in seen if len(values) > 1] == []


def test_another_threads_read_comes_before_or_after_a_copy_to_the_device(context):
    host = np.zeros((16, MIB // 4), np.int32)
    memory = cuda.to_device(host)

    def send(number):
        host[:] = number + 1
        cuda.memcpy_htod(memory, host)

    def first_column(_):
        column, copy = np.empty(16, np.int32), cuda.Memcpy2D()
        copy.set_src_device(memory)
        copy.set_dst_host(column)
        copy.src_pitch, copy.dst_pitch, copy.width_in_bytes, copy.height = MIB, 4, 4, 16
        copy(aligned=False)
        return set(column.tolist())

    _, seen = beside(context, send, first_column, 8 if cuda.is_simulator() else 40)
    assert seen
    assert [values for values in seen if len(values) > 1] == []


def test_a_copy_works_where_there_is_no_room_to_stage_it():
    code = """
        import cudrive.autoinit
        data = np.arange(10 << 20, dtype=np.int32)
        print(np.array_equal(cuda.from_device_like(cuda.to_device(data), data), data))
    """
    assert printed(code, env={**SIMULATED, "CUDRIVE_SIM_MEMORY": 64}) == "True"


@pytest.mark.parametrize(
    ("files", "is_staged"),
    [
        ({"cpu.max": "max 100000"}, True),
        ({"cpu.max": "150000 100000"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, False),
    ],
)
def test_a_containers_cpu_quota_limits_the_threads(tmp_path, files, is_staged):
    isolated = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace, to stand in for a container")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    code = "import cudrive.autoinit, cudrive.driver as cuda; cuda.to_device(bytes(16 << 20))"
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    child = subprocess.run(
        [*isolated, "sh", "-c", script, tmp_path, sys.executable, "-c", code],
        env={**os.environ, **SIMULATED, "CUDRIVE_TRACE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert ("cuMemHostAlloc" in child.stderr) == is_staged
