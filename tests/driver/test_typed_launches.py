"""Launches that know the kernel's C++ types."""

import ctypes
import struct

import ml_dtypes
import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive import compiler, gpuarray
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")

VALUES = [
    *("float", "int", "unsigned", "bool", "__half", "__nv_bfloat16", "Colour", "Metres", "Either"),
    *("double", "pycuda::complex<double>", "float *"),
    *("Fixed", "Handle", "pycuda::complex<float>", "int3", "Item", "Padded", "float2"),
]
SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <pycuda-complex.hpp>
typedef float Row[4];
struct Item { float weight; int tag; };
struct Metres { float value; };
struct Handle { float *address; };
struct Padded { char small; double large; };
struct Fixed { int raw; __device__ Fixed(float value) : raw(value * 256) {} };
union Either { float f; int i; };
enum Colour : short { red };
__global__ void around(int *out, Item a, int n, int3 b, int spare, Row *unused) {
    out[0] = a.tag, out[1] = n, out[2] = b.z;
}
""" + "".join(
    f"__global__ void by_{i}(char *out, {t} value) {{ memcpy(out, &value, sizeof value); }}\n"
    for i, t in enumerate(VALUES)
)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


@pytest.fixture(scope="module")
def module(primary_context):
    with primary_context:
        return SourceModule(SOURCE)


def received(module, type, *arguments, format=None):
    """The bytes of a parameter of that type, followed by zeros."""
    kernel, out = module.get_function(f"by_{VALUES.index(type)}"), np.zeros(16, "B")
    if format:
        kernel.prepare(f"P{format}").prepared_call(1, 1, cuda.InOut(out), *arguments)
    else:
        kernel(cuda.InOut(out), *arguments, block=1)
    return out.tobytes()


def bytes_of(value):
    return (value if isinstance(value, bytes) else value.tobytes()).ljust(16, b"\0")


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        ("bool", 256, np.True_),
        ("bool", np.int32(2), np.True_),
        ("bool", ctypes.c_int(0), np.False_),
        ("float", ctypes.c_int(3), np.float32(3)),
        ("float", ctypes.c_double(0.5), np.float32(0.5)),
        ("float", ml_dtypes.bfloat16(1.5), np.float32(1.5)),
        ("int", ctypes.c_longlong(-3), np.int32(-3)),
        ("int", np.uint32(2**32 - 1), np.int32(-1)),
        ("unsigned", -1, np.int32(-1)),
        ("unsigned", np.int64(-1), np.int32(-1)),
        ("unsigned", np.int32(-7), np.int32(-7)),
        ("__nv_bfloat16", np.uint16(0x3FC0), b"\xc0\x3f"),
        ("__half", 3, np.float16(3)),
        ("__half", np.float32(0.1), np.float16(np.float32(0.1))),
        ("__half", ml_dtypes.bfloat16(1.5), np.float16(1.5)),
        ("__half", b"\x01\x02", b"\x01\x02"),
        ("__nv_bfloat16", np.float16(1.5), b"\xc0\x3f"),
        ("__nv_bfloat16", ml_dtypes.bfloat16(1.5), b"\xc0\x3f"),
        ("Colour", 2, np.int16(2)),
        ("Metres", 2, np.float32(2)),
        ("Metres", np.int32(2), np.float32(2)),
        ("Metres", np.float32([2]), np.float32(2)),
        ("Either", np.int32(2), np.int32(2)),
        ("Either", np.float32(2), np.float32(2)),
        ("Fixed", np.int32(2), np.int32(2)),
        ("Handle", np.uintp(7), np.uintp(7)),
        ("pycuda::complex<float>", 1 + 2j, np.complex64(1 + 2j)),
        ("pycuda::complex<float>", np.float64(3), np.complex64(3)),
    ],
)
def test_a_scalar_converts_to_the_real_type(module, type, given, expected):
    assert received(module, type, given) == bytes_of(expected)


@pytest.mark.parametrize(("type", "dtype"), [("__half", "e"), ("__nv_bfloat16", BFLOAT16)])
def test_short_floats_round_as_numpy_does(module, type, dtype):
    limits, random = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    ulp, least = float(limits.eps), float(limits.smallest_subnormal)
    values = [0, -0.0, np.inf, 1 + ulp / 2, 1 + 3 * ulp / 2, 2 - ulp / 4, least / 2, least * 1.5]
    values += [limits.max, *random.normal(size=30) * 2.0 ** random.integers(-26, 13, 30)]
    for value in np.float32(values):
        assert received(module, type, float(value)) == bytes_of(value.astype(dtype))
    assert np.isnan(np.frombuffer(received(module, type, np.nan), dtype)[0])
    with pytest.raises(OverflowError, match=f"is {type}.*does not fit"):
        received(module, type, float(limits.max) * 1.01)


@pytest.mark.parametrize(
    ("type", "given", "format"),
    [
        ("int", 3_000_000_000, None),
        ("int", np.int64(2**31), None),
        ("int", 3_000_000_000, "I"),
        ("unsigned", -2, None),
        ("unsigned", np.int64(-2), None),
        ("unsigned", -2, "i"),
        ("Colour", 2**15, None),
    ],
)
def test_a_number_that_only_the_other_sign_holds_is_refused(module, type, given, format):
    with pytest.raises(OverflowError, match=f"is {type}.*{given} does not fit. Declare"):
        received(module, type, given, format=format)


def test_the_declared_sign_stands_against_the_format(module):
    assert received(module, "unsigned", 2**32 - 1, format="i") == bytes_of(np.int32(-1))
    assert received(module, "int", -5, format="I") == bytes_of(np.int32(-5))


@pytest.mark.skipif(np.finfo("g").max == np.finfo("d").max, reason="a longdouble is a double here")
@pytest.mark.parametrize("type", ["float", "double", "__half", "pycuda::complex<double>"])
def test_a_longdouble_that_no_double_holds_is_refused(module, type):
    huge = np.finfo("g").max
    for value in (huge, -huge, *([huge * np.clongdouble(1j)] if "complex" in type else [])):
        with pytest.raises(OverflowError, match="does not fit"):
            received(module, type, value)
    assert received(module, type, np.longdouble("inf")) == received(module, type, np.inf)


def c_struct(*types):
    fields = [(f"f{n}", each) for n, each in enumerate(types)]
    return type("Given", (ctypes.Structure,), {"_fields_": fields})


def test_a_ctypes_value_or_a_typed_buffer_must_have_the_structs_members(module):
    real, whole, pointer = ctypes.c_float, ctypes.c_int, ctypes.POINTER(ctypes.c_float)
    for type, right, wrong in [
        ("float2", (real * 2)(1, 2), (whole * 2)(1, 2)),
        ("float2", c_struct(real, real)(1, 2), c_struct(whole, whole)(1, 2)),
        ("float2", (ctypes.c_ubyte * 8)(1, 2), ctypes.c_double(1)),
        ("float2", memoryview(np.float32([1, 2])), memoryview(np.int32([1, 2]))),
        ("Item", c_struct(real, whole)(1, 2), c_struct(whole, real)(1, 2)),
        ("Item", c_struct(c_struct(real), whole * 1)((1,), (2,)), c_struct(pointer)()),
        ("Handle", c_struct(pointer)(), c_struct(ctypes.c_double)(1)),
        ("float *", ctypes.c_void_p(), (real * 2)(1, 2)),
        ("float *", pointer(), c_struct(real, real)(1, 2)),
    ]:
        for _ in range(2):
            assert received(module, type, right) == bytes_of(bytes(right))
            with pytest.raises(TypeError, match="Argument 2"):
                received(module, type, wrong)


@pytest.mark.parametrize(
    ("type", "given", "words"),
    [
        ("int", ctypes.c_float(1), "is int, a 32-bit integer, but got c_float"),
        ("bool", 0.5, "is bool"),
        ("Either", 1, "is Either, a struct of 4 bytes"),
        ("Either", np.float64(1), "has 8 bytes"),
        ("Item", np.float64(1), "is Item"),
        ("Item", np.array((2, 1), "i,f"), "fields of Item.*float32, int32"),
        ("Item", np.zeros(1, "i,f")[0], "fields of Item"),
        ("Item", np.complex64(1), "fields of Item"),
        ("float2", np.int32([1, 2]), r"astype\('float32'\)"),
        ("float2", np.ma.masked_equal(np.float32([1, 2]), 2), "has a mask"),
        ("float", np.ma.masked, "has a mask"),
        ("__half", np.int16(3), "its value or its bits"),
        ("__half", np.uint16(3), "its value or its bits"),
    ],
)
def test_a_refusal_gives_the_cpp_type(module, type, given, words):
    with pytest.raises(TypeError, match=words):
        received(module, type, given)


@pytest.mark.parametrize(
    ("type", "format", "fields", "expected"),
    [
        ("int3", "3i", [*np.int32([1, 2, 3])], np.int32([1, 2, 3])),
        ("float2", "ii", [1, np.int32(2)], np.float32([1, 2])),
        ("pycuda::complex<float>", "ff", [*np.float32([1, 2])], np.complex64(1 + 2j)),
        ("Item", "fi", [np.float32(1), np.int32(2)], struct.pack("fi", 1, 2)),
        ("Item", "if", [np.int32(1), np.uint32(2)], struct.pack("fi", 1, 2)),
        ("Padded", "bd", [np.int8(1), np.float64(2)], struct.pack("bd", 1, 2)),
    ],
)
def test_a_struct_may_be_given_field_by_field(module, type, format, fields, expected):
    # Padding is not copied, so it is not compared.
    kept = [0, *range(8, 16)] if type == "Padded" else range(16)
    for way in (None, format):
        got = received(module, type, *fields, format=way)
        assert [got[i] for i in kept] == [bytes_of(expected)[i] for i in kept]


def test_fields_must_fit_exactly(module):
    for type, fields in [("int3", [1, 2]), ("int3", [1, 2, 3, 4]), ("Item", [1.0, 2])]:
        with pytest.raises(TypeError, match=rf"(?s)takes 2 arguments.*2: {type}.*fill it exactly"):
            received(module, type, *fields)
    with pytest.raises(ValueError, match="fill it exactly"):
        received(module, "Item", format="fd")


def test_a_field_is_refused_if_it_is_not_what_lies_there(module):
    with pytest.raises(TypeError, match=r"a field of Item, a 32-bit integer, but got .*float32"):
        received(module, "Item", np.int32(2), np.float32(1.5))
    with pytest.raises(TypeError, match="fill it exactly"):
        received(module, "Padded", np.int8(1), np.int32(0), np.float32(1), np.float32(2))


def test_only_arguments_that_are_never_read_may_be_left_out(module):
    around, out = module.get_function("around"), np.zeros(3, "i")
    item, vector = np.array((1, 2), "f,i"), np.int32([4, 5, 6])
    for arguments in [
        (item, 3, vector),
        (item, 3, vector, 7),
        (np.float32(1), np.int32(2), 3, *vector),
        (item, 3, 4, 5, 6, 7, 0),
    ]:
        around(cuda.Out(out), *arguments, block=1)
        assert out.tolist() == [2, 3, 6]
    around.prepare("P8si12s").prepared_call(1, 1, cuda.Out(out), item, 9, vector)
    assert out.tolist() == [2, 9, 6]
    with pytest.raises(TypeError, match="takes 6 arguments, but got 3"):
        around(cuda.Out(out), item, 3, block=1)


def test_a_prepared_format_does_not_change_a_real_type(module):
    assert received(module, "__nv_bfloat16", 1.5, format="e") == bytes_of(b"\xc0\x3f")
    assert received(module, "__nv_bfloat16", 0x3FC0, format="H") == bytes_of(b"\xc0\x3f")
    assert received(module, "Metres", 2, format="i") == bytes_of(np.float32(2))
    assert received(module, "bool", 2, format="B") == bytes_of(np.True_)
    assert received(module, "Handle", 7, format="P") == bytes_of(np.uintp(7))
    for type, format in [("float2", "d"), ("float2", "q"), ("Item", "F"), ("Item", "d")]:
        with pytest.raises(ValueError, match=f"prepare.* gives argument 2 .* but it is {type}"):
            received(module, type, 1, format=format)


def test_repr_shows_the_signature(module):
    assert repr(module.get_function("around")) == (
        "<kernel around(int *, Item, int, int3, int, float (*)[4])>"
    )


@pytest.mark.parametrize("options", [[], ["-std=c++11"], ["-DT=1", "-Dsize=2", "-Dtype=3"]])
def test_types_survive_the_cache_and_an_image(options, tmp_path):
    source = """
        #define KERNEL(name) __global__ void name(const double *x) {}
        KERNEL(made)
        #if 0
        __global__ void left_out(int) {}
        #endif
    """
    for _ in range(2):
        image = compiler.compile(source, options=options, cache_dir=tmp_path)
        assert repr(cuda.module_from_buffer(image).get_function("made")).endswith("double *)>")
    assert image.from_cache
    with pytest.raises(cuda.LogicError, match=r"The module has: made\."):
        cuda.module_from_buffer(image).get_function("left_out")


def test_a_mangled_name_gives_types_to_code_from_elsewhere():
    image = compiler.compile("__global__ void k(const int *, bool) {}", no_extern_c=True)
    kernel = cuda.module_from_buffer(bytes(image)).get_function("k")
    with pytest.raises(TypeError, match=r"\(const int \*\).*int64"):
        kernel(gpuarray.empty(1, "q"), True, block=1)


OVER_ALIGNED = """
    import sys, numpy as np, cudrive.autoinit, cudrive.driver as cuda
    from cudrive.compiler import compile
    image = compile('''struct alignas(64) S { int v[16]; };
        __global__ void k(int *out, S s, int n) {
            out[0] = s.v[0], out[1] = s.v[15], out[2] = n;
        }''')
    for code in (image, bytes(image)):
        out = np.zeros(3, "i")
        kernel = cuda.module_from_buffer(code).get_function("k")
        kernel(cuda.Out(out), np.arange(100, 116, dtype="i"), np.int32(7), block=1)
        assert out.tolist() == [100, 115, 7]
"""


@pytest.mark.parametrize("env", [{}, {"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_VERSION": "12000"}])
def test_an_over_aligned_struct_arrives_and_no_driver_call_fails(env, tmp_path):
    trace = tmp_path / "trace.txt"
    output_of(OVER_ALIGNED, env={**env, "CUDRIVE_TRACE": trace})
    assert "cuLaunchKernel" in trace.read_text()
    assert "CUDA_ERROR" not in trace.read_text()
