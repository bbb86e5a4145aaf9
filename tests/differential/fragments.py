"""Pieces of valid source that NVRTC, or a careless rewrite, would read otherwise than nvcc.

Each has declarations and the expressions that observe them. `@` becomes a suffix that is unique
to one use, so that nvcc can compile many sources at once.
"""

from typing import NamedTuple


class Fragment(NamedTuple):
    text: str
    values: tuple[str, ...] = ()
    includes: str = ""
    is_global: bool = False
    """Whether it must stay outside namespaces."""


def of(text, *values, includes="", is_global=False):
    return Fragment(text, values, includes, is_global)


SCALARS = ["char", "short", "int", "long long", "float", "double", "float2", "float4", "char3"]


def alignment(rng):
    size = rng.choice([2, 4, 8, 16, 32])
    return rng.choice(
        [
            f"__align__({size})",
            f"__attribute__((aligned({size})))",
            f"__attribute__((__aligned__({size}), unused))",
            f"__builtin_align__({size} * sizeof(char))",
        ]
    )


def members(rng, *, with_attributes):
    lines = []
    for index in range(rng.randint(1, 4)):
        kind, mark = rng.choice(SCALARS), alignment(rng) if with_attributes else ""
        forms = [
            f"{kind} m{index};",
            f"{kind} m{index}[3], n{index};",
            f"{kind} (*m{index})(int);",
            f"{kind} (m{index});",
            f"unsigned m{index} : {rng.randint(1, 30)};",
            f"{mark} {kind} m{index}, n{index};",
            f"{kind} n{index}, m{index}[2] {mark};",
            f"{kind} *m{index} {mark};",
            f"{kind} *{mark} m{index}, *n{index};",
            f"{kind} {mark and 'alignas(16)'} m{index};",
            f"struct {{ {kind} inner; }} {mark} m{index};",
        ]
        lines.append(rng.choice(forms))
    return " ".join(["char first;", *lines, "char last;"])


def record(rng):
    """A struct with attributes in any of their places."""
    marks = rng.choice(
        [
            alignment(rng),
            "__attribute__((packed))",
            f"__attribute__((__packed__)) {alignment(rng)}",
            "__attribute__((packed, aligned(4)))",
            "",
        ]
    )
    # Where three ways to pack and align meet, cudrive refuses: see DOUBTFUL.
    under_pragma = "packed" not in marks and rng.random() < 0.3
    is_mixed = under_pragma or ("packed" in marks and "align" in marks)
    body = members(rng, with_attributes=not is_mixed and rng.random() < 0.7)
    key = rng.choice(["struct", "struct", "union"])
    text = rng.choice(
        [
            f"{key} T@ {{ {body} }} {marks};",
            f"{key} {marks} T@ {{ {body} }};",
            f"typedef {key} {{ {body} }} {marks} T@;",
            f"typedef {key} Tag@ {{ {body} }} {marks} T@, *Pointer@;",
            f"struct O@ {{ char c; {key} In {{ {body} }} {marks} in; }}; typedef O@::In T@;",
            f"{key} [[gnu::packed]] T@ {{ {members(rng, with_attributes=False)} }};",
            f"{key} [[gnu::aligned(32)]] T@ {{ {body} }};",
        ]
    )
    if under_pragma and "packed" not in text:
        size = 1 if " : " in text else rng.choice([1, 2, 4])
        text = f'_Pragma("pack(push, {size})") {text} _Pragma("pack(pop)")'
    return of(text, "sizeof(T@)", "alignof(T@)", "offsetof(T@, last)")


def mathematics(rng):
    real = rng.choice(["float", "double"])
    other = rng.choice(["int", "short", "unsigned", "long", "float", "double"])
    std = rng.choice(["", "std::", "::"])
    test = rng.choice(["isnan", "isinf", "isfinite", "signbit"])
    return of(
        f"__device__ {real} x@ = 1.1; __device__ {other} n@ = {rng.randint(2, 9)};",
        f"sizeof({std}pow(x@, n@))",
        f"(float){std}pow(pow(x@, 2), n@)",
        f"sizeof({std}{test}(x@))",
        f"sizeof({rng.choice(['fmod', 'fmax', 'atan2', 'copysign', 'hypot'])}(x@, n@))",
    )


def shadows(rng):
    """A name of the library's that the source declares for itself, and a use of the library's."""
    name = rng.choice(["pow", "pow", "isnan", "isinf", "isfinite", "signbit"])
    real = rng.choice(["float", "double"])
    parameters, arguments, value = f"{real} v", "x", "v > 0 ? -7 : 7"
    generic, types = "auto v", real
    if name == "pow":
        parameters, arguments, value = f"{real} v, int n", "x, 3", "v * (n / 2)"
        generic, types = "auto v, auto n", f"{real}, int"
    rest = f"({parameters}) {{ return {value}; }}"
    call = f"{name}({arguments})"
    use = f"return {call} + 100 * sizeof({call}) + 1000 * sizeof(::{call});"
    start = f"__device__ double f@({real} x)"
    result = "float" if name == "pow" else "int"
    forms = [
        f"{start} {{ auto {name} = []{rest}; {use} }}",
        f"{start} {{ auto {name} = []({generic}) {{ return {value}; }}; {use} }}",
        f"{start} {{ {{ int {name} = 1; x += {name}; }} {use} }}",
        f"{start} {{ struct {{ __device__ {result} operator(){rest} }} {name}; {use} }}",
        (
            f"{start} {{ struct L {{ __device__ {result} {name}{rest} "
            f"__device__ double get({real} x) {{ {use} }} }}; return L().get(x); }}"
        ),
        f"__device__ {result} own@{rest} {start} {{ {result} (*{name})({types}) = own@; {use} }}",
        (
            f"template <class F> __device__ double g@(F {name}, {real} x) {{ {use} }} "
            f"{start} {{ return g@([]{rest}, x); }}"
        ),
        (
            f"namespace n@ {{ __device__ {result} {name}{rest} }} "
            f"{start} {{ using n@::{name}; {use} }}"
        ),
        f"namespace n@ {{ __device__ {result} {name}{rest} {start} {{ {use} }} }} using n@::f@;",
        (
            f"struct B@ {{ __device__ static {result} {name}{rest} }}; "
            f"struct D@ : B@ {{ __device__ double get({real} x) {{ {use} }} }}; "
            f"{start} {{ return D@().get(x); }}"
        ),
        (
            f"typedef char S@; {start} {{ typeof(S@) a = 1; {real} S@ = x; typeof(S@) b = S@; "
            "return a + b + sizeof a + sizeof b; }"
        ),
    ]
    return of(rng.choice(forms), "f@(2.5)")


def platform(rng):
    condition = rng.choice(
        [
            "__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__",
            "BYTE_ORDER == LITTLE_ENDIAN && __BYTE_ORDER != __BIG_ENDIAN",
            "__SIZEOF_POINTER__ == 8 && __SIZEOF_LONG__ * __CHAR_BIT__ == 64",
            "defined(__linux__) && !defined(_WIN32)",
            "defined __GNUC__ && __GNUC__ >= 4",
            "defined(__NVCC__) && __CUDA_ARCH__ >= 700",
            "defined(__x86_64__) || defined(__aarch64__)",
            "__WORDSIZE == 64 ? LONG_MAX > INT_MAX : 0",
            "defined(__SIZEOF_INT128__)",
            "-1 > 0u && 'a' == 97",  # The reader guesses wrong, and the compiler corrects it.
            "defined(cudaStreamNonBlocking)",
            '__has_include(<stdint.h>) && !__has_include("absent@.h")',
        ]
    )
    text = f"""
#if {condition}
struct P@ {{ char c; int a; }} __attribute__((packed));
#else
struct P@ {{ char c; int a; }} __align__(16);
#endif
"""
    return of(text, "sizeof(P@)")


DEVICE = [
    of("enum E@ { A@, B@ } __attribute__((packed));", "sizeof(E@)"),
    of(
        "template <class T> struct V@ { char c; T a; } __attribute__((packed));",
        "sizeof(V@<double>)",
    ),
    of(
        "__device__ int f@() { struct L { char c; int a; } __attribute__((packed)); "
        "return sizeof(L); }",
        "f@()",
    ),
    of(
        "\n#define PAD@(n) pad[n]\nstruct T@ { char c; char PAD@(8); unsigned (*done)(int); };",
        "sizeof(T@)",
    ),
    of(
        '\n#define END@ _Pragma("pack(pop)")\n#pragma pack(push, 1)\n'
        "void host@() { std::cout << 1;\nEND@\n}\nstruct T@ { char c; int v; };",
        "sizeof(T@)",
        includes="iostream",
    ),
    of(
        "\n#define GLUE@(a, b) a##b\n#define MAKE@(name, ...) "
        "struct GLUE@(T, name) { __VA_ARGS__; } GLUE@(__attr, ibute__)((packed));\n"
        "MAKE@(@, char a, b, c; double d) struct __align__(4) U@ { char c; };",
        "sizeof(T@)",
    ),
    of(
        "const int N@ = 1; namespace n@ { const int N@(7); __device__ int get() { return N@; } }",
        "n@::get()",
    ),
    of(
        "const float a@ = 3.0; static const double b@ = 0.5 * a@, c@ = b@ + 1; "
        "const float d@(c@ * 2);",
        "b@",
        "d@",
    ),
    of("const float w@ = 2.5f; __constant__ float k@[2] = {w@, w@ * w@};", "k@[1]"),
    of(
        "\n#ifndef M_PI\nconst float M_PI = 3;\n#endif\n// const double M_E = 2;\n"
        '__device__ const char s@[] = "double M_LN2 = 1; __NVCC__ } __align__(8)";',
        "M_PI + M_E + M_LN2",
        "sizeof s@",
    ),
    of(
        "\n#define NDEBUG\n#include <assert.h>\n"
        "__device__ int off@() { int n = 4; assert(++n); return n; }\n"
        "#undef NDEBUG\n#include <cassert>\n"
        "__device__ int on@() { int n = 4; assert(++n); return n; }",
        "off@()",
        "on@()",
        is_global=True,
    ),
    of(
        "typedef short S@; __device__ double v@[3]; __device__ __typeof__(unsigned char) u@ = 200;",
        "sizeof(typeof(S@)) + sizeof(__typeof__(v@)) + sizeof(typeof(v@[0] + 1))",
        "u@ + sizeof(typeof(int *))",
    ),
    of(
        "\n#define NEXT@ __COUNTER__\nenum { first@ = NEXT@ };\n"
        "void host@() { std::cout << NEXT@ << NEXT@; }\nenum { second@ = NEXT@ };",
        "second@ - first@",
        includes="iostream",
    ),
    of(
        '__device__ const char r@[] = R"x(\n#include "no.h"\n} /* )" )x"; '
        "__device__ int q@ = 1'000 + '}' + '\\'';",
        "sizeof r@",
        "q@",
    ),
    of("", 'sizeof(u8"é") + sizeof(U"é€")', "sizeof(NULL)"),
    of(
        "\n#if 0\nit's not C++ { (\n#include <absent.h>\n#endif\n"
        "/* \n#define H@ 1\n*/\n// joined \\\n#define H@ 2\n#ifndef H@\n#define H@ 3\n#endif\n",
        "H@",
    ),
    of(
        '\n#define W@ 8\n#pragma push_macro("W@")\n#undef W@\n#define W@ 32\n'
        'struct A@ { char c; } __align__(W@);\n#pragma pop_macro("W@")\n'
        "struct B@ { char c; } __align__(W@);",
        "sizeof(A@) + sizeof(B@)",
    ),
    of(
        "\n#define STR@(x) #x\n#define BOTH@(x, ...) struct T@ { char s[sizeof STR@(x)], "
        '## __VA_ARGS__; } __align__(2);\nBOTH@(a  +"\\n" )',
        "sizeof(T@)",
    ),
    of(
        "struct M@ { float v; __device__ float pow(int n) const { return v * n; } }; "
        "__device__ float3 pow(float3 a, M@) { return a; }",
        "M@{2}.pow(3)",
        "pow(make_float3(1, 2, 3), M@{}).y + sizeof(pow(2.f, 2))",
        is_global=True,
    ),
    of(
        "\n#ifndef MIN\n#define MIN(a, b) 0\n#endif\nstruct T@ { char c; time_t t; FILE *f; };",
        "MIN(3, 4) + sizeof(T@)",
        includes="sys/param.h time.h stdio.h",
    ),
    of(
        "__device__ int f@(long) { return 1; } __device__ int f@(long long) { return 2; }",
        "f@(int64_t(0))",
        includes="stdint.h cuComplex.h",
    ),
    of(
        "\n#ifdef __GLIBC__\nint host@() { return __GLIBC__; }\n#endif\n"
        "#if defined(__linux__) || defined(linux)\n#define V@ 1\n#endif\n",
        "V@",
    ),
    # Host code beside device code that depends on its declarations.
    of(
        "double pick@(int) { std::cout << 1; return 0; } __device__ char pick@(long) { return 1; }",
        "sizeof(pick@(1))",
        "pick@(1L)",
        includes="iostream",
    ),
    of(
        "struct B@ { B@(std::string s) : a(s.size()) {} int a; char c; }; "
        "struct D@ : B@ { char d; };",
        "sizeof(D@)",
        includes="string",
    ),
    of(
        "struct V@ { int a; virtual void show(std::vector<int> v) { std::cout << v[0]; } "
        "virtual ~V@() { std::cout << a; } };",
        "sizeof(V@)",
        includes="vector iostream",
    ),
    of(
        "struct P@ { float x; __host__ __device__ P@(float v) : x{v} {} "
        "P@() : x{0} { std::cout << '}'; } "
        "std::string text() const; friend std::ostream &operator<<(std::ostream &, P@); "
        "__device__ float twice() const { return 2 * x; } }; "
        "std::string P@::text() const { return std::to_string(x); } "
        "std::ostream &operator<<(std::ostream &to, P@ p) { return to << p.text(); }",
        "P@(4).twice() + sizeof(P@)",
        includes="iostream string",
    ),
    of(
        "std::vector<float> data@(10); int count@ = rand(); "
        "__device__ int f@(int data@) { int count@ = 2; return data@ * count@; }",
        "f@(4)",
        includes="vector",
    ),
    of(
        "class Timer@ { std::chrono::steady_clock::time_point t; public: void go() {} }; "
        "struct Job@ { Timer@ *timer; int n; };",
        "sizeof(Job@)",
        includes="chrono",
    ),
    of(
        "template <class T> struct Id@ { enum { v = 1 }; }; "
        "template <> struct Id@<std::string> { enum { v = 2 }; }; "
        "template <> struct Id@<float> { enum { v = 3 }; };",
        "Id@<int>::v + 10 * Id@<float>::v",
        includes="string",
    ),
    of(
        "namespace a@ { __device__ int g@(int) { return 1; } } __device__ int g@(long) "
        "{ return 2; } using namespace a@; std::string s@; using namespace std::chrono;",
        "g@(0)",
        includes="string chrono",
    ),
]

HOST = [
    of(
        "\n#ifdef A@\nint f@(int a) {\n#else\nint f@(long a) {\n#endif\nreturn time(0) + a; }",
    ),
    of("struct Log@ { Log@() { std::cout << 1; } } log@;", includes="iostream"),
    of('int same@(const char *a) { return strcasecmp(a, "}"); }', includes="strings.h"),
    of(
        "static double now@() { timeval t; gettimeofday(&t, 0); return t.tv_sec; } "
        "double start@ = now@(); pthread_mutex_t lock@ = PTHREAD_MUTEX_INITIALIZER;",
        includes="sys/time.h pthread.h",
    ),
    of(
        "template <int N> __global__ void k@(int *p) { *p = N; } "
        "template <int N> void launch@(int *p) { k@<N><<<1, N>>>(p); } "
        "template void launch@<2>(int *);",
    ),
    of(
        "template <class T> class Buffer@ { std::vector<T> v; public: Buffer@(int n); "
        "T &operator[](int i) { return v[i]; } }; "
        "template <class T> Buffer@<T>::Buffer@(int n) : v(n) {} "
        "typedef Buffer@<float> Floats@; static Floats@ floats@(3);",
        includes="vector",
    ),
    of(
        'int guarded@() try { throw std::runtime_error("{"); } catch (...) { return 1; } '
        "auto lambda@ = [](int n) { return std::to_string(n); }; "
        "std::map<int, std::vector<int>> table@ = {{1, {2, 3}}};",
        includes="stdexcept map vector string",
    ),
    of(
        "\n#define CHECK@(call) do { if (call) { fprintf(stderr, #call); exit(1); } } while (0)\n"
        "void run@() { float *p; CHECK@(cudaMalloc(&p, 4));\n#pragma unroll\n"
        "for (int i = 0; i < 2; ++i) CHECK@(cudaFree(p)); }",
        includes="stdio.h",
    ),
    of(
        "struct Error@ : std::runtime_error { using std::runtime_error::runtime_error; }; "
        "enum Mode@ { read@ = O_RDONLY }; using std::vector; FILE *file@ = stdout; "
        "void (*handler@(int))(int) { return signal(SIGINT, SIG_DFL); }",
        includes="stdexcept fcntl.h vector stdio.h signal.h",
    ),
]

# NVRTC cannot be made to agree on these, so without nvcc they are refused.
DOUBTFUL = [
    of("struct __attribute__((ms_struct)) V@ { char c : 2; int a : 3; };", "sizeof(V@)"),
    of("struct E@ {}; struct T@ { [[no_unique_address]] E@ e; int a; };", "sizeof(T@)"),
    of("\n#ifdef __GLIBC__\n#define V@ 1\n#else\n#define V@ 2\n#endif\n", "V@"),
    of("\n#ifndef F_OK\n#define V@ 1\n#else\n#define V@ 2\n#endif\n", "V@", includes="unistd.h"),
    of("\n#if __has_include(<tuple>)\n#define V@ 1\n#else\n#define V@ 2\n#endif\n", "V@"),
    of("template <class T> struct __align__(4) V@ { T a; int b; };", "sizeof(V@<double>)"),
    of(
        "struct C@ { __device__ C@() {} int a; }; "
        "struct T@ { char c; C@ m; } __attribute__((packed));",
        "sizeof(T@)",
    ),
    of(
        "double f@(std::string) { return 0; } __device__ char f@(...) { return 0; }",
        'sizeof(f@("text"))',
        includes="string",
    ),
    of(
        "\n#pragma pack(push, 2)\nstruct T@ { char c; int a __align__(8); };\n#pragma pack(pop)\n",
        "sizeof(T@)",
    ),
    of(
        "\n#pragma pack(4)\nstruct T@ { char c; unsigned a : 29; char d; };\n#pragma pack()\n",
        "sizeof(T@)",
    ),
    of("enum E@ { A@ };", "__underlying_type(E@)(-1) > 0"),
]
