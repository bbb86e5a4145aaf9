"""Fused functions against the same functions on NumPy's arrays."""

import collections
import operator
import weakref

import numpy as np
import pytest
from arrays.cases import SOAK, assert_same, random_index, sample, scattered, seeded
from support import run_python

from cudrive import cumath, driver, gpuarray
from cudrive.gpuarray import FusionError, fuse, to_gpu

pytestmark = pytest.mark.usefixtures("context")

# These round once, so NumPy's results are the same to the bit.
STEPS = [
    *(lambda xp, a, b, f=f: f(a, b) for f in (operator.add, operator.sub, operator.mul)),
    lambda xp, a, b: xp.maximum(a, b),
    lambda xp, a, b: xp.where(a > b, a, -b),
    lambda xp, a, b: abs(a) * 3 - b,
    lambda xp, a, b: a.astype("f4") / (abs(b.astype("f4")) + 1),
    lambda xp, a, b: (a * b)[..., ::-1],
]


def random_function(rng, count):
    """A function of `xp`, `count` arrays and a scalar, with shared values and two results."""
    plan = [
        (STEPS[rng.integers(len(STEPS))], *rng.integers(0, count + 1 + step, 2))
        for step in range(rng.integers(3, 9))
    ]

    def function(xp, scale, *values):
        values = [*values, values[0] * (1 - scale)]
        for step, left, right in plan:
            values.append(step(xp, values[left], values[right]))
        return sum(values[count:], values[-1]), values[-2]

    return function


@pytest.mark.parametrize("seed", range(100 if SOAK else 4))
def test_random_expressions_on_random_views(seed):
    rng = seeded(seed)
    shape = (*rng.integers(1, 5, rng.integers(0, 3)), rng.choice([3, 8, 37]))
    shapes = [shape, *([n if rng.random() < 0.7 else 1 for n in shape] for _ in range(5))]
    dtypes = rng.choice(["f4", "f8", "i4", "i8"], 6)
    hosts, arrays = zip(
        *(scattered(rng, sample(rng, *each))[:2] for each in zip(shapes, dtypes, strict=True)),
        strict=True,
    )
    function = random_function(rng, 6)
    index, axis = random_index(rng, shape), int(rng.integers(len(shape)))

    def whole(xp, *operands):
        first, second = function(xp, *operands)
        return first, second, first[index], first.argmax(axis)

    fused = fuse(lambda *operands: whole(gpuarray, *operands))
    for scale in (3, -2):
        for result, expected in zip(fused(scale, *arrays), whole(np, scale, *hosts), strict=True):
            assert_same(result, expected)


def test_a_function_is_one_launch_for_any_scalars():
    script = """
        import sys, cudrive.autoinit
        from cudrive import cumath, gpuarray

        a = gpuarray.zeros((4, 4), "f4")
        wave = gpuarray.fuse(lambda a, t: (cumath.sin(a * t) + a[0], gpuarray.where(a > t, a.T, 1)))
        loss = gpuarray.fuse(lambda a, t: ((a - t) ** 2).sum(axis=1))
        for t in (0.5, 1.5, 2.5):
            wave(a, t), loss(a, t)
    """
    trace = run_python(script, env={"CUDRIVE_TRACE": "1"}).stderr
    assert (trace.count("launch fused_lambda"), trace.count("launch gpuarray_sum")) == (3, 3)
    assert trace.count(" grid=") == 6


def test_keywords_defaults_and_each_combination_of_types_and_layouts():
    @fuse
    def blend(x, y, t=0.5):
        """Mix two arrays."""
        return (1 - t) * x + t * y

    x, y = sample(seeded(), (2, 6, 6), "f4")
    for t in (0.25, 0.75):
        assert_same(blend(to_gpu(x), to_gpu(y), t=t), (1 - t) * x + t * y)
        assert_same(blend(to_gpu(x), to_gpu(y).T, t=t), (1 - t) * x + t * y.T)
    assert (blend.__name__, blend.__doc__) == ("blend", "Mix two arrays.")
    assert blend(to_gpu(x), to_gpu(y), np.float64(0.5)).dtype == np.float64


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"] if SOAK else ["f4"])
def test_fusing_changes_no_bit(dtype):
    def function(a, b):
        return cumath.exp(a * b + a) - a * b + cumath.sqrt(abs(b)) ** 2 + a

    a, b = map(to_gpu, sample(seeded(), (2, 1000), dtype))
    assert_same(fuse(function)(a, b), function(a, b).get())


@pytest.mark.parametrize(
    "close",
    [
        lambda xp, d: (d * d).sum(),
        lambda xp, d: xp.sum(d[1:], axis=0, keepdims=True),
        lambda xp, d: d.var(1, ddof=1),
        lambda xp, d: (d > 0).mean((0, 1)),
        lambda xp, d: d.T.argmin(),
        lambda xp, d: xp.dot(d[0], d[1]),
    ],
)
def test_closing_reductions(close):
    a, row = sample(seeded(), (5, 64), "f8"), sample(seeded(1), 66, "f8")
    fused = fuse(lambda a, row, k: close(gpuarray, a - row * k))
    for chosen in (np.s_[:64], np.s_[1:65]):
        assert_same(fused(to_gpu(a), to_gpu(row)[chosen], 2), close(np, a - row[chosen] * 2), 500)


def test_a_stencil_and_other_views():
    def function(u, pairs):
        inner = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        lines = (u + u[0]).reshape(2, 3, 8)[:, None].squeeze().transpose(2, 0, 1)
        return [inner, lines, u.view("u4").ravel() >> 1, pairs["x"] + pairs["y"].imag]

    u, pairs = sample(seeded(), (6, 8), "i4"), sample(seeded(), 5, gpuarray.vec.int2)
    results = fuse(function)(to_gpu(u), to_gpu(pairs))
    assert type(results) is list
    for result, expected in zip(results, function(u, pairs), strict=True):
        assert_same(result, expected)


def test_scalars_that_steer_the_function():
    def function(a, k, mode=None):
        shifted = a[k:] if mode == "shift" else a
        return shifted * np.sqrt(abs(k)) if k > 1 else (shifted < k) + 2**k

    host, fused = np.arange(5, dtype="u1"), fuse(function)
    for k in (2, 3, 1, -1, 0, 2):
        for mode in (None, "shift"):
            expected = function(host.astype("i8"), k, mode)
            if expected.dtype.kind == "i":  # NumPy 1's default integer has 32 bits on Windows.
                expected = expected.astype("i8")
            assert_same(fused(to_gpu(host), k, mode), expected, ulps=1)


def test_a_scalar_has_its_type_and_can_be_an_axis():
    def function(a, s):
        assert np.isscalar(s)
        return (a**s).sum(s) if isinstance(s, int | np.integer) else a * s

    host, fused = np.arange(6, dtype="i8").reshape(2, 3), fuse(function)
    for s in (1, 1.0, 0, np.int64(1), np.float64(2)):
        assert_same(fused(to_gpu(host), s), function(host, s))


def test_updates_of_a_temporary_nesting_and_long_chains():
    Pair = collections.namedtuple("Pair", "total same")
    double = fuse(lambda a: a + a)

    @fuse
    def function(a):
        total = alias = double(a)
        for k in range(400):
            total += a if k else a.astype("i8")
        return Pair(total, alias)

    host = np.arange(3, dtype="i4")
    result = function(to_gpu(host))
    assert_same(result.total, 402 * host)
    assert_same(result.same, 402 * host)


def test_streams_graphs_allocators_and_empty_arrays():
    fused, stream = fuse(lambda a: (a + 1, a.sum())), driver.Stream()
    array = gpuarray.zeros(4, "i4", driver.mem_alloc)
    assert fused(array)[0].allocator is driver.mem_alloc
    array = gpuarray.zeros(4, "i4")
    with stream.capture() as graph:
        more, total = fused(array, stream=stream)
    array.fill(2, stream)
    graph.launch(stream)
    stream.synchronize()
    assert (more.get().tolist(), total.item()) == ([3] * 4, 8)
    more, total = fused(array[:0])
    assert (more.shape, total.item()) == ((0,), 0)


def test_the_arguments_of_a_trace_are_not_kept():
    array, fused = gpuarray.zeros(4, "i4"), fuse(lambda a: a[1:] + 1)
    fused(array)
    reference = weakref.ref(array)
    del array
    assert reference() is None


def write_through_a_view(a):
    doubled = a * 2
    part = doubled[1:]
    doubled += 1
    return part


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a if a[0, 0] > 0 else -a, "Use where in place of a branch"),
        (lambda a: a * float(a[0, 0]), "needs an array's values"),
        (lambda a: a.cumsum(), "needs an array's values"),
        (lambda a: a.get(), "needs an array's values"),
        (lambda a: a - a.mean(), "result of mean .* can only return it"),
        (lambda a: a if (a > 0).any() else -a, "result of any|needs an array's values"),
        (lambda a: a[a > 0], "by an array or a mask"),
        (lambda a: a + gpuarray.zeros(2), "pass this one as an argument"),
        (lambda a: operator.iadd(a, 1), "cannot write to an argument"),
        (lambda a: operator.setitem(a + 1, 0, 1), "cannot write"),
        (lambda a: setattr(a + 1, "shape", 4), "cannot write"),
        (write_through_a_view, "a value that has views"),
        (lambda a: (a + a.T).reshape(4), "would need a copy"),
        (lambda a: (a + 1).view("i4"), "reinterpret the bytes of its arguments only"),
        (lambda a: cumath.sin(a, driver.Stream()), "give stream= to the fused function"),
        (lambda a: a * len(f"{a}"), "needs an array's values"),
        (lambda a: a * len(repr(a)), "needs an array's values"),
        (lambda a: setattr(a, "label", 1) or a, "cannot give an array attributes"),
        (lambda a: None, "must return arrays .* not None"),
    ],
)
def test_what_cannot_be_fused(function, message):
    with pytest.raises(FusionError, match=message):
        fuse(function)(gpuarray.zeros((2, 2), "f4"))


def test_bad_arguments():
    add, array = fuse(operator.add), gpuarray.zeros(2, "i1")
    with pytest.raises(TypeError, match="send it there with to_gpu"):
        add(array, np.zeros(2))
    with pytest.raises(ValueError, match="could not be broadcast"):
        add(array, gpuarray.zeros(3))
    add(array, 1)
    with pytest.raises(OverflowError, match="out of bounds for int8"):
        add(array, 1000)
    with pytest.raises(TypeError, match="takes a function"):
        fuse(array)
