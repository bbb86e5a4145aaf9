"""A context that the program has dropped ends, whatever cudrive has cached for it."""

import textwrap

import pytest
from driver.slow_work import driver_calls

WORK = {
    "InOut": "load_store()(cuda.InOut(np.zeros(1, np.int32)), 1, block=ONE)",
    "arrays": "assert float(gpuarray.sum(gpuarray.to_gpu(np.ones(3, 'f4')) * 2)) == 6",
    "fences": "cuda.Stream(); [cuda.cached_alloc(4).free() for _ in range(100)]",
    "staged copy": "cuda.to_device(np.zeros(16 << 20, 'B'))",
    "memoized kernel": "memoized_store()",
    "pinned pool": "pinned_pool.allocate(4, 'B')",
    "device pool": "device_pool.allocate(4)",
    "cycle": "cycle = [gpuarray.empty(4, 'B'), context]; cycle.append(cycle)",
}

PREPARATION = """
from cudrive.tools import context_dependent_memoize
cuda.init()
memoized_store = context_dependent_memoize(load_store)
pinned_pool, device_pool = cuda.PageLockedMemoryPool(), cuda.DeviceMemoryPool()
"""


@pytest.fixture(scope="module")
def calls_of_each_request():
    code = """
    def request(work):
        context = cuda.Device(0).make_context()
        exec(work, {**globals(), "context": context})
        context.pop()

    for work in sys.argv[1:]:
        mark()
        request(work)
        gc.collect()
    mark()
    """
    calls = driver_calls(PREPARATION + textwrap.dedent(code), *WORK.values())
    return dict(zip(WORK, calls, strict=True))


@pytest.mark.parametrize("name", WORK)
def test_a_context_for_each_request_leaves_none_behind(calls_of_each_request, name):
    calls = calls_of_each_request[name]
    assert (calls["cuCtxCreate"], calls["cuCtxDestroy"]) == (1, 1)


def test_caches_last_while_the_context_can_be_made_current_and_no_longer():
    code = """
    context = cuda.Device(0).make_context()
    store, array = memoized_store(), gpuarray.to_gpu(np.ones(4, "B"))
    pinned_pool.allocate(4, "B"), cuda.cached_alloc(1 << 20)
    del context
    context = cuda.Context.get_current()
    context.pop()
    with context:
        assert memoized_store() is store and pinned_pool.held_blocks == 1
    mark()
    del context, store
    assert pinned_pool.held_blocks == 0
    mark()
    del array
    mark()
    context = cuda.Device(0).make_context()
    pinned_pool.allocate(4, "B")
    context.detach()
    mark()
    """
    dropped, emptied, detached = driver_calls(PREPARATION + textwrap.dedent(code))
    assert (dropped["cuModuleUnload"], dropped["cuMemFree"], dropped["cuCtxDestroy"]) == (1, 1, 0)
    assert emptied["cuCtxDestroy"] == detached["cuCtxDestroy"] == 1
