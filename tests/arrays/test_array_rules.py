"""PyCUDA's table of rules, and the warnings of a program that chose no table.

The expected values are those of PyCUDA 2026.1. `nox -s oracle` compares many more with it.
"""

import numpy as np
import pytest
from support import output_of, run_python

from cudrive import cumath, gpuarray
from cudrive.elementwise import ElementwiseKernel
from cudrive.gpuarray import to_gpu

HOST = np.arange(6, dtype="f4").reshape(2, 3)
SHUFFLED = [[0, 3, 1], [4, 2, 5]]
COPY = ElementwiseKernel("float *z, const float *x", "z[i] = x[i]")


@pytest.fixture
def names(context):
    former = gpuarray.set_array_rules("pycuda")
    yield {
        "np": np,
        "ga": gpuarray,
        "cumath": cumath,
        "COPY": COPY,
        "HOST": HOST,
        "a": to_gpu(np.float32([-2, 1, 3])),
        "i": to_gpu(np.int32([-7, 1, 2**30])),
        "nan": to_gpu(np.float32([1, np.nan, 2])),
        "c": to_gpu(HOST),
        "f": to_gpu(np.asfortranarray(HOST)),
    }
    gpuarray.set_array_rules(former)


@pytest.mark.parametrize(
    ("program", "dtype", "values"),
    [
        ("(a > 0) + (a > 2)", "f4", [0, 1, 2]),
        ("1 - (i > 0.5)", "i4", [1, 0, 0]),
        ("ga.fuse(lambda a: (a > 0) + (a > 2))(a)", "f4", [0, 1, 2]),
        ("i / ga.full(3, 2, 'i4')", "i4", [-3, 0, 2**29]),
        ("i ** -1", "i4", [0, 1, 0]),
        ("i[:2].__imul__(nan[::2])", "i4", [-7, 2]),
        ("a.astype('u1')", "u1", [0, 1, 3]),
        ("ga.sum(ga.full(4, 2**30 + 1, 'i4'))", "i4", 4),
        ("ga.max(nan)", "f4", 2),
        ("ga.min(nan[1:2])", "f4", np.inf),
        ("ga.maximum(nan, np.float64(1.5))", "f4", [1.5, 1.5, 2]),
        ("cumath.frexp(a)[1]", "f4", [2, 1, 2]),
        ("f.ravel()", "f4", [0, 3, 1, 4, 2, 5]),
        ("f.reshape(2, 3)", "f4", SHUFFLED),
        ("f.astype('f8')", "f8", SHUFFLED),
        ("c * 0 + f", "f4", SHUFFLED),
        ("c.set(np.asfortranarray(HOST)) or c", "f4", SHUFFLED),
        ("c.__setitem__(..., f) or c", "f4", SHUFFLED),
        ("ga.to_gpu(f.get(np.zeros(6, 'f4')))", "f4", SHUFFLED),
        ("COPY(c, f) or c", "f4", SHUFFLED),
        ("ga.dot(c, f)", "f4", 50),
        ("ga.subset_sum(ga.arange(2), f)", "f4", 3),
        ("c[:, 1:] + f[:, 1:]", "f4", [[2, 4], [8, 10]]),  # PyCUDA refuses arrays with gaps.
    ],
)
def test_pycudas_results(names, program, dtype, values):
    np.testing.assert_array_equal(eval(program, names).get(), np.array(values, dtype), strict=True)


def test_pycudas_descriptions(names):
    a, c = names["a"], names["c"]
    assert +a is a.ravel() is a
    assert repr(c) == repr(HOST)
    assert gpuarray.stack([a, a], axis=1).flags.f_contiguous
    assert c.__cuda_array_interface__ == {
        "version": 3,
        "shape": (2, 3),
        "strides": (12, 4),
        "typestr": "<f4",
        "data": (c.ptr, False),
        "stream": None,
    }
    assert (a > -a).dtype == np.float32
    assert gpuarray.set_array_rules("numpy") == "pycuda"
    assert (a > -a).dtype == bool


PROGRAM = """
import sys, warnings, numpy as np
import {package}.autoinit
from {package} import gpuarray as ga
warnings.simplefilter("always")
warnings.showwarning = lambda text, kind, file, line, *_: print(kind.__name__, line, text)
a, i = ga.to_gpu(np.float32([-2, 1, 3])), ga.to_gpu(np.int32([1, 2, 2**31 - 1]))
nan, truth = ga.to_gpu(np.float32([1, np.nan])), ga.to_gpu(np.ones(3, bool))
c, f = (ga.to_gpu(np.ones((2, 3), "f4", order)) for order in "CF")
for _ in range({rounds}):
    (a > 0) + (a > 2)  # differs
    1 - (a > 0)[1:]  # differs
    i / i  # differs
    total = ga.sum(i)  # differs
    total.get(), a * (a > 0), truth + truth, a / a, ga.sum(i[:2]).get(), ga.max(a).get()
    float(ga.max(nan))  # differs
    ga.maximum(nan, nan[::-1]).get()  # differs
    f.ravel()  # differs
    f.reshape(3, 2)  # differs
    f.set(c.get())  # differs
    c + f  # differs
    f + f, f.ravel("F"), f.T.reshape(6), f.set(f.get()), c.ravel(), f.copy(), c[0] + c
print((a > 0).dtype)
""".lstrip()


def test_a_pycuda_program_is_warned_once_for_each_line_that_differs():
    setup = "import cudrive; cudrive.install_as_pycuda(); "
    script = setup + PROGRAM.format(package="pycuda", rounds=2)
    *warned, dtype = output_of(script, env={"CUDRIVE_ARRAY_RULES": ""}).splitlines()
    lines = [n for n, line in enumerate(script.splitlines(), 1) if line.endswith("# differs")]
    assert [line.split()[:2] for line in warned] == [["ArrayRulesWarning", str(n)] for n in lines]
    assert all("CUDRIVE_ARRAY_RULES=pycuda" in line for line in warned)
    assert dtype == "bool"


@pytest.mark.parametrize(
    ("package", "switch", "order"),
    [("pycuda", "numpy", "0 1 2 3"), ("pycuda", "pycuda", "0 2 1 3"), ("cudrive", "", "0 1 2 3")],
)
def test_other_programs_are_not_warned(package, switch, order):
    script = f"""
        import warnings, numpy as np, cudrive
        cudrive.install_as_pycuda()
        import {package}.autoinit, {package}.gpuarray as ga
        warnings.simplefilter("error")
        print(*ga.to_gpu(np.array([[0, 1], [2, 3]], "i4", order="F")).ravel().get())
    """
    assert output_of(script, env={"CUDRIVE_ARRAY_RULES": switch}).strip() == order


def test_a_meaningless_choice_lists_the_valid_ones():
    result = run_python("import cudrive.gpuarray", env={"CUDRIVE_ARRAY_RULES": "1"})
    assert "CUDRIVE_ARRAY_RULES must be 'numpy' or 'pycuda', not '1'" in result.stderr
    with pytest.raises(ValueError, match="'numpy' or 'pycuda', not 'cupy'"):
        gpuarray.set_array_rules("cupy")
