"""Making arrays, their attributes, allocators and subclasses."""

import gc
import weakref

import numpy as np
import pytest
from arrays.cases import assert_same, sample, seeded
from support import output_of, pycuda_module

from cudrive import driver, gpuarray, tools
from cudrive.gpuarray import GPUArray, to_gpu

pytestmark = pytest.mark.usefixtures("context")


@pytest.mark.parametrize("shape", [(), 0, np.int64(5), (2, 0, 3), [2, 3], np.array([3, 1, 2])])
@pytest.mark.parametrize("order", ["C", "F"])
def test_constructors(shape, order):
    for name in ("zeros", "ones"):
        expected = getattr(np, name)(shape, "f4", order=order)
        array = getattr(gpuarray, name)(shape, "f4", order=order)
        assert_same(array, expected)
        assert_same(getattr(gpuarray, f"{name}_like")(array, "i4"), expected.astype("i4"))
        for attribute in ("ndim", "size", "nbytes", "itemsize"):
            assert getattr(array, attribute) == getattr(expected, attribute)
        assert array.flags.f_contiguous == expected.flags.f_contiguous
        assert array.flags.forc
        assert array.mem_size == array.size
        assert array.base is None


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shape": -1}, ValueError, "negative dimensions"),
        ({"shape": 2.5}, TypeError, "integer"),
        ({"shape": (2**40, 2**40)}, ValueError, "too big"),
        ({"dtype": object}, TypeError, "Python objects"),
        ({"order": "X"}, ValueError, "'C' or 'F'"),
        ({"strides": (4, 4)}, ValueError, "length"),
        ({"strides": (-4,)}, ValueError, "negative strides"),
    ],
)
def test_bad_constructor_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        GPUArray(**{"shape": 3, "dtype": "f4", **arguments})


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [
        ((7,), "i8"),
        ((0,), "i8"),
        ((2**60, 2**60 - 20, -3), "i8"),
        ((5, 2), "i8"),
        ((0.1, 50, 0.3), "f8"),
        ((0.1, 50, 0.3), "f4"),
        ((9, 0, -1), "u1"),
    ],
)
def test_arange(numbers, dtype):
    expected = np.arange(*numbers, dtype=dtype)
    assert_same(gpuarray.arange(*numbers, dtype=dtype), expected)
    assert_same(gpuarray.arange(*numbers, np.dtype(dtype)), expected)


def test_arange_default_dtypes_and_errors():
    assert gpuarray.arange(0).dtype == np.int64
    assert gpuarray.arange(0.0).dtype == np.float64
    with pytest.raises(ZeroDivisionError):
        gpuarray.arange(0, 5, 0)
    with pytest.raises(ValueError, match="no finite length"):
        gpuarray.arange(np.inf)


def test_conversions_to_the_host():
    host = np.array([1.5, 0], "f4")
    array = to_gpu(host)
    assert (float(array[0]), complex(array[0]), array[0].item()) == (1.5, 1.5, 1.5)
    assert [bool(element) for element in array] == [True, False]
    assert str(array) == str(host)
    assert repr(array) == "GPUArray([1.5, 0. ], dtype=float32, device='cuda:0')"
    assert repr(array[:0]) == "GPUArray([], shape=(0,), dtype=float32, device='cuda:0')"
    assert f"{array[0]:.2f}" == "1.50"
    np.testing.assert_array_equal(np.asarray(array), host, strict=True)


def test_kernels_never_take_an_arrays_value_for_its_address():
    from cudrive.compiler import SourceModule

    module = SourceModule("__global__ void set(long long *x) { *x = 7; }")
    array = to_gpu(np.int64(3))
    assert int(array) == 3
    module.get_function("set")(array, block=(1, 1, 1))
    assert int(array) == 7


def test_results_use_the_operands_allocator():
    pool = tools.DeviceMemoryPool()
    array = to_gpu(np.ones(100, "f4"), allocator=pool.allocate)
    results = [array + array, array + array, array[::2].copy(), gpuarray.zeros_like(array)]
    assert pool.active_blocks == 1 + len(results)
    del results
    assert pool.active_blocks == 1


def test_an_allocator_need_only_return_something_with_int():
    class Owner:
        def __init__(self, nbytes):
            self.memory = driver.mem_alloc(nbytes)

        def __int__(self):
            return int(self.memory)

    array = to_gpu(np.ones(8, "f4"), allocator=Owner)
    assert_same(array + array + array + gpuarray.zeros(8, "f4", Owner), np.full(8, 3, "f4"))
    assert_same(array[:0] + array[:0], np.empty(0, "f4"))


def test_a_view_keeps_its_memory_and_nothing_keeps_it_longer():
    array = to_gpu(np.arange(10, dtype="f4"))
    owner = weakref.ref(array)
    view = array[2:][3:]
    del array
    assert_same(view + view, 2 * np.arange(5, 10, dtype="f4"))
    assert owner() is view.base
    del view
    assert owner() is None


def test_use_after_free_raises():
    array = gpuarray.zeros(4, "f4")
    array + array
    array.gpudata.free()
    for use in (array.get, lambda: array + array, lambda: array[1:]):
        with pytest.raises(driver.LogicError, match="free"):
            use()


def test_wrapping_foreign_memory():
    host = sample(seeded(), (3, 4), "f4")
    memory = driver.to_device(host)
    assert_same(gpuarray.empty((4, 3), "f4", gpudata=memory, order="F"), host.T)
    assert_same(GPUArray(3, "f4", base=memory, gpudata=int(memory) + 4, strides=(16,)), host[:, 1])


def test_arithmetic_keeps_a_subclass():
    class Plain(GPUArray):
        pass

    array = Plain((2, 3), "f4", order="F").fill(2)
    for result in (array + array, array.astype("f4"), 1 - array):
        assert type(result) is Plain
        assert result.flags.f_contiguous
    assert_same(array + array, np.full((2, 3), 4, "f4"))


def test_a_subclass_with_its_own_constructor_and_attributes():
    class Labelled(pycuda_module("gpuarray").GPUArray):
        def __init__(self, label, shape, dtype):
            super().__init__(shape, dtype)
            self.label = label
            self.padding = driver.mem_alloc(self.nbytes + 16)
            self.gpudata = int(self.padding) + 16
            self.nbytes += 16

        def _new_like_me(self, dtype=None):
            return Labelled(self.label, self.shape, dtype or self.dtype)

    host = sample(seeded(), 5, "f4")
    array = Labelled("mine", 5, "f4")
    array.set(host)
    assert array.nbytes == 36
    assert (array + array).label == "mine"
    assert_same(array + array, 2 * host)


@pytest.mark.parametrize("size", [0, 1, 33, 10**4, 10**11])
def test_splay_gives_a_legal_launch(size):
    device = driver.Context.get_device()
    grid, block = gpuarray.splay(size)
    assert gpuarray.splay(size, device) == (grid, block)
    assert grid[1:] + block[1:] == (1, 1, 1)
    assert 1 <= grid[0] <= 65535
    assert 1 <= block[0] <= device.max_threads_per_block
    assert grid[0] * block[0] >= min(size, 10**4)


def test_each_context_has_its_own_kernels():
    for _ in range(2):
        private = driver.Device(0).make_context()
        try:
            array = to_gpu(np.ones(3, "f4"))
            assert_same(array + array, np.full(3, 2, "f4"))
            del array
            gc.collect()
        finally:
            private.detach()


def test_importing_needs_no_driver_and_loads_no_compiler():
    code = """
        import sys
        import cudrive.cumath, cudrive.elementwise, cudrive.gpuarray
        print("cudrive.compiler" in sys.modules)
    """
    assert output_of(code, env={"CUDRIVE_DRIVER": "no-such-library"}) == "False"
