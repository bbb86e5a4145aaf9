"""Inclusive and exclusive scans, against NumPy and plain loops."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import numpy as np
import pytest
from arrays.cases import dtypes
from numpy.testing import assert_array_equal

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.scan import ExclusiveScanKernel, InclusiveScanKernel
from cudrive.tools import get_or_register_dtype

pytestmark = pytest.mark.usefixtures("context")

TILE = 12_288  # Of four-byte elements.


def integers(size, dtype=np.int32, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, size).astype(dtype)


@pytest.fixture
def cumsum():
    return InclusiveScanKernel(np.int32, "a + b")


@pytest.mark.parametrize("size", [0, 1, 5, 129, 1537, TILE, TILE + 1, 3 * TILE - 7])
def test_sums_at_sizes_around_a_warp_and_a_tile(cumsum, size):
    x = integers(size)
    a = gpuarray.to_gpu(x)
    exclusive = ExclusiveScanKernel(np.int32, "a + b", "0")(a, "new")
    assert_array_equal(exclusive.get(), x.cumsum() - x)
    assert cumsum(a) is a
    assert_array_equal(a.get(), x.cumsum())


@pytest.mark.parametrize("dtype", dtypes("u1 f8 c16"))
def test_other_types(dtype):
    x = integers(TILE + 100, dtype)
    result = InclusiveScanKernel(dtype, "a + b")(gpuarray.to_gpu(x))
    assert_array_equal(result.get(), x.cumsum(dtype=dtype), strict=True)


def test_operands_keep_their_order_through_two_levels_of_tiles():
    x = integers(34 * TILE)
    x[np.random.default_rng(1).random(x.size) < 0.9999] = 0
    last_nonzero = x[np.maximum.accumulate(np.where(x, np.arange(x.size), 0))]
    assert_array_equal(
        InclusiveScanKernel(np.int32, "b ? b : a")(gpuarray.to_gpu(x)).get(), last_nonzero
    )


def test_a_struct_whose_operator_does_not_commute():
    preamble = """
    struct affine { unsigned scale, shift, steps; };
    __device__ affine then(affine f, affine g) {
      return {f.scale * g.scale, f.shift * g.scale + g.shift, f.steps + g.steps};
    }
    """

    def then(f, g):
        return f[0] * g[0] % 2**32, (f[1] * g[0] + g[1]) % 2**32, f[2] + g[2]

    dtype = get_or_register_dtype("affine", [("scale", "u4"), ("shift", "u4"), ("steps", "u4")])
    x = np.ones(33 * 3072 + 5, dtype)
    x["scale"], x["shift"] = np.random.default_rng(0).integers(2**32, size=(2, x.size)) | 1
    scan = ExclusiveScanKernel(dtype, "then(a, b)", "{1, 0, 0}", preamble=preamble)
    expected = list(accumulate(x[:-1].tolist(), then, initial=(1, 0, 0)))
    assert scan(gpuarray.to_gpu(x)).get().tolist() == expected


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[1:], np.s_[1:]),
        (np.s_[::-1], np.s_[::-1]),
        (np.s_[::2], np.s_[1::2]),
        (np.s_[:-4], np.s_[4:]),
        (np.s_[:], np.s_[::-1]),
    ],
)
def test_views_and_overlap(cumsum, source, target):
    x = integers(TILE + 2000)
    a = gpuarray.to_gpu(x)
    cumsum(a[source], a[target])
    x[target] = x[source].cumsum()
    assert_array_equal(a.get(), x)


def test_a_graph_replays_a_scan(cumsum):
    a, stream = gpuarray.empty(2 * TILE, np.int32), cuda.Stream()
    with stream.capture() as graph:
        out = cumsum(a, "new", stream=stream)
    for seed in range(2):
        x = integers(a.size, seed=seed)
        a.set(x)
        graph.launch(stream)
        stream.synchronize()
        assert_array_equal(out.get(), x.cumsum())


def test_threads_and_streams_share_one_kernel(context, cumsum):
    def check(seed):
        with context:
            x, stream = integers(2 * TILE, seed=seed), cuda.Stream()
            a = gpuarray.to_gpu(x)
            results = [cumsum(a, "new", stream=stream) for _ in range(2)]
            stream.synchronize()
            return all(np.array_equal(result.get(), x.cumsum()) for result in results)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(check, range(3)))


def test_bad_input(cumsum):
    a = gpuarray.zeros(4, np.int32)
    with pytest.raises(TypeError, match="input_ary has dtype float32"):
        cumsum(a.view(np.float32))
    with pytest.raises(TypeError, match="output_ary must be a GPUArray"):
        cumsum(a, a.get())
    with pytest.raises(ValueError, match="4 elements, but output_ary 3"):
        cumsum(a, a[:3])
    with pytest.raises(ValueError, match="one dimension"):
        cumsum(a.reshape(2, 2))
    with pytest.raises(ValueError, match="'new'"):
        cumsum(a, "fresh")
    with pytest.raises(ValueError, match="needs `neutral`"):
        ExclusiveScanKernel(np.int32, "a + b", None)
    padded = get_or_register_dtype("padded", [("tag", "i1"), ("value", "i4")])
    with pytest.raises(cuda.CompileError, match="differ in size"):
        InclusiveScanKernel(padded, "b", preamble="struct padded { char tag; int value; };")


@pytest.mark.gpu_only("needs blocks that run at the same time")
def test_float_scans_are_accurate_and_repeat_exactly():
    x = np.random.default_rng(0).random(2**24 + 3, np.float32)
    scan, a = InclusiveScanKernel(np.float32, "a + b"), gpuarray.to_gpu(x)
    first, *others = (scan(a, "new", stream=cuda.Stream()) for _ in range(6))
    cuda.Context.synchronize()
    np.testing.assert_allclose(first.get(), x.cumsum(dtype=float), rtol=1e-6)
    assert all(gpuarray.all(other == first).get() for other in others)


@pytest.mark.gpu_only("needs 4 GiB")
def test_more_than_2_to_the_32_elements():
    # No power of two is a multiple of 251, so a tile that is lost or counted twice shows.
    periods, period = 2**32 // 251 + 9, (np.arange(1, 252) % 251).astype(np.uint8)
    a = gpuarray.empty(251 * periods, np.uint8).fill(1)
    InclusiveScanKernel(np.uint8, "(a + b) % 251")(a)
    for reduce in (gpuarray.min, gpuarray.max):
        assert_array_equal(reduce(a.reshape(periods, 251), axis=0).get(), period)


def test_a_misaligned_vector_array_is_refused():
    scan = InclusiveScanKernel(gpuarray.vec.int2, "make_int2(a.x + b.x, a.y + b.y)")
    with pytest.raises(ValueError, match="multiples of 8 bytes"):
        scan(gpuarray.zeros(5, "i4")[1:].view(gpuarray.vec.int2))


def test_a_neutral_must_be_neutral_for_the_data():
    scan = ExclusiveScanKernel(np.int32, "max(a, b)", "3")
    for kernel in (scan, pickle.loads(pickle.dumps(scan))):
        assert kernel(gpuarray.to_gpu(np.int32([3, 1, 7, 2]))).get().tolist() == [3, 3, 3, 7]
        a = gpuarray.to_gpu(np.int32([1, 2, 7, 2]))
        with pytest.raises(ValueError, match="not neutral for the first element"):
            kernel(a)
        assert a.get().tolist() == [1, 2, 7, 2]
        assert kernel(a[2::-1], "new").get().tolist() == [3, 7, 7]
