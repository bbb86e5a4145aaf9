"""The device maths library and NVIDIA's header libraries, against NumPy."""

import math

import numpy as np
import pytest
from simulator.kernel_files import load, output

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

T = np.arange(64)
Z = T / 16 + 1j

LIBRARY_RESULTS = {
    "half_pairs": 2 * T + 0.5,
    "brain_floats": -2 * T,
    "complex_numbers": (np.exp(Z) / np.sqrt(Z)).imag,
    "tile_sums": T.reshape(8, 8).sum(1).repeat(8),
    "partition_scans": T % 32 // 4 + 1,
    "block_sum_and_scan": [T.sum(), *np.cumsum(T)[:-1]],
    "block_sort": T - 20,
    "atomic_references": (T < 4) * 16,
}

# Each function is given `x`, which is positive.
MATHS = {
    "sin(x)": np.sin,
    "cos(x * 1048576)": lambda x: np.cos(x * 2**20),
    "tan(x)": np.tan,
    "atan2(x, -x * x)": lambda x: np.arctan2(x, -x * x),
    "exp(-x)": lambda x: np.exp(-x),
    "log1p(x)": np.log1p,
    "pow(x, x / 4)": lambda x: x ** (x / 4),
    "cbrt(x)": np.cbrt,
    "rsqrt(x)": lambda x: x**-0.5,
    "hypot(x, x + x)": lambda x: np.hypot(x, 2 * x),
    "tanh(x)": np.tanh,
    "fmod(x * 64, decltype(x)(3))": lambda x: np.fmod(x * 64, 3),
    "round(x)": lambda x: np.floor(x + 0.5),
    "erf(x)": np.vectorize(math.erf),
    "tgamma(x)": np.vectorize(math.gamma),
}


@pytest.fixture(scope="module")
def libraries(primary_context):
    with primary_context:
        return load("libraries")


@pytest.mark.parametrize("kernel", LIBRARY_RESULTS)
def test_header_libraries(libraries, context, kernel):
    got = output(libraries, kernel, size=64, block=(64,), dtype=np.float32)
    np.testing.assert_allclose(got, LIBRARY_RESULTS[kernel], rtol=1e-6)


@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "float"), (np.float64, "double")])
def test_the_maths_library_is_as_accurate_as_on_a_gpu(context, dtype, name):
    lines = "".join(f"out[{i} * 256 + threadIdx.x] = {call};" for i, call in enumerate(MATHS))
    module = SourceModule(
        f"__global__ void maths({name}* out, {name}* in) {{ auto x = in[threadIdx.x]; {lines} }}"
    )
    x = np.random.default_rng(5).uniform(0.01, 20, 256).astype(dtype)
    got = output(module, "maths", cuda.In(x), size=(len(MATHS), 256), block=(256,), dtype=dtype)
    for row, (call, reference) in zip(got, MATHS.items(), strict=True):
        expected = reference(x.astype(float))
        np.testing.assert_allclose(row, expected, rtol=16 * np.finfo(dtype).eps, err_msg=call)
