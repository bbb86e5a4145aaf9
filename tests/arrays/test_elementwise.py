"""Element-wise kernels that users write."""

import pickle

import numpy as np
import pytest
from arrays.cases import assert_same, sample, scattered, seeded

from cudrive import driver, gpuarray, tools
from cudrive.elementwise import ElementwiseKernel, get_elwise_kernel
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")

AXPY = ElementwiseKernel("int a, const int *x, int *y", "y[i] += a * x[i]", "axpy")


@pytest.mark.parametrize("size", [0, 1, 1000])
def test_each_element_once(size):
    x, y = sample(seeded(), (2, size), "i4")
    result = to_gpu(y)
    AXPY(3, to_gpu(x), result, stream=driver.Stream())
    assert_same(result, y + 3 * x)


@pytest.mark.parametrize("chosen", [np.s_[:7], np.s_[5:900:7], np.s_[-3:], np.s_[::-3], np.s_[5:2]])
def test_slice_and_range(chosen):
    x, y = sample(seeded(), (2, 1000), "i4")
    result = to_gpu(y)
    AXPY(1, to_gpu(x), result, slice=chosen)
    AXPY(np.int64(2), to_gpu(x), result, range=slice(*chosen.indices(1000)))
    y[chosen] += 3 * x[chosen]
    assert_same(result, y)


def test_views_with_gaps_are_indexed_in_c_order():
    rng = seeded()
    for _ in range(10):
        x, device_x, *_ = scattered(rng, sample(rng, (4, 5), "i4"))
        whole = sample(rng, (5, 8), "i4")
        device_whole = to_gpu(whole)
        AXPY(2, device_x, device_whole.T[::-2])
        whole.T[::-2] += 2 * x
        assert_same(device_whole, whole)


def test_preamble_loop_prep_after_loop_and_options():
    kernel = ElementwiseKernel(
        "int *x, int *total",
        "mine += scaled(x[n - 1 - i])",
        preamble="__device__ int scaled(int v) { return FACTOR * v; }",
        loop_prep="int mine = 0",
        after_loop="atomicAdd(total, mine)  // No semicolon.",
        options=["-DFACTOR=3", "-std=c++11"],
    )
    host, total = sample(seeded(), 500, "i4"), gpuarray.zeros((), "i4")
    kernel(to_gpu(host), total)
    assert total.item() == 3 * host.sum()


def test_complex_half_vector_and_struct_arguments():
    pair = tools.get_or_register_dtype("scale_and_shift", [("scale", "f4"), ("shift", "f4")])
    kernel = ElementwiseKernel(
        "pycuda::complex<float> *z, bool on, pycuda::complex<float> c, float4 v, "
        "scale_and_shift s, __half h",
        "if (on) z[i] = c + (v.w * s.scale + s.shift + __half2float(h))",
        preamble="struct scale_and_shift { float scale, shift; };",
    )
    z = gpuarray.zeros(3, "c8")
    kernel(z, True, 2j, gpuarray.vec.make_float4(1, 2, 3, 4), np.array((10, 1), pair), 0.5)
    assert_same(z, np.full(3, 41.5 + 2j, "c8"))


def test_the_prepared_kernel_covers_any_size_from_any_grid():
    function = get_elwise_kernel(
        [tools.VectorArg("f4", "x"), tools.ScalarArg("f4", "a")], "x[i] += a"
    )
    array = gpuarray.zeros(700, "f4")
    function.prepared_async_call(array._grid, array._block, None, array.gpudata, 1, array.mem_size)
    function.prepared_call((2, 1), (32, 1, 1), array.gpudata, 2, array.size)
    assert_same(array, np.full(700, 3, "f4"))


@pytest.mark.parametrize(
    "text",
    [
        {"operation": "if (i < 2) y[i] = x[i]"},
        {"operation": "EARLY(y[i] = x[i])", "preamble": "#define EARLY(s) if (i < 2) s"},
    ],
)
def test_a_guarded_array_may_be_shorter(text):
    short = gpuarray.zeros(2, "i4")
    ElementwiseKernel("int *x, int *y", **text)(to_gpu(np.arange(1, 9, dtype="i4")), short)
    assert short.get().tolist() == [1, 2]


def test_a_vector_pointer_needs_the_alignment_of_its_c_type():
    kernel = ElementwiseKernel("float4 *x", "x[i] = make_float4(1, 2, 3, 4)")
    floats = gpuarray.zeros(12, "f4")
    for misaligned in (floats[1:9], floats[2:10].view(gpuarray.vec.float4)):
        with pytest.raises(ValueError, match="multiples of 16 bytes"):
            kernel(misaligned, range=slice(2))
    with pytest.raises(ValueError, match="`x` has 0 elements"):
        kernel(floats[::4])
    kernel(floats[4:], range=slice(2))
    assert floats.get().tolist() == [0] * 4 + [1, 2, 3, 4] * 2


def test_a_kernel_can_be_pickled():
    array = to_gpu(np.array([1, 2], "i4"))
    pickle.loads(pickle.dumps(AXPY))(2, array, array)
    assert array.get().tolist() == [3, 6]


def test_the_dtype_check_can_be_switched_off(monkeypatch):
    bits = to_gpu(np.array([1], "i4"))
    AXPY(0, bits, bits)
    monkeypatch.setenv("CUDRIVE_CHECK_ARGS", "0")
    AXPY(1, bits.view("f4"), bits)
    assert bits.item() == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: AXPY(1, x), TypeError, r"axpy\(int a, .* takes 3 arguments, but 2"),
        (lambda x: AXPY(1.5, x, x), TypeError, "`int a`.* would lose its fraction"),
        (lambda x: AXPY(2**31, x, x), OverflowError, "does not fit"),
        (lambda x: AXPY(np.int64(2**31), x, x), OverflowError, "does not fit"),
        (lambda x: AXPY(1, x.get(), x), TypeError, r"`int \*x` needs a GPUArray"),
        (lambda x: AXPY(1, x, x.view("f4")), TypeError, r"`int \*y` cannot take .* float32"),
        (lambda x: AXPY(1, x, x, range=slice(1), slice=slice(1)), TypeError, "not both"),
        (lambda x: AXPY(1, x, x, slice=2), TypeError, r"take a slice\(start, stop, step\), not 2"),
        (lambda x: AXPY(1, x, x[:3]), ValueError, "`y` has 3 elements, but i reaches 3"),
        (lambda x: AXPY(1, x, x, range=slice(1, 6, 2)), ValueError, "4 elements, but i reaches 5"),
        (lambda x: AXPY(1, x, x, range=slice(4, 0, -1)), ValueError, "4 elements, but i reaches 4"),
        (lambda x: ElementwiseKernel("int a", ""), ValueError, "at least one pointer"),
        (lambda x: ElementwiseKernel("int *x", "", premble=""), TypeError, "premble"),
        (lambda x: ElementwiseKernel("int *x", "x[i] = y")(x), driver.CompileError, r"x\[i\] = y"),
    ],
)
def test_misuse(call, error, message):
    with pytest.raises(error, match=message):
        call(gpuarray.zeros(4, "i4"))
