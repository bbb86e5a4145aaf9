"""What Python, and NumPy's own functions, do with an array."""

import copy
import pickle

import numpy as np
import pytest
from arrays.cases import assert_same, sample, seeded

from cudrive import driver, gpuarray
from cudrive.gpuarray import GPUArray, to_gpu

pytestmark = pytest.mark.usefixtures("context")


class Named(GPUArray):
    def __init__(self, names):
        super().__init__(len(names), "f4")
        self.names = names


def through_pickle(array):
    return pickle.loads(pickle.dumps(array))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, through_pickle])
def test_a_duplicate_has_its_own_elements(duplicate):
    host = sample(seeded(), (3, 4), "f4")
    for view in (lambda a: a, lambda a: a.T, lambda a: a[:0:-1], lambda a: a[:0]):
        array = to_gpu(host)
        twin = duplicate(view(array))
        array.fill(0)
        assert_same(twin, view(host))
        assert twin.base is None
        assert twin.flags.c_contiguous == view(host).copy("K").flags.c_contiguous

    named = Named(["x", "y"]).fill(2)
    twin = duplicate(named)
    assert (type(twin), twin.names) == (Named, ["x", "y"])
    assert (twin.names is named.names) == (duplicate is copy.copy)
    assert_same(twin, np.full(2, 2, "f4"))


def test_reductions_are_called_as_numpy_calls_them():
    host = np.arange(6, dtype="f4").reshape(2, 3)
    array = to_gpu(host)
    assert_same(np.sum(array), host.sum())
    assert_same(np.sum(array, 1, keepdims=True), host.sum(1, keepdims=True))
    assert_same(array.sum(0, np.float32), host.sum(0))
    assert_same(array.max((0, 1)), host.max())
    assert_same(np.any(array), host.any())
    assert_same(array.any(driver.Stream()), host.any())
    with pytest.raises(TypeError, match="takes no `out`"):
        np.sum(array, out=np.zeros(()))


def test_membership_and_comparison_with_a_sequence():
    array = to_gpu(np.arange(6, dtype="f4").reshape(2, 3))
    assert [value in array for value in (4, 4.5, None)] == [True, False, False]
    for sequence in ([0, 1, 2], (0, 1, 2)):
        with pytest.raises(TypeError, match="send it there with to_gpu"):
            _ = array == sequence


def test_only_one_element_is_a_number():
    with pytest.raises(TypeError, match="2 elements is not one scalar"):
        float(gpuarray.zeros(2))


def test_assigning_to_the_parts_of_complex_numbers():
    host = sample(seeded(), 6, "c8")
    array = to_gpu(host)
    for each in (host[::2], array[::2]):
        each.real += 1
        each.imag = 5
    assert_same(array, host)
    with pytest.raises(TypeError, match="no imaginary part"):
        gpuarray.zeros(2).imag = 1


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(">f4", 2), (">i4", np.array(3, ">i4")), ("S4", b"ab"), ("m8[s]", np.timedelta64(1, "m"))],
)
def test_filling_a_dtype_that_is_only_stored(dtype, value):
    assert_same(gpuarray.empty(3, dtype).fill(value), np.full(3, value, dtype))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: GPUArray(5, "f4", gpudata=a.gpudata), ValueError, "allocation of 16 bytes"),
        (lambda a: GPUArray(5, "f4", lambda n: a.gpudata), ValueError, "allocation of 16 bytes"),
        (lambda a: GPUArray(1, "f4", lambda n: a.ptr + 1), ValueError, "multiples of 4 bytes"),
        (lambda a: GPUArray(1, "f4", gpudata=np.zeros(1)), TypeError, "not an array"),
        (lambda a: gpuarray.zeros(4, "f4", "F"), TypeError, "allocator must be a function"),
        (lambda a: setattr(a, "strides", (8,)), ValueError, "does not fit"),
        (lambda a: setattr(a, "strides", (-4,)), ValueError, "does not fit"),
        (lambda a: setattr(a, "strides", (2,)), ValueError, "multiples of 4 bytes"),
        (lambda a: a.view(("f4", 2)), TypeError, "is itself an array"),
        (lambda a: a.view(gpuarray.vec.float2) * 2, TypeError, "take its fields"),
    ],
)
def test_misuse(call, error, message):
    with pytest.raises(error, match=message):
        call(gpuarray.zeros(4, "f4"))


def test_a_copy_made_by_ravel_keeps_the_allocator():
    array = gpuarray.zeros((2, 3), "f4", driver.mem_alloc)
    assert array.T.ravel().allocator is driver.mem_alloc


def test_the_gpudata_of_a_view_is_an_address():
    array = gpuarray.zeros((2, 3), "f4")
    for view in (array[0], array[:], array.reshape(6), array.view("i4")):
        assert view.gpudata + 4 == array[0, 1].ptr


@pytest.mark.parametrize("order", ["C", "F"])
def test_getting_into_a_flat_array_gives_a_view_in_the_right_shape(order):
    host, flat = np.arange(6.0).reshape((2, 3), order=order), np.zeros(6)
    result = to_gpu(host).get(flat)
    assert result.base is flat
    np.testing.assert_array_equal(result, host, strict=True)


def test_any_byte_but_zero_is_true():
    host = np.array([0, 1, 2, 255], "u1").view(bool)
    mask = to_gpu(host)
    assert_same(mask.astype("i4"), host.astype("i4"))
    assert_same(~mask, ~host)
    assert_same(mask.sum(), np.int64(3))


def test_a_copy_keeps_fortran_order_and_otherwise_has_c_order():
    array = gpuarray.zeros((4, 3), "f4").T
    assert array.copy().strides == (4, 12)
    assert array.copy("C").strides == (16, 4)
    assert array[:, ::2].copy().strides == (8, 4)


def test_the_factors_of_mul_add_do_not_widen_it():
    array = to_gpu(np.ones(2, "f4"))
    assert_same(array.mul_add(np.float64(2), array, np.int64(1)), np.full(2, 3, "f4"))
