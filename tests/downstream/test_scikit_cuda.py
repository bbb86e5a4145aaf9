import importlib

import numpy as np
import pytest
from pycuda import gpuarray

pytestmark = pytest.mark.usefixtures("context")
MATRIX = np.random.default_rng(0).normal(size=(5, 7)).astype(np.float32)


def skcuda(module):
    importlib.import_module("downstream.for_scikit_cuda")
    return importlib.import_module(f"skcuda.{module}")


def assert_close(array, expected):
    np.testing.assert_allclose(array.get(), expected, rtol=1e-5, atol=1e-5)


def test_its_requirements_are_met():
    import pkg_resources

    versions = {each.key: each.version for each in pkg_resources.require("scikit-cuda")}
    assert versions["pycuda"].endswith("+cudrive")


def test_its_own_kernels():
    misc, matrix = skcuda("misc"), gpuarray.to_gpu(MATRIX)
    assert_close(misc.add_matvec(matrix, gpuarray.to_gpu(MATRIX[0])), MATRIX + MATRIX[0])
    assert_close(misc.argmax(matrix, axis=1), MATRIX.argmax(1))
    assert_close(misc.maxabs(matrix), abs(MATRIX).max())
    assert_close(misc.cumsum(matrix[0].copy()), MATRIX[0].cumsum())


def test_integers_divide_as_in_c():
    a, b = gpuarray.to_gpu(np.int32([7, -7])), gpuarray.to_gpu(np.int32([2, 2]))
    assert skcuda("misc").divide(a, b).get().tolist() == [3, -3]


def test_special_functions():
    import scipy.special

    x = np.linspace(0.5, 9, 20)
    sine, cosine = skcuda("special").sici(gpuarray.to_gpu(x))
    assert_close(sine, scipy.special.sici(x)[0])
    assert_close(cosine, scipy.special.sici(x)[1])


@pytest.mark.gpu_only("cuBLAS and cuFFT need a GPU")
def test_cublas_and_cufft():
    linalg, misc, fft = skcuda("linalg"), skcuda("misc"), skcuda("fft")
    linalg.init()
    matrix = gpuarray.to_gpu(MATRIX)
    assert_close(linalg.dot(matrix, matrix, transb="T"), MATRIX @ MATRIX.T)
    assert_close(linalg.transpose(matrix), MATRIX.T)
    assert_close(misc.sum(matrix, axis=0), MATRIX.sum(0))
    assert_close(misc.var(matrix, axis=1), MATRIX.var(1))
    spectrum = gpuarray.empty((5, 4), np.complex64)
    fft.fft(matrix, spectrum, fft.Plan(MATRIX.shape, np.float32, np.complex64))
    assert_close(spectrum, np.fft.rfft2(MATRIX))
    misc.shutdown()
