"""Views have NumPy's shapes, strides, offsets and errors."""

import numpy as np
import pytest
from arrays.cases import assert_same, random_index, random_shape, sample, scattered, seeded

from cudrive import gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")


def assert_same_view(device_view, device, view, host):
    assert_same(device_view, view)
    assert device_view.flags.c_contiguous == view.flags.c_contiguous
    assert device_view.flags.f_contiguous == view.flags.f_contiguous
    if view.size:
        assert device_view.ptr - device.ptr == view.ctypes.data - host.ctypes.data
        for extent, ours, numpys in zip(view.shape, device_view.strides, view.strides, strict=True):
            assert extent == 1 or ours == numpys


def test_chains_of_slices_and_transposes():
    rng = seeded()
    for _ in range(200):
        view = host = sample(rng, random_shape(rng), "f4")
        device_view = device = to_gpu(host)
        for _ in range(2):
            index = random_index(rng, view.shape)
            axes = rng.permutation(view[index].ndim)
            view, device_view = view[index].transpose(axes), device_view[index].transpose(axes)
            assert_same_view(device_view, device, view, host)
        assert_same_view(device_view.squeeze(), device, view.squeeze(), host)
        assert device_view.base is device


def another_shape(rng, size):
    shape = []
    while size > 1 or rng.random() < 0.2:
        shape.append(int(rng.choice([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    if shape and rng.random() < 0.5:
        shape[rng.integers(len(shape))] = -1
    return shape


def test_reshape_copies_only_when_numpy_does():
    rng = seeded()
    views = 0
    for _ in range(300):
        view, device_view, host, device = scattered(rng, sample(rng, random_shape(rng), "f4"))
        shape, order = another_shape(rng, view.size), str(rng.choice(["C", "F", "A"]))
        expected, actual = view.reshape(shape, order=order), device_view.reshape(shape, order=order)
        if np.shares_memory(expected, host):
            views += 1
            assert_same_view(actual, device, expected, host)
        else:
            assert actual.base is not device
            assert_same(actual, expected)
        order = str(rng.choice(["C", "F", "A", "K"]))
        assert_same(device_view.ravel(order), view.ravel(order))
    assert 50 < views < 250


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8", "c8", gpuarray.vec.float4], ids=str)
def test_view_as_another_dtype(dtype):
    host = sample(seeded(), (4, 8), "f4")
    device = to_gpu(host)
    assert_same_view(device[1:].view(dtype), device, host[1:].view(dtype), host)


def test_a_fortran_array_is_resized_along_its_first_axis():
    host = sample(seeded(), (3, 4), "f4")
    assert_same(to_gpu(host.T).view("c8"), host.view("c8").T)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda a: a[2],
        lambda a: a[0, -4],
        lambda a: a[0, 0, 0],
        lambda a: a[..., ...],
        lambda a: a[0.5],
        lambda a: a["x"],
        lambda a: a[::0],
        lambda a: a[1.5:],
        lambda a: a.reshape(4),
        lambda a: a.reshape(-1, -1),
        lambda a: a.reshape(0, -1),
        lambda a: a.reshape(2.0, 3),
        lambda a: a.reshape(6, order="Z"),
        lambda a: a.transpose((0, 0)),
        lambda a: a.transpose((0,)),
        lambda a: a.transpose(0, 2),
        lambda a: a.squeeze(0),
        lambda a: a.view("f8"),
        lambda a: a[:, ::2].view("i2"),
        lambda a: a[0, 0, ...].view("i2"),
        lambda a: len(a[0, 0, ...]),
        lambda a: bool(a),
        lambda a: hash(a),
    ],
)
def test_errors_are_numpys(misuse):
    host = np.zeros((2, 3), "f4")
    with pytest.raises((IndexError, TypeError, ValueError)) as numpys:
        misuse(host)
    with pytest.raises(numpys.type):
        misuse(to_gpu(host))


def test_misaligned_views_are_refused():
    with pytest.raises(ValueError, match="multiples of 4 bytes"):
        gpuarray.zeros(9, "u1")[1:].view("f4")
    with pytest.raises(ValueError, match="multiples of 4 bytes"):
        gpuarray.zeros(2, [("tag", "u1"), ("value", "f4")])["value"]
    with pytest.raises(ValueError, match="multiples of 4 bytes"):
        gpuarray.GPUArray(2, "f4", strides=(6,))


def test_a_complex_view_needs_only_its_parts_aligned():
    host = sample(seeded(), 41, "f4")
    view = to_gpu(host)[1:].view("c8")
    assert_same(view - view[::-1], host[1:].view("c8") - host[1:].view("c8")[::-1])
    assert_same(view - view, np.zeros(20, "c8"))


def test_shape_and_dtype_can_be_assigned():
    host = sample(seeded(), 6, "f4")
    array = to_gpu(host)
    array.shape = (3, -1)
    array.dtype = np.int32
    assert_same(array, host.reshape(3, 2).view("i4"))
    with pytest.raises(ValueError, match="size 6"):
        array.shape = (7,)
