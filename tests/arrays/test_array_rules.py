"""PyCUDA's table of rules.

The expected values are those of PyCUDA 2026.1. `nox -s oracle` compares many more with it.
"""

from collections.abc import Iterable

import numpy as np
import pytest
from support import pycuda_module

from cudrive import cumath, driver
from cudrive.elementwise import ElementwiseKernel

gpuarray = pycuda_module("gpuarray")
to_gpu = gpuarray.to_gpu

HOST = np.arange(6, dtype="f4").reshape(2, 3)
SHUFFLED = [[0, 3, 1], [4, 2, 5]]
COPY = ElementwiseKernel("float *z, const float *x", "z[i] = x[i]")


@pytest.fixture
def names(context):
    return {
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
        ("ga.dot(c[0], c)", "f4", 5),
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
        "stream": 1,
    }
    assert (a > -a).dtype == np.float32


def test_what_packages_take_from_pycudas_gpuarray(names):
    array = names["i"]
    assert not isinstance(array, Iterable)
    assert [each.item() for each in array] == [-7, 1, 2**30]
    assert gpuarray._get_common_dtype(array, gpuarray.empty(1, "f4")) == np.float64
    assert gpuarray._get_common_dtype(array, 2) == np.int32
    assert gpuarray.drv is driver
    gpuarray._memcpy_discontig(array[::2], np.int32([4, 5]))
    assert array.get().tolist() == [4, 1, 5]
