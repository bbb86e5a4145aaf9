import numpy as np
import pytest

random = np.random.default_rng(0)


@pytest.fixture(scope="module")
def thread():
    from reikna import cluda

    thread = cluda.cuda_api().Thread.create()
    yield thread
    thread.release()


def computed(thread, computation, *inputs):
    output = thread.empty_like(computation.parameter.output)
    computation.compile(thread)(output, *map(thread.to_device, inputs))
    return output.get()


@pytest.mark.parametrize("shape", [(4, 64), (15,)])
def test_fft(thread, shape):
    from reikna.fft import FFT

    x = (random.normal(size=shape) + 1j * random.normal(size=shape)).astype(np.complex64)
    np.testing.assert_allclose(computed(thread, FFT(x), x), np.fft.fftn(x), atol=1e-4)


def test_matrix_product(thread):
    from reikna.linalg import MatrixMul

    a, b = random.normal(size=(20, 33)), random.normal(size=(33, 7))
    np.testing.assert_allclose(computed(thread, MatrixMul(a, b), a, b), a @ b)


def test_reduction_scan_and_transpose(thread):
    from reikna.algorithms import Reduce, Scan, Transpose, predicate_sum

    x = random.integers(100, size=(9, 300), dtype=np.int32)
    add = predicate_sum(x.dtype)
    assert computed(thread, Reduce(x, add, axes=(1,)), x).tolist() == x.sum(1).tolist()
    assert computed(thread, Scan(x, add, axes=(1,)), x).tolist() == x.cumsum(1).tolist()
    assert computed(thread, Transpose(x), x).tolist() == x.T.tolist()
