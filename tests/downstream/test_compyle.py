from math import sin

import numpy as np

VALUES = np.random.default_rng(0).integers(100, size=1000).astype(np.int32)


def on_gpu(*arrays):
    from compyle.api import wrap

    return wrap(*arrays, backend="cuda")


def test_a_python_function_runs_for_each_element():
    from compyle.api import Elementwise, annotate

    @annotate(i="int", floatp="x, y", a="float")
    def wave(i, x, y, a):
        y[i] = a * sin(x[i])

    host = np.linspace(0, 3, 1000, dtype=np.float32)
    x, y = on_gpu(host, np.zeros_like(host))
    Elementwise(wave, backend="cuda")(x, y, np.float32(2))
    np.testing.assert_allclose(y.get(), 2 * np.sin(host), atol=1e-6)


def test_reduction():
    from compyle.api import Reduction

    assert Reduction("a+b", dtype_out=np.int32, backend="cuda")(on_gpu(VALUES)) == VALUES.sum()


def test_its_own_scan():
    from compyle.api import Scan, annotate

    @annotate(i="int", values="intp", return_="int")
    def read(i, values):
        return values[i]

    @annotate(int="i, item", values="intp")
    def write(i, item, values):
        values[i] = item

    values = on_gpu(VALUES.copy())
    Scan(read, write, "a+b", dtype=np.int32, backend="cuda")(values=values)
    assert values.get().tolist() == VALUES.cumsum().tolist()
