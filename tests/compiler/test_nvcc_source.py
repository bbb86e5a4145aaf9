"""Source that was written for nvcc gives the same answers under NVRTC."""

import math

import numpy as np
import pytest
from compiler.kernels import needs_nvcc, stored_by, storing, value_of, values_of

import cudrive.driver as cuda
from cudrive.compiler import DynamicSourceModule, SourceModule

pytestmark = pytest.mark.usefixtures("context")

FLOAT, DOUBLE = np.finfo(np.float32), np.finfo(np.float64)

WITH_NO_INCLUDE = {
    "M_PI": math.pi,
    "M_E": math.e,
    "M_LN2": math.log(2),
    "M_SQRT1_2": math.sqrt(0.5),
    "M_2_SQRTPI": 2 / math.sqrt(math.pi),
    "INFINITY": math.inf,
    "-HUGE_VAL": -math.inf,
    "isnan(NAN)": 1,
    "INT_MIN": -(2**31),
    "UINT_MAX": 2**32 - 1,
    "LONG_MAX == (long)(~0UL >> 1)": 1,
    "(uint)-1": 2**32 - 1,
    "sizeof(int64_t)": 8,
    "offsetof(float4, z)": 8,
    "std::sqrt(6.25f)": 2.5,
    "sqrt(2)": math.sqrt(2),
    "pow(1.5f, 2.0)": 2.25,
    "sizeof(pow(1.5f, 2.0))": 8,
    "sizeof(pow(1.5f, 2.0f))": 4,
    "sizeof(sqrt(1.5f))": 4,
    "fmax(0.5f, 0.75)": 0.75,
    "copysign(2.0f, -1)": -2,
    "fma(2.0f, 3, 0.5)": 6.5,
    "floor(7)": 7,
}

HEADERS = """stdio.h stdlib.h string.h math.h stdint.h float.h limits.h assert.h cuda.h
cuda_runtime.h device_launch_parameters.h cstdio cmath cstdint cfloat limits algorithm iostream
complex.h fenv.h"""
WITH_HEADERS = {
    "FLT_MAX": float(FLOAT.max),
    "FLT_MIN": float(FLOAT.tiny),
    "FLT_EPSILON": float(FLOAT.eps),
    "DBL_MAX": DOUBLE.max,
    "DBL_MIN": DOUBLE.tiny,
    "DBL_EPSILON": DOUBLE.eps,
    "(uint8_t)-1": 255,
    "(std::uint32_t)-1": 2**32 - 1,
    "UINT64_MAX >> 32": 2**32 - 1,
    "INT64_MIN": -(2**63),
    "min((uint64_t)3, (size_t)4)": 3,
    "std::numeric_limits<float>::lowest()": float(FLOAT.min),
    "std::numeric_limits<float>::infinity()": math.inf,
    "std::numeric_limits<double>::epsilon()": DOUBLE.eps,
    "std::numeric_limits<short>::min()": -(2**15),
    "std::numeric_limits<int>::max()": 2**31 - 1,
    "std::numeric_limits<unsigned char>::max()": 255,
    "std::numeric_limits<unsigned long long>::digits": 64,
    "std::max(3, 4)": 4,
    "CUDA_VERSION >= 12000": 1,
}

HOST_CODE = r"""
#include <iostream>
#include <vector>
#define BOTH __host__ __device__
const int kFactor = 3;
BOTH double triple(double x) { return kFactor * x; }
__host__ int roll() { return rand() % 6; }
void out(const char *text) { fputs(text, stderr); }
#define REPORT(text) out(text)
struct alignas(2 * sizeof(float)) Point {
  double x;
  __device__ Point(double start) : x{start} {}
 public:
  void show() const { std::cout << x << '}'; }
};
std::ostream &operator<<(std::ostream &to, const Point &point) { return to << point.x; }
void launch(std::vector<double> &values);
__global__ void store(double *out) { *out = triple(Point(2).x); }
void launch(std::vector<double> &values) {
#ifdef VERBOSE
  std::cout << "launching {";
#endif
  store<<<1, 1>>>(values.data());
  if (cudaDeviceSynchronize()) REPORT("failed");
}
"""


@pytest.mark.parametrize("back_end", ["nvrtc", pytest.param("nvcc", marks=needs_nvcc)])
def test_standard_names_have_their_values(back_end, monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", back_end)
    expected = WITH_NO_INCLUDE | WITH_HEADERS
    before = "".join(f"#include <{header}>\n" for header in HEADERS.split())
    found = values_of(*expected, before=before, options=["--expt-relaxed-constexpr"])
    assert dict(zip(expected, found, strict=True)) == expected


def test_what_nvcc_shows_unasked_needs_no_include():
    assert values_of(*WITH_NO_INCLUDE) == list(WITH_NO_INCLUDE.values())


def test_the_users_own_definitions_win():
    before = """
        #define M_PI 3.0f
        const float M_E = 2.5f;
        typedef unsigned long long uint64_t;
        typedef unsigned int uint;
        typedef unsigned char ushort;
        typedef long long int64_t;
        __device__ float FLT_MAX = 9;
        __device__ double pow(float, double) { return -1; }
    """
    expressions = ("M_PI", "M_E", "sizeof(ushort)", "FLT_MAX", "pow(2.0f, 2.0)")
    assert values_of(*expressions, before=before, no_extern_c=True) == [3, 2.5, 1, 9, -1]


def test_source_that_asks_for_nvcc_by_name_and_uses_gnu_spellings():
    inside = """
        int x = 0;
        #ifdef __NVCC__
        __asm__ __volatile__("mov.s32 %0, 5;" : "=r"(x));
        #endif
    """
    assert value_of("x", inside=inside) == 5


def test_short_macros_do_not_disturb_the_headers():
    before = "#include <limits>\n#include <algorithm>\n#include <pycuda-helpers.hpp>"
    options = [f"-D{name}=1" for name in ("T", "U", "N", "A", "B", "a", "b", "n", "i")]
    assert value_of("sqrt(4) + N", before=before, options=options) == 3


@pytest.mark.parametrize("module_class", [SourceModule, DynamicSourceModule])
def test_host_functions_may_be_left_in(module_class):
    assert stored_by(module_class(HOST_CODE)) == [6]


def test_an_error_in_device_code_is_not_hidden_among_host_functions():
    with pytest.raises(cuda.CompileError) as caught:
        SourceModule(HOST_CODE.replace("kFactor * x", "kFactor * y"))
    assert 'kernel.cu(6): error: identifier "y"' in str(caught.value)
    assert "cout" not in str(caught.value)


def test_a_kernel_declared_through_a_macro_is_not_taken_for_host_code():
    before = "#define MARK __global__\n#define ENTRY MARK\nENTRY void other() { typo(); }"
    with pytest.raises(cuda.CompileError, match="typo"):
        SourceModule(storing("1", before=before))


def test_keywords_of_older_and_gnu_code():
    inside = """
        register int kept = 3;
        float pair[2] = {1.5f, 2};
        typeof(pair[0]) copy = pair[0];
        __typeof__(kept) whole = 2.5;
        copy *= 2;
    """
    assert values_of("kept", "pair[0]", "copy", "whole", inside=inside) == [3, 1.5, 3, 2]
