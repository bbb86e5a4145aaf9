"""pycuda-complex.hpp and pycuda-helpers.hpp, against NumPy."""

import cmath
from pathlib import Path

import numpy as np
import pytest
from compiler.kernels import values_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule, _find_pycuda_include_path

pytestmark = pytest.mark.usefixtures("context")

ARITHMETIC = {
    "a + b": lambda a, b: a + b,
    "a - b": lambda a, b: a - b,
    "a * b": lambda a, b: a * b,
    "a / b": lambda a, b: a / b,
    "2 * -a + 0.5": lambda a, b: 2 * -a + 0.5,
    "1 - 3 / a": lambda a, b: 1 - 3 / a,
    "((number(a) += b) *= 2) /= b": lambda a, b: (a + b) * 2 / b,
    "conj(a)": lambda a, b: a.conj(),
    "number(abs(a), norm(b))": lambda a, b: abs(a) + 1j * abs(b) ** 2,
    "number(a == a, a != b)": lambda a, b: 1 + 1j,
    "pow(a, -3)": lambda a, b: a**-3,
    "sqrt(a)": lambda a, b: np.sqrt(a),
}
FUNCTIONS = {
    "pow(a, b)": lambda a, b: a**b,
    "pycuda::polar(abs(a), arg(b))": lambda a, b: abs(a) * b / abs(b),
    **{
        f"{name}(a)": lambda a, b, name=name: getattr(np, name)(a)
        for name in ("exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
}


def on_device(expressions, a, b):
    real = "float" if a.dtype == np.complex64 else "double"
    stores = "".join(f"out[{i} * blockDim.x] = {text};\n" for i, text in enumerate(expressions))
    module = SourceModule(f"""
        #include <pycuda-complex.hpp>
        typedef pycuda::complex<{real}> number;
        __global__ void apply(number *out, const number *as, const number *bs) {{
          const number a = as[threadIdx.x], b = bs[threadIdx.x];
          out += threadIdx.x;
          {stores}
        }}""")
    out = np.zeros((len(expressions), a.size), a.dtype)
    module.get_function("apply")(cuda.Out(out), cuda.In(a), cuda.In(b), block=(a.size, 1, 1))
    return out


@pytest.mark.parametrize(
    ("dtype", "cases", "tolerance"),
    [(np.complex64, ARITHMETIC | FUNCTIONS, 2e-5), (np.complex128, ARITHMETIC, 1e-13)],
    ids=["complex64", "complex128"],
)
def test_complex_numbers_agree_with_numpy(dtype, cases, tolerance):
    a, b = np.random.default_rng(1).uniform(-3, 3, (2, 64)).view(np.complex128).astype(dtype)
    for (text, reference), found in zip(cases.items(), on_device(cases, a, b), strict=True):
        expected = reference(a.astype(np.complex128), b.astype(np.complex128))
        np.testing.assert_allclose(found, expected, rtol=tolerance, err_msg=text)


def test_complex_numbers_at_the_edges_of_the_range():
    a = np.array([3e37 + 4e37j, 3e-30 - 4e-30j, complex(-4, 0.0), complex(-4, -0.0), 200 + 1j])
    a = a.astype(np.complex64)
    quotient, root, size, tanh = on_device(["a / b", "sqrt(a)", "abs(a)", "tanh(a)"], a, a)
    np.testing.assert_allclose(quotient, 1, rtol=1e-6)
    np.testing.assert_allclose(root, np.sqrt(a.astype(np.complex128)), rtol=1e-6)
    np.testing.assert_allclose(size, abs(a.astype(np.complex128)), rtol=1e-6)
    np.testing.assert_allclose(tanh, [cmath.tanh(z) for z in a], rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "element"),
    [(np.float64, "double"), (np.complex128, "pycuda::complex<double>")],
)
def test_textures_and_surfaces_of_wide_types(dtype, element):
    module = SourceModule(f"""
        #include <pycuda-helpers.hpp>
        __global__ void twice(cudaSurfaceObject_t surface) {{
          {element} value;
          fp_surf2Dread(&value, surface, threadIdx.x, threadIdx.y);
          fp_surf2Dwrite(value + value, surface, threadIdx.x, threadIdx.y, cudaBoundaryModeTrap);
        }}
        __global__ void read({element} *out, cudaTextureObject_t texture) {{
          const int x = threadIdx.x, y = threadIdx.y;
          out[y * blockDim.x + x] = fp_tex2D<{element}>(texture, x, y);
        }}""")
    values = np.random.default_rng(2).random((3, 8)).view(dtype)
    array = cuda.np_to_array(values, "C", allowSurfaceBind=True)
    surface, texture = cuda.SurfaceObject(array), cuda.TextureObject(array)
    out, block = np.zeros_like(values), values.shape[::-1]
    module.get_function("twice")(surface, block=block)
    module.get_function("read")(cuda.Out(out), texture, block=block)
    np.testing.assert_array_equal(out, 2 * values)


def test_complex_numbers_in_volatile_shared_memory():
    inside = """
        __shared__ volatile pycuda::complex<float> parts[2];
        pycuda::complex<float> plain;
        plain = 2;
        parts[0] = plain;
        parts[1] = pycuda::complex<float>(1, 3);
        parts[0] = parts[0] + parts[1];
        plain = parts[0] * parts[1];
    """
    before = "#include <pycuda-complex.hpp>"
    parts = values_of("plain.real()", "plain.imag()", before=before, inside=inside)
    assert complex(*parts) == (2 + (1 + 3j)) * (1 + 3j)


def test_programs_can_find_the_headers_for_a_compiler_of_their_own():
    assert Path(_find_pycuda_include_path(), "pycuda-complex.hpp").is_file()


def test_std_complex_is_the_same_type():
    before = "#include <complex>\n#include <pycuda-complex.hpp>"
    inside = "pycuda::complex<double> z = std::complex<float>(3, 4); z._M_im *= -1;"
    assert values_of("std::abs(z)", "z.imag()", before=before, inside=inside) == [5, -4]
