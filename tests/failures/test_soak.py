"""Repeats, for faults that show once in many runs. CUDRIVE_SOAK=1 runs the full counts."""

import collections
import inspect
import json
import os

import pytest
from failures.endings import ENDINGS, EXIT_CODE, run_ending
from failures.programs import printed
from support import is_allocated

FULL = {"0": False, "1": True}[os.environ.get("CUDRIVE_SOAK", "0")]
REPEATS = 200 if FULL else 2
ROUNDS = 100_000 if FULL else 3_000

pytestmark = pytest.mark.timeout(3600 if FULL else 300)


@pytest.mark.parametrize("name", [name for name in ENDINGS if FULL or "launching" in name])
def test_no_repeat_of_an_untidy_exit_crashes(name):
    children = [run_ending(name) for _ in range(REPEATS)]
    codes = collections.Counter(child.returncode for child in children)
    assert codes == {EXIT_CODE: REPEATS}, {child.stderr for child in children}


# Not mem_get_info, which other processes on the GPU also move.
_ROUNDS = inspect.getsource(is_allocated)
_ROUNDS += """
import ctypes, json, cudrive.autoinit
store, rounds, leak = load_store(), int(sys.argv[1]), []

def heap_bytes():
    # Only glibc tells how much of the C heap is in use: `uordblks` and `hblkhd` of mallinfo.
    if sys.platform != "linux":
        return 0
    class Info(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_int * 10)]
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Info
    counts = mallinfo().counts
    return counts[7] + counts[4]

def usage():
    cuda.Context.synchronize()
    gc.collect()
    heap = heap_bytes()
    # Python's cache of attributes keeps up to 4,096 names alive, and which ones is chance.
    (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
    gc.collect()
    return np.array([sys.getallocatedblocks(), heap])

def growth(one_round, count):
    addresses = np.zeros((count, 3), np.uint64)
    before = usage()
    for number in range(count):
        addresses[number] = one_round(number)
    objects, heap = (usage() - before).tolist()
    blocks = sum(map(is_allocated, set(addresses.ravel().tolist())))
    return {"device_blocks": blocks, "objects": objects, "heap_bytes": heap}

def tidy(number):
    explicit, dropped, cached = cuda.mem_alloc(256), cuda.mem_alloc(256), cuda.cached_alloc(256)
    # int(cached) would lend the block, and the cache would then hold several back.
    addresses = int(explicit), int(dropped), cudrive._core.peek_address(cached)
    store(explicit, number, block=ONE)
    store(cached, np.int32(number), block=ONE)
    assert cuda.from_device(explicit, 1, np.int32)[0] == number
    explicit.free()
    return addresses

def leaky(number):
    leak.append(cuda.mem_alloc(256))
    return int(leak[-1])

# First fill what is bounded, such as the simulator's record of freed memory.
growth(tidy, 3000)
print(json.dumps([growth(tidy, rounds), growth(leaky, 200)]))
"""


def test_rounds_of_allocate_launch_and_free_leak_nothing():
    tidy, leaky = json.loads(printed(_ROUNDS, ROUNDS, timeout=3000))
    # The arrays' cache has one block, for which the simulator remembers its last 64 addresses.
    assert tidy["device_blocks"] in (1, 64)
    assert tidy["objects"] < 100
    # The smallest heap block has 32 bytes, so one lost in each round is far above this.
    assert tidy["heap_bytes"] < 8 * ROUNDS
    # The control: the same measure does see a leak.
    assert leaky["device_blocks"] == 200
    assert leaky["objects"] >= 100
