"""cumath gives NumPy's values and types."""

import numpy as np
import pytest
from arrays.cases import SOAK, assert_same, awkward, dtypes, operand_pairs, sample, seeded

from cudrive import cumath, driver, gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")

UNARY = {
    "acos": "f4 c8",
    "asin": "f8 c8",
    "atan": "f4 c8",
    "ceil": "f2",
    "cos": "f8",
    "cosh": "f4",
    "exp": "f4 c8",
    "fabs": "f4",
    "floor": "f8",
    "log": "f4",
    "log10": "f8",
    "sin": "f4",
    "sinh": "f4",
    "sqrt": "f2 i4 c16",
    "tan": "f8",
    "tanh": "f4",
}


def values(dtype):
    return np.concatenate([awkward(dtype), sample(seeded(dtype), 60, dtype)])


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name, usual in UNARY.items() for dtype in dtypes(usual)]
)
def test_unary(name, dtype):
    host = values(dtype)
    numpys = getattr(np, {"acos": "arccos", "asin": "arcsin", "atan": "arctan"}.get(name, name))
    if host.dtype.kind == "c" and name in ("ceil", "floor", "fabs"):
        with pytest.raises(TypeError):
            getattr(cumath, name)(to_gpu(host))
        return
    with np.errstate(all="ignore"):
        expected = host if name in ("ceil", "floor") and host.dtype.kind in "biu" else numpys(host)
    assert_same(getattr(cumath, name)(to_gpu(host)), expected, ulps=8)


REALS = ["f2", "f4", "f8"] if SOAK else ["f4"]


@pytest.mark.parametrize("dtype", [*REALS, "i4"])
def test_fmod(dtype):
    left, right = operand_pairs(seeded(), dtype, dtype)
    with np.errstate(all="ignore"):
        expected = np.fmod(left, right)
    assert_same(cumath.fmod(to_gpu(left), to_gpu(right)), expected)


@pytest.mark.parametrize("dtype", REALS)
def test_taking_numbers_apart_and_back(dtype):
    host = values(dtype)
    for ours, numpys in zip(cumath.modf(to_gpu(host)), np.modf(host), strict=True):
        assert_same(ours, numpys)
    significand, exponent = cumath.frexp(to_gpu(host))
    assert_same(significand, np.frexp(host)[0])
    assert_same(exponent, np.where(np.isfinite(host), np.frexp(host)[1], np.int32(0)))
    assert_same(cumath.ldexp(significand, exponent), host)
    assert_same(cumath.ldexp(significand, to_gpu(exponent.get().astype(dtype))), host)


def test_out_and_stream_by_position_or_keyword():
    host = values("f4")
    array, stream = to_gpu(host), driver.Stream()
    out = gpuarray.empty_like(array)
    assert cumath.fabs(array, out) is cumath.fabs(array, stream, out=out) is out
    assert_same(out, np.fabs(host))
    assert_same(cumath.fabs(array, stream=stream), np.fabs(host))
    with pytest.raises(TypeError, match="out twice"):
        cumath.fabs(array, out, out=out)
