"""One rule for arrays, outputs, streams and overlap, whichever kind of kernel is given them."""

import types

import numpy as np
import pytest
from arrays.cases import assert_same

from cudrive import cumath, driver, gpuarray
from cudrive.elementwise import ElementwiseKernel
from cudrive.gpuarray import to_gpu
from cudrive.reduction import ReductionKernel
from cudrive.scan import InclusiveScanKernel

pytestmark = pytest.mark.usefixtures("context")

HOST = np.arange(8, dtype="i4")
COPY = ElementwiseKernel("int *z, const int *x", "z[i] = x[i]")


def foreign(array, read_only=False):
    interface = {**array.__cuda_array_interface__, "data": (array.ptr, read_only)}
    return types.SimpleNamespace(__cuda_array_interface__=interface, owner=array)


def dot_kernel():
    return ReductionKernel("i4", "0", "a + b", "x[i] * y[i]", "int *x, int *y")


# Each writes to `z` what it computes from `x`.
CALLS = {
    "function": (lambda z, x, **more: gpuarray.maximum(x, 3, z, **more), lambda x: x.clip(3)),
    "cumath": (lambda z, x, **more: cumath.floor(x, z, **more), np.copy),
    "set": (lambda z, x, **more: gpuarray.asarray(z).set(x, **more), np.copy),
    "cumsum": (lambda z, x, **more: gpuarray.cumsum(x, out=z, **more), np.cumsum),
    "scan": (lambda z, x, **more: InclusiveScanKernel("i4", "a + b")(x, z, **more), np.cumsum),
    "kernel": (COPY, np.copy),
}
each_call = pytest.mark.parametrize(("call", "expected"), CALLS.values(), ids=CALLS)


@each_call
def test_other_libraries_arrays_and_streams(call, expected):
    stream = driver.Stream()
    for protocol in (stream.__cuda_stream__, stream.__cuda_stream__()):
        z, theirs = gpuarray.zeros(8, "i4"), types.SimpleNamespace(__cuda_stream__=protocol)
        call(foreign(z), foreign(to_gpu(HOST)), stream=theirs)
        np.testing.assert_array_equal(z.get(stream=theirs), expected(HOST))


@each_call
def test_a_read_only_array_is_read_and_not_written(call, expected):
    z, x = gpuarray.zeros(8, "i4"), to_gpu(HOST)
    with pytest.raises(ValueError, match="read-only"):
        call(foreign(x, read_only=True), z)
    call(z, foreign(x, read_only=True))
    np.testing.assert_array_equal(z.get(), expected(HOST))


@each_call
def test_an_input_that_overlaps_the_output_is_read_first(call, expected):
    host = np.arange(2048, dtype="i4")
    array = to_gpu(host)
    call(array[1:], array[:-1])
    np.testing.assert_array_equal(array.get()[1:], expected(host[:-1]))


def test_other_libraries_arrays_in_operators_reductions_and_fused_functions():
    ours = to_gpu(HOST)
    theirs = foreign(ours, read_only=True)
    assert_same(theirs - 2 * ours, -HOST)
    assert_same(gpuarray.fuse(lambda x: -x)(theirs), -HOST)
    assert gpuarray.sum(theirs).item() == 28
    assert dot_kernel()(theirs, theirs).item() == 140


@pytest.mark.parametrize("orders", ["CF", "FC"])
def test_a_kernel_pairs_c_and_fortran_arrays_by_index(orders):
    host = np.arange(6, dtype="i4").reshape(2, 3)
    z, x = (to_gpu(host.copy(order)) for order in orders)
    assert dot_kernel()(z, x).item() == 55
    COPY(z.fill(0), x)
    assert_same(z, host)
    # Any other use of a pointer counts through its memory.
    ElementwiseKernel("int *z, int *x", "z[i] = *(x + i % n)")(z, x)
    assert z.get().ravel("K").tolist() == x.get().ravel("K").tolist()


@pytest.mark.parametrize("write", ["x[i] += 1", "++x[i]", "atomicAdd(x, 1)", "x[n - 1 - i] = 0"])
def test_the_ways_of_writing_that_are_noticed(write):
    with pytest.raises(ValueError, match="read-only"):
        ElementwiseKernel("int *x", write)(foreign(to_gpu(HOST), read_only=True))


def test_what_is_no_write_and_no_mere_read():
    z, read_only = gpuarray.zeros(8, "i4"), foreign(to_gpu(HOST), read_only=True)
    ElementwiseKernel("int *z, int *x", "z[x[i]] = x[i] == 3 || x[i] >= 7  // x[i] = 0")(
        z, read_only
    )
    assert z.get().tolist() == [0, 0, 0, 1, 0, 0, 0, 1]
    # `y` lies between the elements of `x`, and a copy of it would lose what `clear` writes.
    both = to_gpu(HOST)
    clear = "__device__ void clear(int& v) { v = 0; }"
    ElementwiseKernel("int *x, int *y", "x[i] = y[i]; clear(y[i])", preamble=clear)(
        both[::2], both[1::2]
    )
    assert both.get().tolist() == [1, 0, 3, 0, 5, 0, 7, 0]


def test_arguments_that_contradict_their_declarations_are_refused():
    ones, z = to_gpu(np.ones(8, "f4")), gpuarray.zeros(8, "i4")
    with pytest.raises(TypeError, match="cannot take an array of float32"):
        COPY(z, ones)
    with pytest.raises(ValueError, match="`x` has 7 elements"):
        COPY(z, to_gpu(HOST)[:7])
    with pytest.raises(OverflowError, match=r"`float v`.* does not fit"):
        ElementwiseKernel("float *x, float v", "x[i] = v")(ones, 1e300)
    for array in (ones, to_gpu(np.ones(8, "i8"))):
        with pytest.raises(TypeError, match="scan is for int32"):
            InclusiveScanKernel("i4", "a + b")(array)
    assert (z.get().tolist(), ones.get().tolist()) == ([0] * 8, [1] * 8)


@pytest.mark.parametrize(
    "macro", [{"preamble": "#define EARLY if (i < 2)"}, {"options": ["-DEARLY=if(i<2)"]}]
)
def test_a_guard_in_a_macro_lets_an_array_be_shorter(macro):
    short = gpuarray.zeros(2, "i4")
    ElementwiseKernel("int *x, int *y", "EARLY y[i] = x[i]", **macro)(to_gpu(HOST), short)
    assert_same(short, HOST[:2])


def test_a_scan_takes_the_other_sign_in_silence():
    array = to_gpu(HOST).view("u4")
    assert InclusiveScanKernel("i4", "a + b")(array) is array
    assert_same(array, HOST.cumsum(dtype="u4"))
