"""Reductions that users describe."""

import numpy as np
import pytest
from support import pycuda_module

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.reduction import ReductionKernel
from cudrive.scan import ExclusiveScanKernel
from cudrive.tools import get_or_register_dtype

pytestmark = pytest.mark.usefixtures("context")


def integers(size, seed=0):
    return np.random.default_rng(seed).integers(-50, 50, size, np.int32)


@pytest.fixture
def scaled_dot():
    # The arrays share their names with the operands of reduce_expr, as they often do.
    return ReductionKernel(np.int64, "0", "a + b", "k * a[i] * b[i]", "int k, const int *a, int *b")


@pytest.mark.parametrize("size", [0, 1, 777, 4096, 40_001])
def test_a_map_of_arrays_and_a_scalar(scaled_dot, size):
    x, y = integers(size, 1), integers(size, 2)
    result = scaled_dot(3, gpuarray.to_gpu(x), gpuarray.to_gpu(y))
    assert (result.shape, result.dtype) == ((), np.int64)
    assert result.get() == 3 * x.astype(np.int64) @ y


def test_views(scaled_dot):
    x = integers((90, 60))
    a = gpuarray.to_gpu(x)
    assert scaled_dot(1, a.ravel()[1:], a).get() == x.ravel()[1:] @ x.ravel()[:-1]
    assert scaled_dot(1, a[:, ::2], a[::-1, 30:]).get() == np.vdot(x[:, ::2], x[::-1, 30:])


def test_out_and_stream(scaled_dot):
    x, stream = integers(100), cuda.Stream()
    a, results = gpuarray.to_gpu(x), gpuarray.zeros(3, np.int64)
    out = results[1]
    assert scaled_dot(np.int32(2), a, a, out=out, stream=stream) is out
    stream.synchronize()
    assert results.get().tolist() == [0, 2 * x @ x, 0]


def test_the_default_map_and_arguments():
    x = integers(300)
    assert ReductionKernel(np.int32, 0, "a ^ b")(gpuarray.to_gpu(x)).get() == np.bitwise_xor.reduce(
        x
    )


def test_reduce_expr_and_neutral_see_the_arguments():
    argmax = ReductionKernel(np.int32, "0", "x[a] > x[b] ? a : b", "i", "const int *x")
    x = np.random.default_rng(0).permutation(30_000).astype(np.int32)
    assert argmax(gpuarray.to_gpu(x)).get() == x.argmax()


def test_n_options_and_a_shorter_array_that_is_guarded():
    weighted = ReductionKernel(
        np.int32,
        "0",
        "a + b",
        "i < 2 ? w[i] * n : x[i] * SCALE",
        "int *x, int *w",
        options=["-DSCALE=7", "-std=c++11"],
    )
    x, w = integers(50), integers(2)
    assert weighted(gpuarray.to_gpu(x), gpuarray.to_gpu(w)).get() == 50 * w.sum() + 7 * x[2:].sum()


def test_a_struct_with_constructors():
    preamble = """
    struct extent {
      float low, high;
      int count;
      __device__ extent() : low(1e30f), high(-1e30f), count(0) {}
      __device__ extent(float low, float high, int count) : low(low), high(high), count(count) {}
      __device__ extent(const extent& other) : extent(other.low, other.high, other.count) {}
    };
    __device__ extent join(extent a, extent b) {
      return extent(fminf(a.low, b.low), fmaxf(a.high, b.high), a.count + b.count);
    }
    """
    dtype = get_or_register_dtype("extent", [("low", "f4"), ("high", "f4"), ("count", "i4")])
    measure = ReductionKernel(
        dtype, "extent()", "join(a, b)", "extent(x[i], x[i], 1)", "float *x", preamble=preamble
    )
    x = np.random.default_rng(0).normal(size=20_000).astype(np.float32)
    assert measure(gpuarray.to_gpu(x)).get().item() == (x.min(), x.max(), x.size)


def test_complex_numbers():
    arguments = "pycuda::complex<float> *x"
    norm = ReductionKernel(np.complex64, "0", "a + b", "conj(x[i]) * x[i]", arguments)
    x = (integers(100, 1) + 1j * integers(100, 2)).astype(np.complex64)
    assert norm(gpuarray.to_gpu(x)).get() == np.vdot(x, x)


def test_bad_calls(scaled_dot):
    a = gpuarray.zeros(4, np.int32)
    with pytest.raises(TypeError, match="takes 3 arguments, but 2"):
        scaled_dot(a, a)
    with pytest.raises(TypeError, match="cannot take an array of float32"):
        scaled_dot(1, a, a.view(np.float32))
    with pytest.raises(TypeError, match="needs a GPUArray"):
        scaled_dot(1, a, a.get())
    with pytest.raises(TypeError, match=r"`int k`.* would lose its fraction"):
        scaled_dot(1.5, a, a)
    with pytest.raises(ValueError, match="`b` has 3 elements, but i reaches 3"):
        scaled_dot(1, a, a[:3])
    with pytest.raises(TypeError, match="out has dtype int32"):
        scaled_dot(1, a, a, out=a)
    with pytest.raises(ValueError, match="no element"):
        scaled_dot(1, a, a, out=gpuarray.empty(0, np.int64))


def test_bad_descriptions():
    with pytest.raises(ValueError, match="at least one pointer"):
        ReductionKernel(np.int32, "0", "a + b", "k", "int k")
    with pytest.raises(ValueError, match="needs `neutral`"):
        ReductionKernel(np.int32, None, "a + b")
    with pytest.raises(cuda.CompileError, match=r"a \+ typo"):
        ReductionKernel(np.int32, "0", "a + typo")


@pytest.mark.parametrize(
    ("dtype", "neutral", "combine"),
    [("f4", -np.inf, "max(a, b)"), ("?", True, "a && b"), ("c8", 1 + 0j, "a * b  // Product.")],
)
def test_the_neutral_element_can_be_a_number(dtype, neutral, combine):
    assert ReductionKernel(dtype, neutral, combine)(gpuarray.empty(0, dtype)).item() == neutral


def test_arithmetic_on_the_index_has_64_bits():
    kernel = ReductionKernel("u8", "0", "a + b", "i * 2000000000 + n * 2000000000", "char *x")
    assert kernel(gpuarray.empty(3, "i1")).item() == (3 + 9) * 2_000_000_000


@pytest.mark.parametrize(
    ("dtype", "neutral", "combine"),
    [
        ("i4", "1", "a + b"),
        ("f4", 0.5, "a * b"),
        ("?", "false", "a && b"),
        ("u4", "0", "min(a, b)"),
    ],
)
def test_a_neutral_that_never_is(dtype, neutral, combine):
    with pytest.raises(ValueError, match="is not neutral"):
        ReductionKernel(dtype, neutral, combine)
    with pytest.raises(ValueError, match="is not neutral"):
        ExclusiveScanKernel(dtype, combine, neutral)


@pytest.mark.parametrize(
    ("neutral", "combine", "fine", "result", "spoiled"),
    [
        ("0", "max(a, b)", [-3, 2], 2, [-3, -2]),
        ("0", "max(a, b)", [-3, 0], 0, [-3, -2]),
        ("0", "min(a, b)", [-3, 2], -3, [3, 2]),
        ("7", "a & b", [6, 3], 2, [9, 11]),
    ],
)
def test_a_neutral_that_is_for_some_terms(neutral, combine, fine, result, spoiled):
    kernel = ReductionKernel("i4", neutral, combine)
    assert kernel(gpuarray.to_gpu(np.int32(fine))).item() == result
    with pytest.raises(ValueError, match="not neutral for any of these terms"):
        kernel(gpuarray.to_gpu(np.int32(spoiled)))


def test_a_neutral_that_comes_from_the_arguments():
    x = gpuarray.to_gpu(np.int32([0, 5, 5]))
    started = ReductionKernel("i4", "start", "a + b", "x[i]", "int *x, int start")
    from_array = ReductionKernel("i4", "x[0]", "a + b", "x[i]", "int *x")
    assert started(x, 0).item() == from_array(x).item() == 10
    for call in (lambda: started(x, 1), lambda: from_array(x[1:])):
        with pytest.raises(ValueError, match="is not neutral"):
            call()
    first = ReductionKernel("i4", "n", "min(a, b)", "x[i] > k ? i : n", "int *x, int k")
    assert (first(x, 1).item(), first(x, 9).item()) == (1, 3)


def test_pycudas_two_stages():
    kernel = pycuda_module("reduction").ReductionKernel(
        "i8", "0", "a + b", "k * x[i]", "int *x, int k"
    )
    assert (kernel.stage1_arg_types, kernel.stage2_arg_types) == (["P", "i"], ["P", "P", "i"])
    host = integers(2 * 4 * kernel.block_size + 5)
    x, parts, out = gpuarray.to_gpu(host), gpuarray.empty(3, "i8"), gpuarray.empty((), "i8")
    block, more = (kernel.block_size, 1, 1), {"shared_size": 8 * kernel.block_size}
    kernel.stage1_func((3, 1), block, None, parts.gpudata, x.gpudata, 2, 4, x.size, **more)
    kernel.stage2_func((1, 1), block, None, out.gpudata, parts.gpudata, x.gpudata, 2, 4, 3, **more)
    assert parts.get()[2] == 2 * host[-5:].sum()
    assert out.item() == kernel(x, 2).item() == 2 * host.sum()
