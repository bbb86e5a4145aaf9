"""Operators and element-wise functions give NumPy's values, types and errors."""

import itertools
import operator

import numpy as np
import pytest
from arrays.cases import NUMBERS, SOAK, assert_same, awkward, dtypes, operand_pairs, sample, seeded

from cudrive import gpuarray
from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")

# Each operation, with the dtypes that take different paths through its device code.
BINARY = {
    "add": "? i1 f2 f4",
    "sub": "u8 c8",
    "mul": "u2 c16",
    "truediv": "i4 f4 c8",
    "floordiv": "i1 i8 u4 f4",
    "mod": "i4 u1 f8",
    "pow": "i4 f4 c16",
    "and_": "?",
    "or_": "i2",
    "xor": "u8",
    "lshift": "i4",
    "rshift": "i8 u1",
    "eq": "c8",
    "ne": "f4",
    "lt": "c8",
    "le": "f2",
    "gt": "i1",
    "ge": "f8",
    "maximum": "f4 c8",
    "minimum": "f2",
    "logical_and": "f4",
    "logical_or": "c8",
}
UNARY = {"neg": "i4 f2", "pos": "f4", "abs": "i1 f8 c8", "invert": "? u4", "logical_not": "f4"}


def functions(name):
    """The function for GPUArrays, and the one for NumPy's arrays."""
    if hasattr(operator, name):
        return getattr(operator, name), getattr(operator, name)
    return getattr(gpuarray, name), getattr(np, name)


def check(name, *operands):
    ours, numpys = functions(name)
    on_device = [to_gpu(operand) for operand in operands]
    try:
        with np.errstate(all="ignore"):
            expected = numpys(*operands)
    except TypeError:
        with pytest.raises(TypeError):
            ours(*on_device)
        return
    is_complex = any(operand.dtype.kind == "c" for operand in operands)
    inexact = name == "pow" or (is_complex and name in ("mul", "truediv", "abs"))
    assert_same(ours(*on_device), expected, ulps=(64 if is_complex else 4) if inexact else 0)


def rows(table):
    return [(name, dtype) for name, usual in table.items() for dtype in dtypes(usual)]


@pytest.mark.parametrize(("name", "dtype"), rows(BINARY))
def test_binary_values(name, dtype):
    left, right = operand_pairs(seeded(name, dtype), dtype, dtype)
    if name == "pow" and right.dtype.kind == "i":
        right = np.maximum(right, 0)
    check(name, left, right)


@pytest.mark.parametrize(("name", "dtype"), rows(UNARY))
def test_unary_values(name, dtype):
    check(name, np.concatenate([awkward(dtype), sample(seeded(name), 50, dtype)]))


@pytest.mark.parametrize(
    ("name", "left", "right"),
    [
        ("add", "i1", "u1"),
        ("mul", "i2", "f2"),
        ("sub", "c8", "f8"),
        ("lt", "i8", "u8"),
        ("ge", "i8", "u8"),
        ("eq", "u8", "i8"),
    ],
)
def test_mixed_dtypes(name, left, right):
    first, second = operand_pairs(seeded(name), left, right)
    check(name, first, second)


@pytest.mark.parametrize("name", BINARY)
def test_result_type_of_every_pair_of_dtypes(name):
    # Empty arrays need no kernel.
    for left, right in itertools.product(NUMBERS, repeat=2):
        check(name, np.empty(0, left), np.empty(0, right))


@pytest.mark.parametrize(
    ("dtype", "scalar", "expected"),
    [
        ("?", True, "?"),
        ("?", 1, "i8"),
        ("u1", 200, "u1"),
        ("i1", 1.5, "f8"),
        ("i4", 1j, "c16"),
        ("f2", 1000.0, "f2"),
        ("f2", 1j, "c8"),
        ("f4", 2**40, "f4"),
        ("f4", 1j, "c8"),
        ("f4", np.float64(1), "f8"),
        ("f4", np.array(1.0), "f8"),
        ("i1", np.int32(1), "i4"),
        ("c8", 1.0, "c8"),
    ],
)
def test_python_scalars_yield_to_arrays_and_numpy_scalars_do_not(dtype, scalar, expected):
    array = gpuarray.empty(0, dtype)
    assert (array + scalar).dtype == (scalar + array).dtype == expected


@pytest.mark.parametrize(
    ("dtype", "scalar"), [("f4", 0.1), ("u8", 2**63 + 5), ("f2", np.float16(3)), ("c16", 1 - 2j)]
)
def test_scalar_on_either_side(dtype, scalar):
    host = sample(seeded(dtype), 37, dtype)
    typed = np.full(37, scalar, dtype)
    assert_same(to_gpu(host) - scalar, host - typed)
    assert_same(scalar - to_gpu(host), typed - host)


def test_an_integer_that_the_dtype_cannot_hold():
    array = to_gpu(np.array([0, 255], np.uint8))
    with pytest.raises(OverflowError, match="300 out of bounds for uint8"):
        array + 300
    with pytest.raises(OverflowError, match="-1 out of bounds"):
        array.fill(-1)
    assert_same(array / 510, [0.0, 0.5])
    assert_same(array < 10**400, [True, True])
    assert_same(array < -1, [False, False])


def test_negative_integer_powers_are_refused_every_time():
    base = to_gpu(np.array([2, 3], np.int32))
    assert_same(base**base, np.array([4, 27], np.int32))
    for exponent in (-1, to_gpu(np.array([1, -1], np.int32))):
        with pytest.raises(ValueError, match="negative integer powers"):
            base**exponent


def test_squares_are_exact():
    host = sample(seeded(), 100, "f4")
    assert_same(to_gpu(host) ** to_gpu(np.full(100, 2, "f4")), host * host)


CASTS = [("f4", "u1"), ("f8", "f2"), ("f2", "i4"), ("i8", "c8"), ("c8", "?"), ("c16", "c8")]


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize(
    ("source", "target"), list(itertools.product(NUMBERS, repeat=2)) if SOAK else CASTS, ids=str
)
def test_astype(source, target):
    host = sample(seeded(source, target), 70, source)
    if host.dtype.kind in "fc" and np.dtype(target).kind == "u":
        # C leaves negative values undefined here, and CPUs differ for the wider types.
        expected = host.real.astype(np.int64).astype(target)
    else:
        expected = host.astype(target)
    assert_same(to_gpu(host).astype(target), expected)


def test_double_rounds_to_half_once():
    host = np.array([1 + 2.0**-11 + 2.0**-40])
    assert_same(to_gpu(host).astype("f2"), np.array([1 + 2.0**-10], "f2"))


def test_dropping_an_imaginary_part_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_same(to_gpu(np.array([1 + 2j])).astype("f8"), [1.0])


def test_complex_parts():
    host = sample(seeded(), (3, 5), "c8")
    array = to_gpu(host)
    assert_same(array.real, host.real)
    assert_same(array.imag, host.imag)
    assert_same(array.conj(), host.conj())
    real = array.real
    assert (real.ptr, real.strides) == (array.ptr, host.real.strides)
    assert real.real is real.conj() is real
    assert_same(real.imag, np.zeros((3, 5), "f4"))


def test_where_and_if_positive():
    criterion = awkward("f4")
    then_ = sample(seeded(), criterion.size, "i2")
    operands = to_gpu(criterion), to_gpu(then_), 7
    assert_same(gpuarray.where(*operands), np.where(criterion, then_, np.int16(7)))
    assert_same(gpuarray.if_positive(*operands), np.where(criterion > 0, then_, np.int16(7)))


def test_mul_add_and_its_timer():
    first, second = sample(seeded(), (2, 40), "i4").astype("f4")
    timings = []
    result = to_gpu(first).mul_add(2, to_gpu(second), -0.5, lambda *timing: timings.append(timing))
    assert_same(result, 2 * first - second / 2)
    ((operations, seconds),) = timings
    assert operations == 120
    assert seconds() >= 0


def test_in_place_keeps_the_array_and_its_dtype():
    array = same = to_gpu(np.arange(5, dtype="f4"))
    array += to_gpu(np.full(5, 0.5))
    assert array is same
    assert_same(array, np.arange(5, dtype="f4") + 0.5)


def test_in_place_refuses_to_lose_a_kind_or_to_grow():
    array = to_gpu(np.arange(3))
    with pytest.raises(TypeError, match="same_kind"):
        array /= 2
    with pytest.raises(ValueError, match=r"shape \(3,\) cannot hold .* \(2, 3\)"):
        array += to_gpu(np.ones((2, 3), array.dtype))
    assert_same(array, np.arange(3))


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (lambda: gpuarray.empty(4, "f4"), ValueError, r"broadcast together with shapes \(3,\) \(4"),
        (lambda: np.ones(3, "f4"), TypeError, "to_gpu"),
        (lambda: "text", TypeError, "unsupported operand"),
        (lambda: gpuarray.empty(3, ">f4"), TypeError, "swapped bytes"),
        (lambda: gpuarray.empty(3, gpuarray.vec.float2), TypeError, "add"),
    ],
)
def test_bad_operands(other, error, message):
    with pytest.raises(error, match=message):
        gpuarray.empty(3, "f4") + other()
