"""A fused function gives the plain function's values at every call, whatever Python it has."""

import contextlib
import functools
import itertools
import math
import random
import sys
import types

import numpy as np
import pytest
from support import pycuda_module

from cudrive import cumath, gpuarray
from cudrive.gpuarray import FusionError, fuse, to_gpu

pytestmark = pytest.mark.usefixtures("context")

FACTOR = 2


@pytest.fixture
def a():
    return to_gpu(np.arange(1.0, 5.0))


def values(array):
    return array.dtype, array.get().tolist()


def runs_of(function, *calls):
    """How often the body of `function` runs in some fused calls, seen from outside it."""
    fused, frames = fuse(function), []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code))
    try:
        for arguments in calls:
            fused(*arguments)
    finally:
        sys.setprofile(None)
    return frames.count(function.__code__)


class World:
    """Things that change at each `advance`, each in its own way."""

    shared = 1

    def __init__(self):
        self.n, self.items, self.table = 1, [1], {"rate": [1]}
        self.host, self.scalar = np.ones(1), np.array(1.0)
        self.inner = types.SimpleNamespace(rate=1)

    rate = property(lambda self: self.n)

    def __getattr__(self, name):
        return self.n if name == "missing" else object.__getattribute__(self, name)

    def __call__(self, x):
        return x * self.n

    def scale(self, x):
        return x * self.inner.rate + self.items[-1]

    def advance(self):
        self.n += 1
        World.shared = self.items[0] = self.table["rate"][0] = self.host[0] = self.n
        self.scalar[...] = self.n
        self.inner = types.SimpleNamespace(rate=self.n)


@pytest.mark.parametrize(
    "make",
    [
        lambda w: lambda x: x * w.items[0],
        lambda w: lambda x: x * w.items[len(x) - 4],
        lambda w: lambda x: x * sum(w.items),
        lambda w: lambda x: x * w.table["rate"][0],
        lambda w: lambda x: x * w.inner.rate,
        lambda w: lambda x: x * w.rate,
        lambda w: lambda x: x * w.missing,
        lambda w: lambda x: x * w.shared,
        lambda w: lambda x: x * w.host[0],
        lambda w: lambda x: x * w.scalar,
        lambda w: lambda x: x * (w if len(x) else FACTOR).n,
        lambda w: lambda x: sum([x * w.n for _ in range(2)]),
        lambda w: lambda x, items=w.items: x * items[0],
        lambda w: lambda x, *, world=w: x * world.n,
        lambda w: lambda x: w.scale(x),
        lambda w: w,
        lambda w: w.scale,
        lambda w: functools.partial(World.scale, w),
    ],
)
def test_a_value_from_outside_is_never_stale(a, make):
    world = World()
    function = make(world)
    fused = fuse(function)
    for _ in range(3):
        assert values(fused(a)) == values(function(a))
        world.advance()


def test_variables_helpers_and_code_that_are_replaced(a, monkeypatch):
    offset = 0

    def scaled(x, more=0):
        return x * FACTOR + more

    inner = fuse(lambda x: scaled(x))
    fused = fuse(lambda x: inner(x) + abs(offset))
    assert fused(a).get()[0] == 2
    offset = 10
    assert fused(a).get()[0] == 12
    monkeypatch.setitem(globals(), "FACTOR", 100)
    assert fused(a).get()[0] == 110
    scaled.__defaults__ = (1000,)
    assert fused(a).get()[0] == 1110
    scaled.__code__ = (lambda x, more: x - more).__code__
    assert fused(a).get()[0] == -989
    monkeypatch.setitem(globals(), "abs", lambda number: -number)
    assert fused(a).get()[0] == -1009
    monkeypatch.delitem(globals(), "FACTOR")
    scaled.__code__ = (lambda x, more: x * FACTOR).__code__
    with pytest.raises(NameError):
        fused(a)


def test_random_numbers_and_side_effects_happen_once_in_each_call(a, capsys):
    calls, log, ticks = 0, [], itertools.count()

    def function(x, k):
        nonlocal calls
        calls += 1
        log.append(k)
        print(k)
        return x * random.random() + next(ticks) + np.random.rand()

    outcomes = []
    for each in (function, fuse(function)):
        random.seed(1), np.random.seed(1)
        ticks = itertools.count()
        outcomes.append([values(each(a, k)) for k in (1, 1, 2)])
    assert outcomes[0] == outcomes[1]
    assert (calls, log, capsys.readouterr().out) == (6, [1, 1, 2] * 2, "1\n1\n2\n" * 2)


@pytest.mark.parametrize(
    ("function", "scalars"),
    [
        (lambda x, k: (x * 2).var(ddof=k), [0, 1, 2, 1]),
        (lambda x, k: x.sum(keepdims=k), [0, 1]),
        (lambda x, k: x * len(str(k)), [1, 100]),
        (lambda x, k: x * len(f"{k:.1f}"), [1.0, 100.0]),
        (lambda x, k: x * {-1: 3, -2: 4}[k], [-1, -2]),
        (lambda x, k: x * len([0] * k), [1, 2]),
        (lambda x, k: x * (math.floor(k) % 2), [2**60, 2**60 + 1]),
        (lambda x, k: x * sum([k, 1e100, -1e100]), [1.0, 2.0]),
        (lambda x, k: x * divmod(k, 3)[1], [4, 5]),
        (lambda x, k: x * k.bit_length(), [1, 8]),
        (lambda x, k: x * (2 if (k > 1) is True else 3), [1, 2]),
        (lambda x, k: x * (2 if type(k) is int else 3), [1, 1.0]),
        (lambda x, k: x.astype("f4") * k[0], [(np.float32(2),), (np.float64(2),), (2,)]),
        (lambda x, k: x * math.copysign(1, k[0]), [(0.0,), (-0.0,)]),
        (lambda x, k: x * k[0], [[1], [2]]),
        (lambda x, k: x * k.rate, [types.SimpleNamespace(rate=n) for n in (1, 2)]),
    ],
)
def test_arguments_that_python_looks_at(a, function, scalars):
    fused = fuse(function)
    for scalar in scalars:
        assert values(fused(a, scalar)) == values(function(a, scalar))


def test_functions_that_look_at_the_arrays_themselves(a):
    class Doubling(gpuarray.GPUArray):
        def __add__(self, other):
            return super().__add__(2 * other)

    def guarded(x, _):
        try:
            return x * float(x[1])
        except TypeError:
            return x

    b, special = a.copy(), Doubling(a.shape, a.dtype).fill(1)
    a.label = 5
    for function in (
        guarded,
        lambda x, y: x + 1,
        lambda x, y: x + (1 if x is y else 2),
        lambda x, y: x * getattr(x, "label", 1),
        lambda x, y: x * (2 if type(x) is gpuarray.GPUArray else 3),
        lambda x, y: x * (2 if x.__class__ is gpuarray.GPUArray else 3),
    ):
        fused = fuse(function)
        for pair in ((a, a), (a, b), (b, a), (special, a)):
            assert values(fused(*pair)) == values(function(*pair))


def test_a_scalar_that_changes_within_the_call(a):
    def function(x, k):
        scaled = x * k
        k += 1
        return scaled + k

    assert values(fuse(function)(a, np.array(2.0))) == values(function(a, np.array(2.0)))


def test_what_a_trace_cannot_follow_is_refused(a):
    class Forgiving:
        def first(self, x):
            with contextlib.suppress(TypeError):
                return float(x[0])
            return 0

    kept, helper = [], Forgiving()
    with pytest.raises(FusionError, match="needs an array's values"):
        fuse(lambda x: x * helper.first(x))(a)
    with pytest.raises(FusionError, match="cannot launch kernels or write to the device"):
        fuse(lambda x: (x * 2, a.fill(0))[0])(a)
    fuse(lambda x: kept.append(x * 2) or x + 1)(a)
    with pytest.raises(FusionError, match="kept from inside a fused function"):
        kept[0].get()


def test_ordinary_functions_are_replayed(a):
    world, rates = types.SimpleNamespace(inner=World), [1, 2]

    def helper(x, power=2):
        return cumath.sqrt(abs(x)) ** power

    def function(x, t, scale=None):
        for k in range(x.ndim):
            x = helper(x) * rates[1] + math.pi * t + world.inner.shared + k
        x = gpuarray.where(x > 0, x, np.float32(FACTOR)).astype(np.float64)
        return [part.sum() for part in (x[1:], x if scale is None else x * scale)]

    assert runs_of(function, (a, 1.0), (a + 1, 2.0), (a, 3.0)) == 1
    assert runs_of(lambda x, k: x.var(ddof=k), *[(a, k) for k in (0, 1) * 9]) == 4
    assert runs_of(World().scale, (a,), (a,)) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / 2 + (x > 1),
        lambda x: x + x.T,
        lambda x: x.T.ravel() * 2,
        lambda x: (x * -1.0).astype("u1"),
    ],
)
def test_pycudas_rules(function):
    square = pycuda_module("gpuarray").to_gpu(np.arange(4, dtype="i4").reshape(2, 2))
    for array in (square, square.T):
        result = fuse(function)(array)
        assert (type(result), values(result)) == (type(array), values(function(array)))


def test_an_attribute_of_an_argument_is_read_at_each_call(a):
    fused = fuse(lambda x: x * x.kind)  # A dtype's `kind` never changes, but this one does.
    for a.kind in (2, 3):
        assert values(fused(a)) == values(a * a.kind)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_pycudas_comparisons_come_out_as_masks(dtype):
    array = pycuda_module("gpuarray").arange(5, dtype=dtype)
    between = fuse(lambda x, top: (x > 0) & (x < top))
    joined = fuse(lambda one, other: one | other)
    for top in (3, 4):
        assert array[between(array, top)].get().tolist() == list(range(1, top))
        assert array[joined(array < 1, array == top)].get().tolist() == [0, top]
