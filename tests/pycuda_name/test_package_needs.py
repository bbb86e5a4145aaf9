"""The undocumented parts of PyCUDA that packages use, and the manual's list of differences."""

from pathlib import Path

import numpy as np
import pytest
from oracle.differences import DIFFERENCES
from support import output_of

from cudrive import elementwise, gpuarray

F4, F8, C8 = np.float32, np.float64, np.complex64
X, Y, OUT = F4([-3, 0, 1, 4]), F4([2, 4, 1, 3]), np.zeros(4, F4)
Z = C8(X + 1j * Y)
MAKERS = [
    ("arange", (F4,), (OUT, 1, 0.5), [1, 1.5, 2, 2.5]),
    ("axpbyz", (F4, F4, F4), (2, X, 3, Y, OUT), 2 * X + 3 * Y),
    ("axpbyz", (F4, F4, F4, True), (2, X, 3, Y, OUT), 2 * X[0] + 3 * Y),
    ("axpbz", (F4, F4), (2, X, 3, OUT), 2 * X + 3),
    ("binary_func", ("fmaxf", F4, F4, F4), (X, Y, OUT), np.maximum(X, Y)),
    ("binary_func_scalar", ("fminf", F4, F4, F4), (X, 1, OUT), np.minimum(X, 1)),
    ("binary_op", (F4, F8, F4, "-"), (X, F8(Y), OUT), X - Y),
    ("binary_op", (F4, F4, F4, "/", False, True), (X, Y, OUT), X / Y[0]),
    ("conj", (C8, C8), (Z, C8(OUT)), Z.conj()),
    ("copy", (C8, F4), (C8(OUT), X), X),
    ("fill", (F4,), (7, OUT), [7] * 4),
    ("if_positive", (F4, F4), (X, X, Y, OUT), np.where(X > 0, X, Y)),
    ("imag", (C8, F4), (Z, OUT), Y),
    ("logical_not", (F4, F4), (X, OUT), X == 0),
    ("pow", (F4,), (2, Y, OUT), Y**2),
    ("pow_array", (F4, F4, F4, False, True), (2, Y, OUT), 2**Y),
    ("rdivide_elwise", (F4, F4), (Y, 12, OUT), 12 / Y),
    ("real", (C8, F4), (Z, OUT), X),
    ("reverse", (F4,), (X, OUT), X[::-1]),
    ("scalar_op", (F4, F4, F4, ">"), (X, 0, OUT), X > 0),
    ("unary_func", ("sqrt", F4), (Y, OUT), np.sqrt(Y)),
    ("where", (F4, F4), (X, X, Y, OUT), np.where(X, X, Y)),
]


@pytest.mark.parametrize(("name", "types", "arguments", "expected"), MAKERS)
def test_a_kernel_maker(context, name, types, arguments, expected):
    make = getattr(elementwise, f"get_{name}_kernel")
    values = [gpuarray.to_gpu(each) if np.ndim(each) else each for each in arguments]
    (out,) = (
        value
        for value, each in zip(values, arguments, strict=True)
        if not np.any(each) and np.ndim(each)
    )
    plain = [getattr(value, "gpudata", value) for value in values]
    make(*types).prepared_async_call(out._grid, out._block, None, *plain, out.mem_size)
    np.testing.assert_allclose(out.get(), expected, rtol=1e-6)
    assert make(*types) is make(*types)


def test_the_cluda_macros():
    output = output_of("""
        import cudrive
        cudrive.install_as_pycuda()
        import numpy as np, pycuda.autoinit
        from pycuda._cluda import CLUDA_PREAMBLE
        source = CLUDA_PREAMBLE + '''
        WITHIN_KERNEL int other(LOCAL_MEM_ARG int *row) { return row[LDIM_1 - 1 - LID_1]; }
        KERNEL void REQD_WG_SIZE(1, 2, 1) k(GLOBAL_MEM int *out) {
            LOCAL_MEM int row[2];
            row[LID_1] = 100 * GDIM_2 + 10 * GID_2 + LID_1;
            local_barrier();
            out[2 * GID_2 + LID_1] = other(row);
        }'''
        kernel = pycuda.compiler.SourceModule(source, no_extern_c=True).get_function("k")
        out = np.zeros(4, np.int32)
        kernel(pycuda.driver.Out(out), block=(1, 2, 1), grid=(1, 1, 2))
        print(out.tolist(), kernel.max_threads_per_block)
    """)
    assert output == "[201, 200, 211, 210] 2"


def test_each_difference_that_the_oracle_allows_has_one_row_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "compatibility.md").read_text("utf-8")
    rows = [line for line in manual.splitlines() if line.startswith("|")]
    found = {each.row: sum(each.row in row for row in rows) for each in DIFFERENCES}
    assert found == dict.fromkeys(found, 1)
