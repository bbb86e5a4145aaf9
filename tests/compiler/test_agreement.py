"""Sources that NVRTC alone would read otherwise than nvcc. Each value is nvcc's on Linux.

tests/differential compares many more with nvcc itself; these need none, so they run everywhere.
"""

import sys

import pytest
from compiler.kernels import stored_by, storing, value_of, values_of

import cudrive.driver as cuda
from cudrive.compiler import DynamicModule, SourceModule

pytestmark = pytest.mark.usefixtures("context")

MAIN = "\n#include <vector>\nint main() { return std::vector<int>(1)[0]; }\n"
# The text before the kernel, and the value of each expression.
CASES = {
    "attributes after the brace": (
        """
        typedef struct { int a; } __align__(32) A;
        #define RECORD(name) struct name { char c; int a; } __attribute__((packed))
        RECORD(B);
        struct [[gnu::packed]] C { char c; short a; };
        """,
        {"sizeof(A)": 32, "sizeof(B)": 5, "sizeof(C)": 3},
    ),
    "an alignment never lowers": (
        "struct __align__(8) A { float4 a; int b; }; struct B { char c; int a __align__(2); };",
        {"sizeof(A)": 32, "sizeof(B)": 8},
    ),
    "a condition that only the compiler can evaluate": (
        "struct A { char c; }\n#if 'a' == 97\n__align__(8)\n#else\n__align__(4)\n#endif\n;",
        {"sizeof(A)": 8, "__LINE__": 11},
    ),
    "result types": (
        "__device__ float x = 1.5f;",
        {"sizeof(pow(x, 2))": 8, "sizeof(std::pow(x, x))": 4, "sizeof(isnan(x))": 1},
    ),
    "the user's own pow, isnan and signbit": (
        """
        __device__ float x = 3;
        __device__ int a() {
          auto signbit = [](float v) { return v < 0 ? -1 : 1; }; return signbit(-x);
        }
        __device__ float b() {
          auto pow = [](float v, auto n) { return v * (n / 2); }; return pow(x, 3);
        }
        template <class F> __device__ int call(F isnan) { assert(isnan(x) == 7); return isnan(x); }
        __device__ int c() { return call([](float) { return 7; }); }
        struct D {
          int isinf;
          __device__ D() : isinf(x), y(1) {}
          __device__ int isfinite(float) { return 9; }
          __device__ int get() { return isfinite(x) + isinf + sizeof(::isfinite(x)); }
          int y;
        };
        namespace own { __device__ float pow(float v, int n) { return v + n; } }
        """,
        {"a()": -1, "b()": 3, "c()": 7, "D().get()": 13, "own::pow(x, 2)": 5}
        | {"sizeof((pow)(x, 2))": 8, "pow(x, isnan(x) + 2)": 9},
    ),
    "overloads of pow for other types": (
        """
        __device__ int pow(int a, int b) { return a + b; }
        __device__ double pow(float, double) { return -1; }
        namespace library { using ::pow; }
        """,
        {"pow(2, 3)": 5, "pow(2.f, 3)": 8, "pow(2.f, 3.)": -1, "sizeof(library::pow(2.f, 2))": 8},
    ),
    "a name that a macro pastes together": (
        "#define IS(kind, x) is##kind(x)",
        {"sizeof(IS(nan, 1.f))": 1},
    ),
    "typeof of a name that is both a type and a variable": (
        "typedef short S; __device__ int f() { double S = 0; return sizeof(typeof(S)) + S; }",
        {"f()": 8, "sizeof(typeof(S))": 2},
    ),
    "where an alignment stands": (
        """
        struct A { char c; float alignas(16) v; };
        struct B { char c; float *__align__(16) v, *w; };
        struct [[maybe_unused, gnu::packed]] C { char c; int v; };
        struct [[using gnu: packed]] D { char c; int v; };
        """,
        {"sizeof(A)": 8, "sizeof(B)": 32, "sizeof(C)": 5, "sizeof(D)": 5},
    ),
    "CUDA_VERSION without its header": (
        "#if CUDA_VERSION >= 9000\n#define V 1\n#else\n#define V 2\n#endif",
        {"V": 2},
    ),
    "conditions on the host's macros that change no device code": (
        """
        #include <stdio.h>
        #ifndef EOF
        #define EOF (-1)
        #endif
        #ifdef SEEK_SET
        int rewound(FILE *file) { return fseek(file, 0, SEEK_SET) != EOF; }
        #endif
        #if defined(__CUDACC__) || defined(FOPEN_MAX)
        #define V 1
        #endif
        #undef TMP_MAX
        #ifndef TMP_MAX
        #define W 2
        #endif
        """,
        {"V + W": 3},
    ),
    "NDEBUG": (
        "#define NDEBUG\n#include <assert.h>\n__device__ int f(int n) { assert(++n); return n; }",
        {"f(4)": 4},
    ),
    "names in comments, literals and dead branches": (
        "#ifndef M_PI\nconst float M_PI = 3;\n#endif\n// const double M_E = 2;",
        {
            "M_PI > 3": sys.platform != "win32",
            "M_E > 2": 1,
            'sizeof "__NVCC__"': 9,
            'sizeof u8"é"': 3,
        },
    ),
    "constants from constants": (
        "const float whole = 3.0; const float part = 0.5 * whole; __constant__ float c = part;",
        {"part": 1.5, "c": 1.5},
    ),
    "GNU's words": (
        "enum { a = __COUNTER__, b = __COUNTER__ };",
        {"sizeof(__typeof__(short))": 2, "b - a": 1},
    ),
    "members that look like functions": (
        """
        #define PAD(n) pad[n]
        struct A { long long n; unsigned int (*done)(int); float x; char PAD(8); };
        const int N = 1; namespace n { const int N(7); __device__ int get() { return N; } }
        """
        + MAIN,
        {"sizeof(A)": 32, "n::get()": 7},
    ),
    "a pragma in host code": (
        '#pragma pack(push, 1)\nvoid host() { puts(""); _Pragma("pack(pop)") }\n'
        "struct A { char c; int v; };" + MAIN,
        {"sizeof(A)": 8},
    ),
    "a host overload": (
        'double f(int) { return puts(""); } __device__ char f(long) { return 1; }',
        {"sizeof(f(1))": 8, "f(1L)": 1},
    ),
    "a whole program": (
        """
        #include <strings.h>
        #include <sys/stat.h>
        #include <cublas_v2.h>
        #include <cufft.h>
        #include <iostream>
        #include <thrust/device_vector.h>
        class Log { std::ostream &to; std::string name; public: Log() : to(std::cout) {} } logger;
        struct Job { Log *log; cublasHandle_t handle; cufftComplex z; Job(std::string) {} };
        std::vector<float> data(10);
        __device__ int twice(int data) { return 2 * data; }
        #ifdef A
        int f(int a) {
        #else
        int f(long a) {
        #endif
          return strcasecmp("a", "b") + thrust::device_vector<int>(a).size();
        }
        """
        + MAIN,
        {"sizeof(Job)": 24, "twice(4)": 8},
    ),
}


@pytest.fixture(autouse=True)
def only_nvrtc(monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")


@pytest.mark.parametrize("name", CASES)
def test_the_values_are_nvccs(name):
    before, expected = CASES[name]
    found = values_of(*expected, before=before, no_extern_c=True)
    assert dict(zip(expected, found, strict=True)) == expected


def test_the_source_sees_the_hosts_macros():
    condition = "defined(_MSC_VER) && defined(_WIN64)"
    if sys.platform != "win32":
        condition = "__BYTE_ORDER__ != __ORDER_BIG_ENDIAN__ && __SIZEOF_LONG__ == 8 && __linux__"
    before = f"#include <cuda_fp16.h>\n#if {condition}\n#define V 1\n#else\n#define V 2\n#endif"
    assert value_of("V", before=before) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there int64_t is long long for both")
@pytest.mark.parametrize("header", ["cuda_fp16.h", "cuda/std/limits"])
def test_int64_is_long_beside_cudas_headers(header):
    before = f"""
        #include <stdint.h>
        #include <{header}>
        template <class T> __device__ int f(T) {{ return 1; }}
        __device__ int f(long long) {{ return 2; }}
    """
    assert values_of("f(int64_t(0))", "f(0LL)", before=before, no_extern_c=True) == [1, 2]


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ("\n#ifdef EOF\n__device__ int n = 1;\n#endif", "EOF comes from the host's.*-U"),
        (
            "\n#ifdef EOF\n#define A\n#endif\n#if defined A && SEEK_END\n__device__ int n;\n#endif",
            None,
        ),
        ("\ntemplate <class T> struct __align__(4) V { T a; }; __device__ V<double> v;", "lowers"),
        ("\nstruct A { __align__(2) float v __align__(8); };", "several alignments"),
        (
            '#include <string>\nlong f(std::string); __device__ char f(...), n[sizeof(f(""))];',
            "cannot read this f",
        ),
        (
            "#if defined(__GNUC__) || defined(_MSC_VER)\n__device__ int n = __only_there;\n#endif",
            "__only_there",
        ),
        (
            (
                "struct C { __device__ C() {} int a; }; template <class T>\n"
                "struct __attribute__((packed)) P { char c; T v; }; "
                "__device__ int n = sizeof(P<C>);"
            ),
            "nvcc may not pack v",
        ),
        (
            (
                "template <class T> __device__ T pow(T x, int) { return x; }\n"
                "__global__ void k(float *x) { *x = pow(*x, 3); }"
            ),
            "a pow of its own",
        ),
        (
            (
                "namespace a { __device__ int pow(float, int) { return 1; } } using namespace a;\n"
                "__global__ void k(float *x) { *x = pow(*x, 3); }"
            ),
            "more than one instance",
        ),
    ],
)
def test_what_nvcc_might_compile_otherwise_is_refused_every_time(before, reason, tmp_path):
    pattern = rf"(?s)kernel.cu\(2\): .*{reason}" if reason else "SEEK_END comes from the host's"
    for _ in ("first", "with a cache"):
        with pytest.raises(cuda.CompileError, match=pattern):
            value_of("1", before=before, no_extern_c=True, cache_dir=tmp_path)


def test_a_macro_of_the_hosts_is_settled_by_an_option():
    before = "#ifdef EOF\n#define V 1\n#else\n#define V 2\n#endif"
    assert [value_of("V", before=before, options=[each]) for each in ("-DEOF=-1", "-UEOF")] == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("before", "expression", "message"),
    [
        ("float helper(float x) { return typo; }", "helper(1)", '"typo" is undefined'),
        ("struct A { std::string name; int n; };", "sizeof(A)", 'no member "string"'),
        ("int n = 1; namespace a { int n = rand(); }", "a::n", "rand"),
        ('static_assert(sizeof(int) == 2, "narrow");', "1", "narrow"),
    ],
)
def test_what_device_code_needs_is_never_left_out(before, expression, message):
    with pytest.raises(cuda.CompileError, match=message):
        value_of(expression, before=before + MAIN, no_extern_c=True)


def test_an_unmarked_function_that_a_kernel_calls_still_works_beside_host_code():
    assert value_of("half_of(5)", before="float half_of(float x) { return x / 2; }" + MAIN) == 2.5


def test_sources_with_host_code_link():
    module = DynamicModule()
    module.add_source("__device__ int seven() { return 7; }" + MAIN)
    module.add_source(storing("seven()", before="__device__ int seven();" + MAIN))
    assert stored_by(module.link()) == [7]


def test_a_generators_object_is_taken_as_its_text(tmp_path):
    class Generated:
        def __str__(self):
            return storing("6")

    assert stored_by(SourceModule(Generated())) == [6]
    for wrong in (None, [storing("6")], tmp_path / "kernel.cu"):
        with pytest.raises(TypeError, match="must be a string"):
            SourceModule(wrong)
