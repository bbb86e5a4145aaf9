"""The dtype registry and C declarations, against what the compiler makes of the same names."""

import numpy as np
import pytest

from cudrive import characterize, driver, tools
from cudrive.compiler import SourceModule
from cudrive.gpuarray import vec

SPELLINGS = [
    *("bool", "signed char", "unsigned char", "short int", "unsigned short int", "signed"),
    *("int unsigned", "long", "long unsigned int", "signed long long", "unsigned long long int"),
    *("float", "double", "size_t", "ptrdiff_t", "int8_t", "uint16_t", "int32_t", "uint64_t"),
]
VECTORS = [name for name in vars(vec) if f"make_{name}" in vars(vec)]


def test_dtypes_have_the_size_and_kind_that_the_compiler_gives(context):
    sizes = [f"sizeof({name})" for name in SPELLINGS + VECTORS]
    kinds = [f"kind<{name}>()" for name in SPELLINGS]
    lines = "".join(f"*out++ = {value};\n" for value in sizes + kinds)
    source = f"""
        #include <stdint.h>
        template <class T> __device__ int kind() {{
          return T(2) == T(1) ? 'b' : T(0.5) != T(0) ? 'f' : T(-1) < T(1) ? 'i' : 'u';
        }}
        extern "C" __global__ void measure(int *out) {{ {lines} }}
    """
    measured = np.zeros(len(sizes) + len(kinds), np.int32)
    measure = SourceModule(source, no_extern_c=True).get_function("measure")
    measure(driver.Out(measured), block=(1, 1, 1))

    dtypes = [tools.get_or_register_dtype(name) for name in SPELLINGS + VECTORS]
    expected = [dtype.itemsize for dtype in dtypes]
    expected += [ord(dtype.kind) for dtype in dtypes[: len(SPELLINGS)]]
    assert measured.tolist() == expected


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLqQefdFD", vec.float4, vec.long2, vec.uchar3])
def test_a_declaration_survives_a_round_trip(dtype):
    for kind in (tools.ScalarArg, tools.VectorArg):
        parsed = tools.parse_c_arg(kind(dtype, "x").declarator())
        assert (type(parsed), parsed.dtype, parsed.name) == (kind, np.dtype(dtype), "x")


@pytest.mark.parametrize(
    ("declaration", "described"),
    [
        ("const float*x", "VectorArg('x', float32)"),
        ("\n double const * __restrict__ constant ", "VectorArg('constant', float64)"),
        ("int counts[]", "VectorArg('counts', int32)"),
        ("float * /* metres, or feet */ x // input", "VectorArg('x', float32)"),
        ("unsigned  n", "ScalarArg('n', uint32)"),
        ("unsigned long long\tint_2", "ScalarArg('int_2', uint64)"),
        ("pycuda::complex< float > z", "ScalarArg('z', complex64)"),
    ],
)
def test_declarations_as_people_write_them(declaration, described):
    assert repr(tools.parse_c_arg(declaration)) == described


@pytest.mark.parametrize(
    "declaration",
    [
        "",
        "float",
        "float *",
        "float **x",
        "float &x",
        "float *x[]",
        "quad x",
        "unsigned int",
        "int 2",
    ],
)
def test_a_declaration_that_means_nothing_is_refused(declaration):
    with pytest.raises(ValueError, match=r"cannot read|unknown C type"):
        tools.parse_c_arg(declaration)


def test_arg_types_prepare_a_kernel(context):
    declarations = ["double *out", "char small", "float2 pair", "long long big"]
    source = (
        f"__global__ void add({', '.join(declarations)}) {{ *out = small + pair.y + (double)big; }}"
    )
    add = SourceModule(source).get_function("add")
    add.prepare([tools.get_arg_type(declaration) for declaration in declarations])
    out = driver.mem_alloc(8)
    add.prepared_call((1, 1), (1, 1, 1), out, 3, vec.make_float2(9, 0.5), 2**40)
    assert driver.from_device(out, 1, np.float64)[0] == 2**40 + 3.5


def test_registering_a_struct():
    particle = np.dtype([("mass", "f8"), ("tag", "i4")], align=True)
    with pytest.raises(ValueError, match="get_or_register_dtype"):
        tools.dtype_to_ctype(particle)
    tools.register_dtype(particle, ["particle", "body"])
    assert tools.dtype_to_ctype(particle) == "particle"
    assert tools.parse_c_arg("struct body *all").dtype == particle

    with pytest.raises(RuntimeError, match="alias_ok"):
        tools.register_dtype(particle, "mote")
    with pytest.raises(RuntimeError, match="already stands for"):
        tools.get_or_register_dtype(["mote", "float"], particle)
    with pytest.raises(ValueError, match="unknown C type"):
        tools.get_or_register_dtype("mote")
    tools.register_dtype(particle, "mote", alias_ok=True)
    assert tools.dtype_to_ctype(tools.get_or_register_dtype("mote")) == "particle"


def test_special_names():
    assert tools.dtype_to_ctype(np.float64, with_fp_tex_hack=True) == "fp_tex_double"
    assert tools.dtype_to_ctype(np.int32, with_fp_tex_hack=True) == "int"
    with pytest.raises(ValueError, match="byte order"):
        tools.dtype_to_ctype(np.dtype("f4").newbyteorder())
    with pytest.raises(ValueError, match="None"):
        tools.dtype_to_ctype(None)


def test_characterize(context):
    assert characterize.platform_bits() == 8 * np.dtype(np.intp).itemsize
    assert characterize.has_stack()
    assert characterize.has_double_support()
    preamble = "template <class T> struct Padded { char first; T second; };"
    assert characterize.sizeof("Padded<double2>", preamble) == 32
