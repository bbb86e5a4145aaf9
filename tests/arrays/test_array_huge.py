"""Arrays with more elements than 32 bits can count."""

import numpy as np
import pytest
from arrays.cases import assert_same

from cudrive import driver, gpuarray
from cudrive.elementwise import ElementwiseKernel

pytestmark = pytest.mark.gpu_only("needs 16 GiB and a GPU's speed")

SIZE = 2**32 + 1001


def pattern(indices):
    return (np.asarray(indices, np.int64) % 251).astype(np.uint8)


def windows(size):
    for start in (0, 2**31 - 500, 2**32 - 500, size - 1000):
        yield slice(start, start + 1000), np.arange(start, start + 1000)


@pytest.fixture
def huge(context):
    driver.free_cached()
    if driver.mem_get_info()[0] < 16 * 2**30:
        pytest.skip("needs 16 GiB of free device memory")
    array = gpuarray.empty(SIZE, np.uint8)
    ElementwiseKernel("unsigned char *x", "x[i] = i % 251")(array)
    yield array
    del array
    driver.free_cached()


@pytest.mark.parametrize("offset", [0, 1])
def test_contiguous_arithmetic(huge, offset):
    total = huge[offset:] + huge[offset:]
    for window, indices in windows(total.size):
        assert_same(total[window], pattern(indices + offset) * np.uint8(2))


def test_strided_arithmetic(huge):
    total = huge + huge[::-1]
    for window, indices in windows(SIZE):
        assert_same(total[window], pattern(indices) + pattern(SIZE - 1 - indices))


def test_take(huge):
    indices = np.array([0, 2**31, 2**32, SIZE - 1, -1])
    assert_same(gpuarray.take(huge, gpuarray.to_gpu(indices)), pattern(indices % SIZE))
