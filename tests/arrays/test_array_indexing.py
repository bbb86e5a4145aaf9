"""Reading and assigning by masks and arrays of indices, and nonzero."""

import numpy as np
import pytest
from arrays.cases import SOAK, assert_same, awkward, dtypes, random_shape, sample, scattered, seeded

from cudrive import driver, gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")
TRIALS = 600 if SOAK else 25


def random_advanced_index(rng, shape):
    """An index with at least one array in it, whose arrays broadcast together."""
    index, axis, picks = [], 0, None
    kinds = ["integers", "mask", "slice", "integer", "new axis", "ellipsis"]
    while axis < len(shape):
        kind, extent = rng.choice(kinds, p=[0.3, 0.15, 0.25, 0.15, 0.05, 0.1]), shape[axis]
        if kind == "mask" and picks is None:
            index.append(rng.random(shape[axis:][: rng.integers(1, 3)]) < 0.6)
            picks = (int(index[-1].sum()),)
            axis += index[-1].ndim - 1
        elif kind in ("integers", "mask"):
            picks = picks or (*random_shape(rng, 1), 3)
            own = [n if rng.random() < 0.8 else 1 for n in picks]
            index.append(rng.integers(-extent, extent, own))
        elif kind == "integer":
            index.append(int(rng.integers(-extent, extent)))
        elif kind == "new axis":
            index.append(None)
            continue
        elif kind == "ellipsis" and not any(entry is Ellipsis for entry in index):
            index.append(...)
            axis += int(rng.integers(-1, 2))
        else:
            index.append(slice(None, None, int(rng.choice([1, 2, -1]))))
        axis += 1
    is_sound = picks is not None and axis == len(shape)
    return tuple(index) if is_sound else random_advanced_index(rng, shape)


def partly_on_device(rng, index):
    return tuple(
        scattered(rng, entry)[1] if isinstance(entry, np.ndarray) and rng.random() < 0.7 else entry
        for entry in index
    )


def test_reading_and_assigning_agree_with_numpy():
    rng = seeded()
    for _ in range(TRIALS):
        shape = (*random_shape(rng, 3), 4)
        host, array, whole, whole_on_device = scattered(rng, sample(rng, shape, "f4"))
        index = random_advanced_index(rng, shape)
        given = partly_on_device(rng, index)
        assert_same(array[given], host[index])

        values = sample(rng, host[index].shape[rng.integers(0, 3) :], "f4")
        host[index] = values
        array[given] = to_gpu(values) if rng.random() < 0.7 else values
        assert_same(whole_on_device, whole)


@pytest.mark.parametrize("dtype", ["u1", "f2", "c16", "S3", gpuarray.vec.float3], ids=str)
def test_any_dtype_moves_and_the_last_of_repeated_indices_wins(dtype):
    rng = seeded()
    size = np.dtype(dtype).itemsize
    host, values = (rng.integers(1, 100, n * 8 * size, "u1").view(dtype) for n in (9, 300))
    host, values = host.reshape(9, 8), values.reshape(300, 8)
    array, rows = to_gpu(host), rng.integers(-9, 9, 300).astype("i1")
    assert_same(array[to_gpu(rows)], host[rows])
    host[rows] = values
    array[to_gpu(rows)] = to_gpu(values)
    assert_same(array, host)


@pytest.mark.parametrize(
    "index",
    [[2, 0], [], [[1], [0]], [True, False, True], True, False, (0, True), ([0], np.int8(1))],
    ids=str,
)
def test_lists_and_python_bools(index):
    host = np.arange(6, dtype="f4").reshape(3, 2)
    array = to_gpu(host)
    assert_same(array[index], host[index])
    host[index] = array[index] = -1
    assert_same(array, host)


@pytest.mark.parametrize("size", [0, 1, 1023, 1024, 1025, 20_000])
def test_masks_of_any_length(size):
    host = sample(seeded(), size, "f4")
    array = to_gpu(host)
    assert_same(array[array > 1], host[host > 1])
    assert_same(array[array > 9], host[host > 9])
    host[host > 1] *= 2
    array[array > 1] *= 2
    host[host < 0] = 7
    array[array < 0] = 7
    assert_same(array, host)


def test_operands_that_overlap_the_target_are_read_first():
    host = seeded().permutation(3000)
    array = to_gpu(host)
    expected = host.copy()
    expected[host] = host[::-1]
    array[array] = array[::-1]
    assert_same(array, expected)
    flags = to_gpu(host % 3 == 0)
    flags[flags[::-1]] = False
    assert_same(flags, (host % 3 == 0) & (host[::-1] % 3 != 0))


def test_values_are_converted_as_in_any_assignment():
    host = np.zeros(4, "i4")
    array = to_gpu(host)
    host[[3, 1]] = [1.9, -2.9]
    array[[3, 1]] = to_gpu(np.array([1.9, -2.9]))
    host[host == 0] = array[array == 0] = 5.5
    assert_same(array, host)
    with pytest.raises(OverflowError):
        array[[0]] = 2**40


@pytest.mark.parametrize("place", [np.asarray, to_gpu])
@pytest.mark.parametrize(
    ("index", "message"),
    [
        (([0, 3], [0, 0]), "index 3 is out of bounds for axis 0 with size 3"),
        ((slice(None), [0, -5]), "index -5 is out of bounds for axis 1 with size 4"),
        ((np.uint64([2**64 - 1]),), f"index {2**64 - 1} is out of bounds"),
        ((np.int64([-(2**63)]),), "out of bounds"),
        (([0, 9], slice(0)), "index 9 is out of bounds"),
        (([True, False],), "along axis 0"),
        (([0, 1], [0, 1, 2]), "could not be broadcast"),
        (([0], [0], [0]), "too many indices"),
        (([0.0],), "float64"),
    ],
)
def test_a_bad_index_raises_and_writes_nothing(place, index, message):
    array = gpuarray.zeros((3, 4), "f4")
    index = tuple(entry if type(entry) is slice else place(np.array(entry)) for entry in index)
    with pytest.raises(IndexError, match=message):
        array[index]
    with pytest.raises(IndexError, match=message):
        array[index] = 1
    assert not array.get().any()


def test_values_that_do_not_fit_are_refused():
    array = gpuarray.zeros((3, 4), "f4")
    with pytest.raises(ValueError, match=r"shape \(3,\) could not be broadcast .* \(2, 4\)"):
        array[[0, 1]] = [1, 2, 3]
    with pytest.raises(ValueError, match="could not be broadcast"):
        array[array == 0] = [1, 2, 3]
    with pytest.raises(TypeError, match="at most one axis"):
        array[array == 0] = array


def test_a_graph_can_gather_and_fill_but_not_select():
    host = np.arange(-3, 3, dtype="f4")
    array, order, stream = to_gpu(host), to_gpu(np.array([5, 0, 4])), driver.Stream()
    array[array < -9] = 0
    array[order]
    with stream, stream.capture() as graph:
        array[array < 0] = 9
        picked = array[order]
        with pytest.raises(driver.LogicError, match="cannot be captured"):
            array[array > 0]
    graph.launch()
    assert picked.get().tolist() == [2, 9, 1]


@pytest.mark.parametrize("dtype", dtypes("b1 f4 c8"))
def test_nonzero(dtype):
    rng = seeded(dtype)
    for stream in [None, driver.Stream()] * 3:
        shape = (*random_shape(rng, 2), 700)
        host, array, *_ = scattered(rng, rng.choice(awkward(dtype)[:11], shape))
        for found in (gpuarray.nonzero(array, stream=stream), array.nonzero()):
            for indices, expected in zip(found, host.nonzero(), strict=True):
                assert_same(indices, expected)


def test_nonzero_of_no_elements_or_no_axes():
    assert [each.shape for each in gpuarray.zeros((2, 0), "f4").nonzero()] == [(0,), (0,)]
    with pytest.raises(ValueError, match="at least one axis"):
        gpuarray.zeros((), "f4").nonzero()
