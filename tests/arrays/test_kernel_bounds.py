"""Users' kernels stay inside their arrays, however their statements are spelled."""

import numpy as np
import pytest
from arrays.cases import assert_same

from cudrive import driver, gpuarray
from cudrive.elementwise import ElementwiseKernel
from cudrive.gpuarray import to_gpu
from cudrive.reduction import ReductionKernel

pytestmark = pytest.mark.usefixtures("context")

PREAMBLE = """
#define AT(array, k) (array)[k]
__device__ void put(int *p, size_t k, int v) { p[k] = v; }
__device__ __noinline__ void put_far(int *p, size_t k, int v) { p[k] = v; }
"""
HOST = np.arange(1, 9, dtype="i4")


def kernel(statement, **more):
    return ElementwiseKernel("int *x, int *y, int k", statement, preamble=PREAMBLE, **more)


def fenced(size):
    """An array of zeros, and a function that says whether the memory around it is untouched."""
    whole = gpuarray.zeros(size + 16, "i4")
    return whole[8:-8], lambda: not (whole[:8].get().any() or whole[-8:].get().any())


# Each puts x[i] in y[i + k].
@pytest.mark.parametrize(
    "statement",
    [
        "y[i + k] = x[i]",
        "AT(y, i + k) = x[i]",
        "int *p = &y[0]; p += k; *(p + i) = x[i]",
        "put(y + k, i, x[i])",
        "put_far(y + k, i, x[i])",
        "int j = i; if (x[j] > 0) atomicAdd(y + j + k, x[j])",
        "int *both[] = {x, y, x}; both[x[i] < 99][i + k] = x[i]",
        "y[x[i] - 1 + k] = x[i]",
        "memcpy(y + i + k, x + i, sizeof(int))",
    ],
)
def test_a_write_past_either_end_is_refused_and_not_made(statement):
    shift, x = kernel(statement), to_gpu(HOST)
    y, is_untouched = fenced(9)
    for _ in range(2):
        shift(x, y.fill(0), 1)
        assert y.get().tolist() == [0, *HOST]
    for k, index in ((2, 9), (-1, -1)):
        with pytest.raises(ValueError, match=rf"`y` has 9 elements, but .* writes y\[{index}\]"):
            shift(x, y, k)
    with pytest.raises(ValueError, match="`y` has 8 elements"):
        shift(x, y[:8], 1)
    assert is_untouched()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("y[i] = x[i + 1]", r"reads x\[8\]"),
        ("y[i] = x[i - 1]", r"reads x\[-1\]"),
        ("y[i] = x[n - i]", r"reads x\[8\]"),
        ("y[2 * i] = x[i]", r"writes y\[14\]"),
        ("y[i] = x[8]", r"reads x\[8\]"),
        ("((double *)y)[i] = x[i]", r"writes y\[14\]"),
    ],
)
def test_what_is_sure_to_leave_an_array_is_refused_before_anything_is_written(statement, message):
    y = gpuarray.zeros(8, "i4")
    with pytest.raises(ValueError, match=message):
        kernel(statement)(to_gpu(HOST), y, 0)
    assert not y.get().any()


@pytest.mark.parametrize(
    "text",
    [
        {"statement": "if (k) y[i] = x[i + 1]"},
        {"statement": "int j = 0; while (x[j] < 99) ++j; y[i] = j"},
        {"statement": "y[i] = x[(size_t)k << 60 | (size_t)k << 53]"},
        {"statement": "y[i] = 0", "after_loop": "y[n] = 1"},
        {"statement": "y[i] = 1", "loop_prep": "y += k"},
    ],
)
def test_other_ways_of_leaving_an_array(text):
    y, is_untouched = fenced(8)
    with pytest.raises(ValueError, match=r"has 8 elements|far outside"):
        kernel(**text)(to_gpu(HOST), y, 1)
    assert is_untouched()


def test_an_array_does_not_run_on_into_its_neighbour():
    both = to_gpu(np.arange(16, dtype="i4"))
    with pytest.raises(ValueError, match=r"reads x\[8\]"):
        kernel("y[i] = x[i + k]")(both[:8], both[8:], 1)


def test_a_call_that_passed_says_nothing_of_other_data():
    cases = " ".join(f"case {k}: y[i + {k}] = {k * k}; break;" for k in range(9))
    scatter, y = kernel(f"switch (x[i]) {{ {cases} }}"), gpuarray.zeros(8, "i4")
    scatter(gpuarray.zeros(8, "i4"), y, 0)
    with pytest.raises(ValueError, match="`y` has 8 elements"):
        scatter(gpuarray.full(8, 1, "i4"), y, 0)


def test_ranges_and_slices():
    add, x = kernel("if (x[i] > 0) y[i] += x[i]"), to_gpu(HOST)
    y, is_untouched = fenced(4)
    add(x, y, 0, slice=slice(4))
    add(x, y, 0, range=slice(3, -1, -1))
    assert_same(y, 2 * HOST[:4])
    for chosen in ({"slice": slice(-4, None)}, {"range": slice(-1, 2)}, {"range": slice(9, 0, -9)}):
        with pytest.raises(ValueError, match="elements, but"):
            add(x, y, 0, **chosen)
    assert is_untouched()


@pytest.mark.parametrize("size", [1, 2, 8])
def test_differences_stop_at_the_end_of_the_output(size):
    y, is_untouched = fenced(size - 1)
    kernel("y[i] = (x[i + 1] - x[i]) * n")(to_gpu(HOST[:size] ** 2), y, 0)
    assert_same(y, np.diff(HOST[:size] ** 2) * np.int32(size))
    assert is_untouched()


def test_pointer_arithmetic_on_views_with_gaps():
    x, whole = to_gpu(HOST), gpuarray.zeros(16, "i4")
    reverse = kernel("const int *first = &x[0]; put(y, i + k, first[i])")
    reverse(x[::-1], whole[::2], 0)
    assert whole.get().tolist() == [each for value in HOST[::-1] for each in (value, 0)]
    with pytest.raises(ValueError, match="`y` has 8 elements"):
        reverse(x[::-1], whole[::2], 1)


def test_outputs_that_overlap():
    both, whole = kernel("x[i] += 1; y[i] += 2"), gpuarray.zeros(4, "i4")
    both(whole[::2], whole[::2], 0)
    both(whole[::2], whole[1::2], 0)
    assert whole.get().tolist() == [4, 2, 4, 2]
    with pytest.raises(ValueError, match="elements in common"):
        both(whole[::2], whole[:2], 0)


def test_an_input_that_is_also_the_output_is_read_first():
    host = np.arange(2000, dtype="i4")
    array = to_gpu(host)
    kernel("y[i] = x[n - 1 - i]")(array, array, 0)
    assert_same(array, host[::-1])


def test_a_table_of_addresses():
    x, table = to_gpu(HOST), gpuarray.zeros(4, "u8")
    ElementwiseKernel("unsigned long long *table, int *x", "table[i] = (size_t)(x + 2 * i)")(
        table, x
    )
    assert table.get().tolist() == [x.ptr + 8 * k for k in range(4)]


def test_a_checked_kernel_in_a_graph():
    gather, stream = kernel("y[i] = x[x[i] - 1] + k"), driver.Stream()
    x, y = to_gpu(HOST[::-1].copy()), gpuarray.zeros(8, "i4")
    gather(x, y, 0)
    with stream.capture() as graph:
        gather(x, y, 1, stream=stream)
    graph.launch(stream)
    stream.synchronize()
    assert_same(y, HOST + 1)


def test_a_checked_kernel_with_a_texture_and_the_maths_library():
    wave = ElementwiseKernel(
        "double *y, int *x",
        "y[i] = sin(1e9 * tex1Dfetch(t, 0)) + (i ? x[i - 1] : 0)",
        preamble="texture<float, 1> t;",
    )
    one, y = to_gpu(np.ones(1, "f4")), gpuarray.zeros(9, "f8")
    one.bind_to_texref(wave.get_texref("t"))
    for _ in range(2):
        wave(y, to_gpu(HOST))
        np.testing.assert_allclose(y.get(), np.sin(1e9) + np.arange(9))


@pytest.mark.parametrize(
    ("term", "combine"),
    [("x[i + k]", "a + b"), ("x[x[i] - 1 + k]", "a + b"), ("i + k", "x[a] > x[b] ? a : b")],
)
def test_reductions(term, combine):
    reduction, x = ReductionKernel("i4", "0", combine, term, "int *x, int k"), to_gpu(HOST)
    with pytest.raises(ValueError, match=r"`x` has 8 elements, but the kernel reads x\[8\]"):
        reduction(x, 1)
    assert reduction(x, 0).item() == (36 if combine == "a + b" else 7)
