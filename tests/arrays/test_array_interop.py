"""The CUDA array interface and DLPack, in both directions and with no copy."""

import types
import weakref

import numpy as np
import pytest
from arrays.cases import NUMBERS, assert_same, random_shape, sample, scattered, seeded

from cudrive import driver, gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")


def foreign(array, **changes):
    """An object that has nothing but the CUDA array interface of `array`."""
    interface = {**array.__cuda_array_interface__, **changes}
    return types.SimpleNamespace(__cuda_array_interface__=interface, owner=array)


IMPORTS = {
    "interface": lambda array: gpuarray.asarray(foreign(array), driver.Stream()),
    "dlpack": lambda array: gpuarray.from_dlpack(array, driver.Stream()),
    "legacy capsule": lambda array: gpuarray.from_dlpack(array.__dlpack__()),
}


@pytest.mark.parametrize("borrow", IMPORTS.values(), ids=IMPORTS)
def test_round_trip(borrow):
    rng = seeded()
    for dtype in NUMBERS:
        host = sample(rng, (2, 3), dtype)
        assert_same(borrow(to_gpu(host)), host)
    for _ in range(20):
        host, array, *_ = scattered(rng, sample(rng, random_shape(rng), "f4"))
        if borrow is not IMPORTS["interface"]:
            forwards = (*(slice(None, None, np.sign(step)) for step in array.strides), ...)
            host, array = host[forwards], array[forwards]
        assert borrow(array).ptr == array.ptr
        assert_same(borrow(array), host)
    assert_same(borrow(gpuarray.empty((0, 2), "f4")), np.empty((0, 2), "f4"))


@pytest.mark.parametrize("borrow", [*IMPORTS.values(), gpuarray.GPUArray.__dlpack__])
def test_the_owner_lives_exactly_as_long_as_the_loan(borrow):
    array = gpuarray.zeros(4, "f4")
    owner, loan = weakref.ref(array), borrow(array)
    del array
    assert owner() is not None
    del loan
    assert owner() is None


def test_interface_fields():
    array = gpuarray.zeros((2, 3), "f4")
    assert array.__cuda_array_interface__ == {
        "version": 3,
        "shape": (2, 3),
        "strides": None,
        "typestr": "<f4",
        "descr": [("", "<f4")],
        "data": (array.ptr, False),
        "stream": 1,
    }
    assert array.T.__cuda_array_interface__["strides"] == (4, 12)


def test_structs_cross_the_interface_but_not_dlpack():
    host = sample(seeded(), 3, np.dtype([("tag", "u1"), ("value", "f8")], align=True))
    array = to_gpu(host)
    assert_same(gpuarray.asarray(foreign(array)), host)
    with pytest.raises(BufferError, match="no type for dtype"):
        array.__dlpack__()


def test_negative_strides_do_not_leave_by_dlpack():
    backwards = to_gpu(np.arange(3, dtype="f4"))[::-1]
    with pytest.raises(BufferError, match="negative strides"):
        backwards.__dlpack__()
    assert_same(gpuarray.from_dlpack(backwards.__dlpack__(copy=True)), np.float32([2, 1, 0]))
    assert gpuarray.from_dlpack(backwards[:1]).strides == (4,)


def test_numpy_reads_our_capsule_far_enough_to_refuse_its_device():
    with pytest.raises((RuntimeError, BufferError), match="Unsupported device"):
        np.from_dlpack(gpuarray.zeros(3, "f4"))


def test_host_memory_is_refused_by_dlpack_and_copied_by_asarray():
    host = np.arange(3.0)
    for source in (host, host.__dlpack__()):
        with pytest.raises(BufferError, match="to_gpu"):
            gpuarray.from_dlpack(source)
    assert_same(gpuarray.asarray(host), host)


def test_a_capsule_is_consumed_once():
    capsule = gpuarray.zeros(3, "f4").__dlpack__(max_version=(1, 0))
    gpuarray.from_dlpack(capsule)
    with pytest.raises(ValueError, match="already been consumed"):
        gpuarray.from_dlpack(capsule)
    with pytest.raises(TypeError, match="not list"):
        gpuarray.from_dlpack([1])


def test_dlpack_copy_and_device_requests():
    array = to_gpu(np.arange(3.0))
    copy = gpuarray.from_dlpack(array.__dlpack__(copy=True, dl_device=(2, 0)))
    assert copy.ptr != array.ptr
    assert_same(copy, np.arange(3.0))
    with pytest.raises(BufferError, match="use get"):
        array.__dlpack__(dl_device=(1, 0))


def test_read_only_memory_stays_so():
    array = gpuarray.zeros(3, "f4")
    borrowed = gpuarray.asarray(foreign(array, data=(array.ptr, True)))
    for view in (borrowed, borrowed[1:], gpuarray.from_dlpack(borrowed)):
        assert not view.flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            view += view
        with pytest.raises(ValueError, match="read-only"):
            view.set(view.get())
    assert (borrowed + borrowed).flags.writeable


@pytest.mark.gpu_only("PyTorch and CuPy need a GPU")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_sharing_memory_with_another_library(name, protocol):
    library = pytest.importorskip(name)
    lend = library.from_dlpack
    borrow = gpuarray.from_dlpack
    if protocol == "interface":
        options = {"device": "cuda"} if name == "torch" else {}
        wrap = library.as_tensor if name == "torch" else library.asarray
        lend = lambda array: wrap(foreign(array), **options)  # noqa: E731
        borrow = gpuarray.from_cuda_array_interface

    for dtype in ("u1", "i8", "f2", "f4", "c16"):
        host = sample(seeded(), (6, 8), dtype)
        array = to_gpu(host)
        theirs = lend(array[1:, ::2].T)
        theirs += 1
        back = borrow(theirs[1:])
        assert back.ptr == array[1, 2].ptr
        back *= 2
        host[1:, ::2] += 1
        host[1:, 2::2] *= 2
        assert_same(array, host)


@pytest.mark.gpu_only("only a GPU runs streams at the same time")
@pytest.mark.filterwarnings("ignore")
def test_dlpack_orders_streams_both_ways():
    cupy = pytest.importorskip("cupy")
    array = gpuarray.zeros(2**26, "f4")
    with cupy.cuda.Stream(non_blocking=True):
        # The first round compiles, which would hide a missing wait.
        for rounds in (1, 2, 3):
            for _ in range(50):
                array += 1
            theirs = cupy.from_dlpack(array)
            for _ in range(50):
                theirs *= -1
            array = gpuarray.from_dlpack(theirs)
            assert float(array.min()) == float(array.max()) == 50 * rounds
