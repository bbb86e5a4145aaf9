"""PyCBC's array operations in its CUDA scheme, which launches a reduction's stages itself."""

import numpy as np
import pytest
from pycuda import gpuarray

# Long enough for a reduction to take several blocks.
X, Y, WEIGHTS = np.random.default_rng(0).uniform([[-1], [-1], [1]], 2, (3, 5000))


@pytest.fixture(scope="module")
def array():
    """PyCBC's class of arrays, with the scheme's own context current."""
    from pycbc.scheme import CUDAScheme
    from pycbc.types import Array

    with CUDAScheme():
        yield Array


def assert_close(result, expected):
    if hasattr(result, "_data"):
        assert isinstance(result._data, gpuarray.GPUArray)
        result = result.numpy()
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_arithmetic_and_products(array, dtype):
    is_complex = np.dtype(dtype).kind == "c"
    x, y = (each.astype(dtype) for each in ((X + 1j * Y, Y - 1j * X) if is_complex else (X, Y)))
    weights = WEIGHTS.astype(x.real.dtype)
    a, b, w = array(x), array(y), array(weights)
    assert_close(a * b + 2 - a / w, x * y + 2 - x / weights)
    if is_complex:  # For real numbers its kernel does not compile, under PyCUDA either.
        assert_close(a.squared_norm(), abs(x) ** 2)
    assert_close(a.conj().real(), x.real)
    assert_close(a.sum(), x.sum())
    assert_close(a.dot(b), x @ y)
    assert_close(a.inner(b), np.vdot(x, y))
    assert_close(a.weighted_inner(b, w), np.vdot(x, y / weights))
    assert_close(a.abs_max_loc(), (abs(x).max(), abs(x).argmax()))
    assert_close(w.cumsum(), weights.cumsum())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_extremes_and_moving_elements(array, dtype):
    x = X.astype(dtype)
    a = array(x)
    assert (a.min(), a.max(), a.max_loc()) == (x.min(), x.max(), (x.max(), x.argmax()))
    assert_close(a.take(np.array([4, 0, 9])), x[[4, 0, 9]])
    a[10:20] = a[100:110]
    x[10:20] = x[100:110]
    assert_close(a, x)
