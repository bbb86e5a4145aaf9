"""PTX that Numba makes gives NumPy's results."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
from compiler.device_runtime import require_device_runtime

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import DynamicModule

numba = pytest.importorskip("numba.cuda")


def launch(function, *arrays, **shape):
    """The arrays after a launch. Numba passes each as its owners, size, data, shape and strides."""
    from numba import typeof

    require_device_runtime()
    ptx, _ = numba.compile_ptx(function, tuple(map(typeof, arrays)), cc=(9, 0))
    module = DynamicModule().add_data(ptx, cuda.jit_input_type.PTX).add_stdlib("cudadevrt").link()
    copies = list(map(gpuarray.to_gpu, arrays))
    fields = [(0, 0, x.size, x.itemsize, x.ptr, *x.shape, *x.strides) for x in copies]
    kernel = module.get_function(re.search(r"\.entry (\w+)", ptx)[1])
    kernel(*np.concatenate(fields, dtype=np.int64), **shape)
    return [copy.get() for copy in copies]


def test_shuffles_atomics_and_mathematics():
    def total(out, x):
        value = math.sin(x[numba.grid(1)])
        for distance in (16, 8, 4, 2, 1):
            value += numba.shfl_down_sync(0xFFFFFFFF, value, distance)
        if numba.laneid == 0:
            numba.atomic.add(out, 0, value)

    x = np.linspace(0, 3, 256)
    out, _ = launch(total, np.zeros(1), x, block=(64, 1, 1), grid=(4,))
    np.testing.assert_allclose(out, np.sin(x).sum())


def test_grid_synchronisation(monkeypatch):
    # For this feature Numba asks NVIDIA's driver for the card, although it was told.
    card = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)

    def reverse(x):
        index = numba.grid(1)
        value = x[x.size - 1 - index]
        numba.cg.this_grid().sync()
        x[index] = value

    (x,) = launch(reverse, np.arange(256), block=(64, 1, 1), grid=(4,), cooperative=True)
    assert x.tolist() == list(range(256))[::-1]
