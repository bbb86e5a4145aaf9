"""take, put, concatenate and stack."""

import numpy as np
import pytest
from arrays.cases import assert_same, random_shape, sample, scattered, seeded
from support import output_of

from cudrive import driver, gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")


@pytest.mark.parametrize(("dtype", "index"), [("f4", "i4"), (gpuarray.vec.float3, "u1")], ids=str)
def test_take(dtype, index):
    rng = seeded()
    for stream in [None, driver.Stream()] * 10:
        host, array, *_ = scattered(rng, sample(rng, random_shape(rng, 3), dtype))
        lowest = -host.size if index == "i4" else 0
        indices = np.array(rng.integers(lowest, host.size, random_shape(rng, 2)), index)
        assert_same(gpuarray.take(array, to_gpu(indices), stream=stream), np.take(host, indices))


def test_take_into_its_own_source():
    host = sample(seeded(), 1000, "f4")
    order = seeded().permutation(1000).astype("i4")
    array = to_gpu(host)
    assert gpuarray.take(array, to_gpu(order), out=array) is array
    assert_same(array, host[order])


def test_several_arrays_at_once():
    rng = seeded()
    hosts = [sample(rng, 30, "f4"), sample(rng, 30, "i4")]
    arrays = [to_gpu(host) for host in hosts]
    to, start = rng.permutation(20).astype("i4"), rng.integers(0, 20, 20).astype("i4")

    taken = gpuarray.multi_take(arrays, to_gpu(start))
    placed = gpuarray.multi_put(arrays, to_gpu(to), dest_shape=(20,))
    wholes = [gpuarray.zeros(40, host.dtype) for host in hosts]
    outs = [whole[::2] for whole in wholes]
    gpuarray.multi_take_put(arrays, to_gpu(to), to_gpu(start), out=outs, src_offsets=[0, 10])
    for k, host in enumerate(hosts):
        assert_same(taken[k], host[start])
        assert_same(placed[k], host[np.argsort(to)])
        expected = np.zeros(40, host.dtype)
        expected[2 * to] = host[start + 10 * k]
        assert_same(wholes[k], expected)


@pytest.mark.parametrize("bad", [3, -4, 2**31 - 1])
def test_an_index_out_of_bounds_raises_before_anything_is_written(bad):
    values, target = to_gpu(np.ones(3, "f4")), gpuarray.zeros(3, "f4")
    indices = to_gpu(np.array([0, bad, 1], "i4"))
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds .* size 3"):
        gpuarray.take(values, indices, out=target)
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds .* size 3"):
        gpuarray.multi_put([values], indices, out=[target])
    assert_same(target, np.zeros(3, "f4"))


def test_an_index_out_of_bounds_on_a_stream_fails_the_stream():
    code = """
        import numpy as np, cudrive.autoinit
        from cudrive import driver, gpuarray
        stream = driver.Stream()
        try:
            gpuarray.take(gpuarray.zeros(3, "f4"), gpuarray.to_gpu(np.int32([3])), stream=stream)
            stream.synchronize()
        except driver.Error as error:
            print(error)
    """
    assert "assert" in output_of(code).lower()


def test_bad_gather_arguments():
    values, indices = gpuarray.zeros(3, "f4"), gpuarray.zeros(4, "i4")
    with pytest.raises(TypeError, match="must be integers"):
        gpuarray.take(values, values)
    with pytest.raises(ValueError, match="out has shape"):
        gpuarray.take(values, indices, out=values)
    with pytest.raises(TypeError, match="out has dtype"):
        gpuarray.take(values, indices, out=indices)
    with pytest.raises(ValueError, match="4 indices need as many values"):
        gpuarray.multi_put([values], indices, dest_shape=(9,))
    with pytest.raises(ValueError, match="out or dest_shape"):
        gpuarray.multi_put([indices], indices)


def test_concatenate_and_stack():
    rng = seeded()
    for _ in range(30):
        shape = (*random_shape(rng, 2), 3)
        axis = int(rng.integers(-len(shape), len(shape)))
        parts = [scattered(rng, sample(rng, shape, "f4"))[:2] for _ in range(3)]
        hosts, arrays = map(list, zip(*parts, strict=True))
        assert_same(gpuarray.stack(arrays, axis), np.stack(hosts, axis))
        shorter = (slice(None),) * (axis % len(shape)) + (slice(1, None),)
        hosts[1], arrays[1] = hosts[1][shorter], arrays[1][shorter]
        assert_same(gpuarray.concatenate(arrays, axis), np.concatenate(hosts, axis))
        assert_same(gpuarray.concatenate(arrays, None), np.concatenate(hosts, None))


def test_concatenate_promotes():
    hosts = [np.array([1, 2], "f4"), np.array([0.1])]
    assert_same(gpuarray.concatenate(map(to_gpu, hosts)), np.concatenate(hosts))


@pytest.mark.parametrize("name", ["concatenate", "stack"])
@pytest.mark.parametrize(
    ("shapes", "axis"), [([], 0), ([(2, 3), (2, 1)], 0), ([(2, 3), (3,)], 1), ([(2,)], 2)]
)
def test_joining_errors_are_numpys(name, shapes, axis):
    hosts = [np.zeros(shape) for shape in shapes]
    with pytest.raises((ValueError, IndexError)) as numpys:
        getattr(np, name)(hosts, axis)
    with pytest.raises(numpys.type):
        getattr(gpuarray, name)([to_gpu(host) for host in hosts], axis)


def test_several_arrays_are_all_checked_and_read_before_any_is_written():
    indices = to_gpu(np.array([1, 0], "i4"))
    x, y = to_gpu(np.array([1, 2], "f4")), to_gpu(np.array([5, 6], "f4"))
    with pytest.raises(IndexError, match="size 1"):
        gpuarray.multi_take([x, y[:1]], indices, out=[y, x])
    gpuarray.multi_take([x, y], indices, out=[y, x])
    assert (x.get().tolist(), y.get().tolist()) == ([6, 5], [2, 1])


def test_taking_into_a_fortran_array_that_is_also_read():
    host = np.asfortranarray(np.arange(6, dtype="f4").reshape(2, 3))
    indices = np.array([[5, 0, 3], [1, 1, 2]], "i4")
    array = to_gpu(host)
    gpuarray.take(array.T, to_gpu(indices), out=array)
    assert_same(array, host.T.take(indices))
