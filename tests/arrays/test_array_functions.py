"""The functions that have NumPy's names and parameters, and bfloat16, against NumPy."""

import itertools
import warnings

import numpy as np
import pytest
from arrays.cases import (
    SOAK,
    assert_same,
    awkward,
    dtypes,
    random_shape,
    reduced_by_numpy,
    sample,
    scattered,
    seeded,
)

from cudrive import cumath, driver, gpuarray
from cudrive.elementwise import ElementwiseKernel
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")

USUAL = {
    "argmin": "f4",
    "argmax": "i1 c8",
    "mean": "u1 f2",
    "var": "c8",
    "std": "i4",
    "prod": "i2 f8",
    "cumsum": "b1 f8",
    "cumprod": "i4",
}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name, usual in USUAL.items() for dtype in dtypes(usual)]
)
def test_along_random_axes_of_random_views(name, dtype):
    rng = seeded(name, dtype)
    for _ in range(20 if SOAK else 3):
        shape = random_shape(rng, 3)
        values = sample(rng, shape, dtype)
        if values.dtype.kind in "fc":  # Nothing cancels or overflows.
            values = np.array(1 + values / 32, dtype)
        host, array, *_ = scattered(rng, values)
        options = {"axis": rng.choice([None, *range(-len(shape), len(shape))])}
        if not name.startswith("cum"):
            options["keepdims"] = rng.random() < 0.5
        expected = reduced_by_numpy(name, host, **options)
        assert_same(getattr(gpuarray, name)(array, **options), expected, ulps=64)
        assert_same(getattr(np, name)(array, **options), expected, ulps=64)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3, 30000), 1),
        ((5, 700), 1),
        ((30000, 2), 0),
        ((300, 2100), 0),
        ((70, 300), 1),
        ((600, 5), 1),
        ((3, 40, 50), 1),
        ((0, 3), 1),
        ((3, 0), 1),
    ],
)
def test_running_sums_of_long_short_and_many_lines(shape, axis):
    host = sample(seeded(), shape, "i4")
    array = to_gpu(host)
    assert array.cumsum(axis, out=array) is array
    assert_same(array, host.cumsum(axis, "i4"))


@pytest.mark.parametrize("shape", [(50000,), (9, 4), (300, 40), (3, 9000)])
def test_the_first_of_equal_extremes_and_nan_win(shape):
    host = seeded().integers(-3, 3, shape).astype("f4")
    for spoilt in (False, True):
        if spoilt:
            host.flat[[host.size // 3, host.size // 2]] = np.nan
        for axis in (None, 0, -1):
            assert_same(to_gpu(host).argmax(axis), host.argmax(axis))
    assert to_gpu(np.full(shape, -np.inf, "f4")).argmax().item() == 0


@pytest.mark.parametrize(("shape", "axis"), [((4099, 12), 1), ((3, 4099), 0)])
def test_many_short_lines(shape, axis):
    host = sample(seeded(), shape, "i4")
    assert_same(to_gpu(host).argmin(axis), host.argmin(axis))


def test_the_variance_of_numbers_far_from_zero():
    host = (1e6 + seeded().standard_normal(40000)).astype("f4")
    assert to_gpu(host).var().item() == pytest.approx(host.astype("f8").var(), rel=1e-5)
    assert to_gpu(np.full(100, 0.1, "f4")).var().item() == 0
    assert np.isnan(to_gpu(np.array([np.inf], "f4")).var().item())


def test_dtype_ddof_out_and_stream():
    host, stream = sample(seeded(), (4, 6), "i4"), driver.Stream()
    array, out = to_gpu(host), gpuarray.empty(6, "f4")
    assert_same(array.std((0, 1), ddof=1.5), host.std((0, 1), ddof=1.5), ulps=8)
    assert_same(array.mean(1, "i4"), host.mean(1, "i4"))
    assert gpuarray.mean(array, 0, out=out, stream=stream) is out
    stream.synchronize()
    assert_same(out, host.mean(0).astype("f4"))
    assert_same(array.sum(0, out=out), host.sum(0).astype("f4"))
    assert_same(array[0].cumsum(0, "i4", out), host[0].cumsum().astype("f4"))
    assert_same(array[0, ::-1].cumsum(out=array[0]), host[0, ::-1].cumsum(dtype="i4"))


@pytest.mark.parametrize(
    "call",
    [
        lambda a: a.argmax((0, 1)),
        lambda a: a[:0].argmin(),
        lambda a: a[:0].argmax(0),
        lambda a: a.mean(2),
        lambda a: a.var((0, 0)),
        lambda a: a.cumsum(-3),
        lambda a: a.cumsum((0, 1)),
        lambda a: a.cumsum(0, out=a[0]),
        lambda a: a.prod(0, out=a),
        lambda a: a.clip(a[:, :2], 1),
        lambda a: a.flatten("X"),
    ],
)
def test_errors_are_numpys(call):
    host = np.zeros((2, 3), "f4")
    with pytest.raises((TypeError, ValueError)) as numpys:
        call(host.copy())
    with pytest.raises(numpys.type):
        call(to_gpu(host))


def test_too_few_elements_warn_as_in_numpy():
    array = to_gpu(np.ones(1, "f4"))
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert np.isnan(array[:0].mean().item())
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert np.isnan(array.var(ddof=1).item())
    assert array[:0].prod().item() == array[0].prod(-1).item() == 1
    assert array[0].argmin(0).item() == 0


@pytest.mark.parametrize("dtype", dtypes("i1 f2 c16"))
def test_nan_and_infinity(dtype):
    host = awkward(dtype)
    if host.dtype.kind == "c":
        host = np.append(host, np.array([complex(1, -np.inf), complex(np.inf, np.nan)], dtype))
    tests = gpuarray.fuse(lambda a: (gpuarray.isnan(a), gpuarray.isinf(a), gpuarray.isfinite(a)))
    for result, test in zip(tests(to_gpu(host)), (np.isnan, np.isinf, np.isfinite), strict=True):
        assert_same(result, test(host))
    assert_same(gpuarray.isnan(to_gpu(host)), np.isnan(host))


def test_clip():
    rng = seeded()
    host, array, *_ = scattered(rng, np.resize(awkward("f4"), (4, 5)))
    row = sample(rng, 5, "f4")
    assert_same(array.clip(to_gpu(row), 1), host.clip(row, 1))
    assert_same(np.clip(array, None, 0.5), host.clip(None, 0.5))
    assert_same(gpuarray.clip(array, a_min=np.nan, out=array), host.clip(np.nan))
    small = to_gpu(np.array([0, 100, 255], "u1"))
    assert_same(small.clip(-5, 1000), small.get())
    assert_same(small.clip(), small.get())


def test_full_and_flatten():
    for value, dtype in [(7, None), (2.5, None), (True, None), (2.5, "i2"), ([1, 2, 3], "f4")]:
        array = gpuarray.full((2, 3), value, dtype, "F")
        assert_same(array, np.full((2, 3), value, dtype))
        assert array.flags.f_contiguous
    assert_same(gpuarray.full_like(array, array[0, 1]), np.full((2, 3), 2, "f4"))
    rng = seeded()
    for order in "CFAK":
        host, array, *_ = scattered(rng, sample(rng, (2, 3, 4), "i4"))
        flat = array.flatten(order)
        array.fill(0)
        assert_same(flat, host.flatten(order))


@pytest.mark.parametrize("dtype", dtypes("f4"))
def test_operands_that_lie_across_the_result(dtype):
    rng = seeded()
    for shape, axes in [((33, 70), (1, 0)), ((40, 2, 13), (2, 1, 0)), ((2, 64, 32), (0, 2, 1))]:
        host = sample(rng, shape, dtype)
        across, expected = to_gpu(host).transpose(axes), host.transpose(axes)
        straight = across.copy("C")
        assert_same(straight, expected)
        assert_same(straight + across[::-1], expected + expected[::-1])


@pytest.mark.parametrize("dtype", dtypes("i1"))
def test_rows_that_are_aligned_and_rows_that_are_not(dtype):
    host = sample(seeded(), (40, 160), dtype)
    array = to_gpu(host)
    for columns in (np.s_[:128], np.s_[1:129], np.s_[16:143]):
        for other in (np.s_[:1, columns], np.s_[:, :1], np.s_[::-1, columns]):
            assert_same(array[:, columns] + array[other], host[:, columns] + host[other])


# bfloat16


@pytest.fixture
def bfloat16():
    return np.dtype(pytest.importorskip("ml_dtypes").bfloat16)


def assert_same_floats(array, expected):
    assert array.dtype == expected.dtype
    np.testing.assert_array_equal(array.get().astype("f8"), np.asarray(expected).astype("f8"))


def test_bfloat16_rounds_as_ml_dtypes_does(bfloat16):
    ties = np.array([0x3F808000, 0x3F818000, 0x7F7FFFFF, 0x7F800001, 0xFFFFFFFF, 1], "u4")
    host = np.concatenate([ties.view("f4"), awkward("f4"), sample(seeded(), 1000, "f4")])
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        short, array = host.astype(bfloat16), to_gpu(host).astype(bfloat16)
        assert_same_floats(array, short)
        half = bfloat16.type(0.3)
        assert_same_floats(array * array[::-1] + 0.3, short * short[::-1] + half)
        assert_same(array < half, short < half)


def test_bfloat16_promotes_and_reduces(bfloat16):
    array = gpuarray.full(1024, 4, bfloat16)
    promoted = {"i1": bfloat16, "i2": "f4", "f2": "f4", "f8": "f8", "c8": "c8"}
    for other, expected in itertools.islice(promoted.items(), None if SOAK else 3):
        assert (array[:0] + gpuarray.empty(0, other)).dtype == expected
    array /= cumath.sqrt(array)
    assert_same_floats(array.sum(), np.array(2048, bfloat16))  # Adding in bfloat16 stops at 512.
    assert_same_floats(array.cumsum()[-1], np.array(2048, bfloat16))
    assert_same_floats(gpuarray.from_dlpack(array), np.full(1024, 2, bfloat16))
    ElementwiseKernel("__nv_bfloat16 *x, __nv_bfloat16 k", "x[i] = k")(array[1:], 0.5)
    assert_same_floats(array[:2], np.array([2, 0.5], bfloat16))
    assert repr(array[0]) == "GPUArray(2, dtype=bfloat16, device='cuda:0')"
