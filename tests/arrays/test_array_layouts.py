"""Arithmetic and copies are right for any strides, alignment, broadcasting and overlap."""

import numpy as np
import pytest
from arrays.cases import assert_same, random_shape, sample, scattered, seeded

from cudrive import driver, gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")


def stretchable(rng, shape):
    """A random shape that broadcasts to `shape`."""
    return tuple(1 if rng.random() < 0.2 else n for n in shape[int(rng.random() < 0.3) :])


def test_broadcast_arithmetic_on_views():
    rng = seeded()
    for _ in range(150):
        shape = random_shape(rng)
        left, device_left, *_ = scattered(rng, sample(rng, stretchable(rng, shape), "f4"))
        right, device_right, *_ = scattered(rng, sample(rng, stretchable(rng, shape), "f4"))
        # The second call takes the operators' short path.
        for _ in range(2):
            assert_same(device_left + device_right, left + right)


def test_in_place_arithmetic_touches_only_the_view():
    rng = seeded()
    for _ in range(100):
        shape = random_shape(rng)
        view, device_view, whole, device_whole = scattered(rng, sample(rng, shape, "f4"))
        other, device_other, *_ = scattered(rng, sample(rng, stretchable(rng, shape), "f4"))
        view += other
        device_view += device_other
        assert_same(device_whole, whole)


def test_six_axes():
    host = sample(seeded(), (2, 3, 2, 3, 2, 3), "f4")
    axes = (4, 1, 0, 5, 2, 3)
    assert_same(to_gpu(host).transpose(axes).copy(), host.transpose(axes))


@pytest.mark.parametrize("dtype", ["i1", "f4"])
def test_every_alignment_and_tail(dtype):
    host = sample(seeded(), 4200, dtype)
    for offset in (0, 1, 2, 16):
        for size in (1, 3, 16, 17, 1023, 1025, 4097):
            array, expected = to_gpu(host), host.copy()
            array[offset : offset + size] += to_gpu(host[:size])
            expected[offset : offset + size] += host[:size]
            assert_same(array, expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_results_keep_their_operands_order(order):
    host = np.asarray(sample(seeded(), (3, 4), "f4"), order=order)
    array = to_gpu(host)
    for result in (array, array + array, array.astype("f4"), gpuarray.zeros_like(array)):
        assert result.strides == result.get().strides == host.strides
    assert array.copy("C").flags.c_contiguous


OVERLAPS = [
    (np.s_[1:], np.s_[:-1]),
    (np.s_[:-1], np.s_[1:]),
    (np.s_[:], np.s_[::-1]),
    (np.s_[:, :], np.s_[0]),
    (np.s_[:, :], np.s_[:1, :1]),
    (np.s_[:, 1:], np.s_[:, :-1]),
    (np.s_[::2], np.s_[:20]),
]


@pytest.mark.parametrize(("target", "source"), OVERLAPS)
def test_overlapping_operands(target, source):
    host = sample(seeded(), (40, 40), "f4")
    array = to_gpu(host)
    host[target] += host[source]
    array[target] += array[source]
    assert_same(array, host)
    host[target] = host[source].copy()
    array[target] = array[source]
    assert_same(array, host)


def test_adding_the_transpose_in_place():
    host = sample(seeded(), (40, 40), "f4")
    array = to_gpu(host)
    array += array.T
    assert_same(array, host + host.T)


def test_an_output_that_overlaps_itself_is_refused():
    cell = gpuarray.zeros(1, "f4")
    repeated = gpuarray.GPUArray(5, "f4", base=cell, gpudata=cell.gpudata, strides=(0,))
    assert_same(repeated, np.zeros(5, "f4"))
    with pytest.raises(ValueError, match="overlap one another"):
        repeated += repeated


STRUCT = np.dtype([("weight", "f8"), ("count", "i2"), ("flag", "?")], align=True)


@pytest.mark.parametrize("dtype", ["f4", gpuarray.vec.float3], ids=["float", "float3"])
def test_get_set_and_copy_between_any_layouts(dtype):
    rng = seeded()
    for _ in range(60):
        shape = random_shape(rng)
        view, device_view, whole, device_whole = scattered(rng, sample(rng, shape, dtype))
        assert_same(device_view, view)
        assert_same(device_view.copy(), view)
        assert_same(device_view.reverse(), np.flip(view))

        other, device_other, *_ = scattered(rng, sample(rng, shape, dtype))
        device_view.set(other if rng.random() < 0.5 else device_other)
        view[...] = other
        assert_same(device_whole, whole)

        landing, _, around, untouched = scattered(rng, np.zeros(shape, dtype))
        assert device_view.get(landing) is landing
        np.testing.assert_array_equal(landing, view)
        landing[...] = 0
        assert_same(untouched, around)


@pytest.mark.parametrize(
    "dtype", [">i4", "M8[s]", {"names": ["x"], "formats": ["i4"], "offsets": [4], "itemsize": 12}]
)
def test_dtypes_without_arithmetic_can_be_moved(dtype):
    host = np.arange(6).astype(dtype)
    assert_same(to_gpu(host)[::-2], host[::-2])


def test_structs_are_filled_selected_and_split_into_fields():
    host = sample(seeded(), 9, STRUCT)
    array = to_gpu(host)
    for each in (host, array):
        each[2:5] = (1.5, 7, True)
        each["count"][::2] = 3
    assert_same(array, host)
    assert_same(array["weight"], host["weight"])
    chosen = gpuarray.where(array["flag"].copy(), array, np.zeros((), STRUCT))
    assert_same(chosen, np.where(host["flag"], host, np.zeros((), STRUCT)))
    value = gpuarray.vec.make_float3(1, 2, 3)
    assert_same(gpuarray.empty(4, value.dtype).fill(value), np.full(4, value))


def test_assignment_converts_and_broadcasts():
    host = np.zeros((3, 4), "f4")
    array = to_gpu(host)
    for index, value in [(0, 5), (np.s_[:, 1], [1, 2, 3]), (np.s_[1:], np.arange(4.0)[None, None])]:
        host[index] = array[index] = value
    assert_same(array, host)
    with pytest.raises(ValueError, match="broadcast"):
        array[0] = [1, 2, 3]


def test_transfers_on_a_stream():
    stream = driver.Stream()
    pinned = driver.pagelocked_empty((6, 8), np.float32)
    pinned[...] = sample(seeded(), (6, 8), "f4")
    array = gpuarray.to_gpu_async(pinned, stream=stream)
    array[::2].set_async(pinned[3:], stream)
    landing = array.T.get_async(stream, driver.pagelocked_empty((8, 6), np.float32))
    stream.synchronize()
    expected = pinned.copy()
    expected[::2] = pinned[3:]
    np.testing.assert_array_equal(landing, expected.T)
    pagelocked = array.get(pagelocked=True, stream=stream)
    assert isinstance(pagelocked.base, driver.HostPointer)
    np.testing.assert_array_equal(pagelocked, expected)


def test_get_and_set_take_another_shape_but_no_other_size_or_dtype():
    array = gpuarray.empty((2, 3), "f4")
    array.set(np.arange(6, dtype="f4"))
    array.get(host := np.empty((3, 2), "f4"))
    np.testing.assert_array_equal(host, [[0, 1], [2, 3], [4, 5]])
    for method in (array.get, array.set):
        with pytest.raises(ValueError, match="sizes differ"):
            method(np.empty(5, "f4"))
        with pytest.raises(TypeError, match="float32 and float64"):
            method(np.empty((2, 3)))


def test_a_captured_graph_replays_with_its_temporaries():
    stream = driver.Stream()
    host = sample(seeded(), 50, "f4")
    array = to_gpu(host)
    with stream.capture() as graph:
        gpuarray.maximum(array[1:], array[:-1], out=array[1:], stream=stream)
    for _ in range(3):
        bystander = to_gpu(host[1:] * 0)
        graph.launch(stream)
        stream.synchronize()
        host[1:] = np.maximum(host[1:], host[:-1])
        assert_same(bystander, np.zeros(49, "f4"))
    assert_same(array, host)
