"""What would corrupt memory in C raises here."""

import json

import pytest
from failures.programs import printed

_SET_UP = """
import json, cudrive.autoinit
store, live, host = load_store(), cuda.mem_alloc(64), np.zeros(16, np.int32)

def freed(resource):
    resource.free()
    return resource

memory = freed(cuda.mem_alloc(64))
cached = freed(cuda.cached_alloc(64))
pooled = freed(cuda.DeviceMemoryPool().allocate(64))
array = freed(cuda.matrix_to_array(np.ones((1, 16), np.int32), "C"))
small_cached, small_pooled = cuda.cached_alloc(60), cuda.DeviceMemoryPool().allocate(60)

dead = cuda.Device(0).make_context()
dead_memory, dead_stream, dead_event = cuda.mem_alloc(64), cuda.Stream(), cuda.Event()
dead_module, dead_store = cuda.module_from_buffer(STORE_PTX), load_store()
dead.detach()

def copy_2d(rows):
    copy = cuda.Memcpy2D()
    copy.set_src_device(cuda.mem_alloc(4096))
    copy.set_dst_host(host)
    copy.width_in_bytes = copy.src_pitch = copy.dst_pitch = 32
    copy.height = rows
    copy(aligned=False)

outcomes = {}
for attempt in sys.argv[1:]:
    try:
        outcomes[attempt] = f"no error: {eval(attempt)!r}"
    except (cuda.LogicError, ValueError) as error:
        outcomes[attempt] = str(error)
store(live, 3, block=ONE)
assert cuda.from_device(live, 1, np.int32)[0] == 3
print(json.dumps(outcomes))
"""

# Each misuse, and a word that its error must hold.
MISUSES = {
    "int(memory)": "free",
    "memory.free()": "free",
    "cuda.memcpy_htod(memory, host)": "free",
    "cuda.memcpy_dtoh(host, cached)": "free",
    "cuda.memset_d8(pooled, 0, 4)": "free",
    "store(memory, 1, block=ONE)": "free",
    "store(cached, 1, block=ONE)": "free",
    "store(pooled, 1, block=ONE)": "free",
    "cuda.memcpy_atoh(host, array, 0)": "free",
    "dead.push()": "detach",
    "cuda.memcpy_dtoh(host, dead_memory)": "detach",
    "store(dead_memory, 1, block=ONE)": "detach",
    "store(live, 1, block=ONE, stream=dead_stream)": "detach",
    "dead_store(live, 1, block=ONE)": "detach",
    "dead_stream.synchronize()": "detach",
    "dead_event.record()": "detach",
    "dead_module.get_function('store')": "detach",
    "cuda.memcpy_htod(live, np.zeros(65, np.uint8))": "65",
    "cuda.memcpy_htod(small_cached, host)": "60",
    "cuda.memcpy_dtoh(host, small_pooled)": "60",
    "cuda.memcpy_htod_async(live, np.zeros(65, np.uint8))": "65",
    "cuda.memcpy_htod(int(live) + 4, host)": "64",
    "cuda.memcpy_dtod(live, small_cached, 64)": "60",
    "cuda.memset_d32(live, 0, 17)": "68",
    "cuda.memset_d2d8(live, 32, 0, 32, 3)": "96",
    "copy_2d(rows=3)": "96",
}


@pytest.fixture(scope="module")
def outcomes():
    """One child tries them all, and then shows that it can still launch."""
    return json.loads(printed(_SET_UP, *MISUSES))


@pytest.mark.parametrize(("attempt", "word"), MISUSES.items())
def test_misuse_raises_and_says_why(outcomes, attempt, word):
    assert not outcomes[attempt].startswith("no error")
    assert word in outcomes[attempt]


def test_host_arrays_outlive_their_context():
    output = printed("""
        cuda.init()
        context = cuda.Device(0).make_context()
        size = 1 << 18
        arrays = [
            cuda.pagelocked_empty(size, np.int32),
            cuda.managed_empty(size, np.int32, mem_flags=cuda.mem_attach_flags.GLOBAL),
            cuda.PageLockedMemoryPool().allocate(size, np.int32),
            cuda.register_host_memory(cuda.aligned_empty(size, np.int32)),
        ]
        for array in arrays:
            array[:] = 2
        views = [array[::2] for array in arrays]
        context.detach()
        del context, arrays, array
        gc.collect()
        for view in views:
            view += 1
            print(view.sum() == 3 * size // 2)
    """)
    assert output.split() == ["True"] * 4


def test_a_pinned_array_survives_free_of_its_base():
    output = printed("""
        import cudrive.autoinit
        for array in (
            cuda.pagelocked_zeros(1 << 20, np.int32),
            cuda.managed_zeros(1 << 20, np.int32, mem_flags=cuda.mem_attach_flags.GLOBAL),
            cuda.aligned_zeros(1 << 20, np.int32),
        ):
            array.base.free()
            array += 1
            print(array.sum() == array.size)
    """)
    assert output.split() == ["True"] * 3


def test_with_pushes_and_pops_even_past_an_exception():
    output = printed("""
        cuda.init()
        outer, inner = cuda.Device(0).retain_primary_context(), cuda.Device(0).make_context()
        inner.pop()
        with outer:
            try:
                with inner:
                    print(cuda.Context.get_current() == inner)
                    raise KeyError
            except KeyError:
                print(cuda.Context.get_current() == outer)
        print(cuda.Context.get_current() is None)
        try:
            cuda.Context.pop()
        except cuda.LogicError:
            print(True)
    """)
    assert output.split() == ["True"] * 4


def test_an_unfinished_object_raises():
    # A subclass meets one whenever it calls a method before `super().__init__()`.
    output = printed("""
        import contextlib, cudrive.autoinit

        class Early(cuda.Stream):
            def __init__(self):
                self.handle

        try:
            Early()
        except TypeError as error:
            print("__init__" in str(error))

        for cls in [value for value in vars(cuda).values() if isinstance(value, type)]:
            for name in [*(n for n in dir(cls) if n[0] != "_"), "__int__", "__repr__", "__hash__"]:
                with contextlib.suppress(Exception), cudrive.autoinit.context:
                    getattr(cls.__new__(cls), name)()
    """)
    assert output == "True"


def test_pickling_a_resource_raises():
    output = printed("""
        import pickle, cudrive.autoinit
        for resource in (cuda.mem_alloc(4), cuda.Stream(), load_store(), cudrive.autoinit.context):
            for protocol in (0, pickle.HIGHEST_PROTOCOL):
                try:
                    pickle.dumps(resource, protocol)
                except TypeError:
                    print("refused")
    """)
    assert output.split() == ["refused"] * 8


def test_a_method_called_on_none_raises():
    output = printed("""
        import contextlib, cudrive.autoinit
        from cudrive import _core
        for cls in [value for value in vars(_core).values() if isinstance(value, type)]:
            for member in vars(cls).values():
                for rest in [(), ("name",), ("name", None)]:
                    with contextlib.suppress(Exception):
                        getattr(member, "fget", member)(None, *rest)
        try:
            cuda.Stream.synchronize(None)
        except TypeError:
            print("refused")
    """)
    assert output == "refused"


def test_a_failure_while_a_launch_makes_its_exception_is_raised_instead():
    # Before Python 3.12, the recursion limit can cause one.
    output = printed("""
        import cudrive.autoinit
        kernel = load_store()
        cuda.LogicError.__init__ = lambda *_: 1 / 0
        try:
            kernel.prepared_call((1, 1), (1, 1, 1))
        except ZeroDivisionError:
            print("raised")
    """)
    assert output == "raised"
