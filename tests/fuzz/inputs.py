"""Damaged and repetitive sources, PTX and cubins, each made from a seed."""

import random
import re

from differential.sources import generate

KERNEL = "\n__global__ void k(float *x) { *x = 1; }\n"
_SOURCE_WORDS = """
    ( ) { } [ ] [[ ]] < > >> , ; : :: = * & ... . -> # ## " ' \\ /* */ // R"( a b F G 1 1.5 'a'
    struct class enum namespace template typename using typedef operator const static extern "C"
    try catch friend virtual public int float long int64_t sizeof decltype typeof texture pow isnan
    M_PI alignas __align__ __attribute__ packed aligned gnu __device__ __global__ defined
    __has_include __VA_OPT__ __VA_ARGS__ __COUNTER__ _Pragma __GLIBC__ EOF || && ? __declspec
"""
SOURCE_WORDS = [
    *_SOURCE_WORDS.split(),
    *("pow(", "isnan(", "F(", "a<", "alignas(8)", "struct a {", "typeof(", "__has_include(", "\n"),
    *("__attribute__((packed))", "int a;", "void f() {}", "const int a = 1;", "\\\n", "defined(a)"),
    *(f"\n#{name} " for name in ("if", "ifdef", "elif", "define", "include", "line", "pragma")),
    *("\n#endif\n", "\n#else\n", "\n#if EOF\n", "\n#pragma pack(push, 1)\n", "\n#include <a>\n"),
]
SOURCE_START = (
    "#include <cuda/std/limits>\n#define F(a, ...) a ## a #a __VA_OPT__(a)\n#define G F(G) b\n"
    "struct __align__(8) S { int64_t a; };\n"
)

PTX_START = ".version 8.0\n.target sm_75\n.address_size 64\n"
PTX_KERNEL = ".visible .entry k(.param .u64 p) {\n.reg .b32 r<4>; .reg .pred q;\n"
_PTX_WORDS = """
    ( ) { } [ ] < > , ; : = + - ! | @q " /* */ // . .a 1 0x 0f 99999999999999999999 r0 r 0 k f p
    .entry .func .global .const .shared .local .param .reg .b8 .u32 .v4 .align .extern .visible
    .loc .file .pragma .alias .section .branchtargets call bra brx.idx mov.b32 ld.param.u64 ret
    tex.1d.v4.f32 generic( _Z _ZN P S_ I E N A1_ F 1a J
"""
PTX_WORDS = [
    *_PTX_WORDS.split(),
    *(" ", "\n", "\t", "\n.global ", ".entry a(", ".func (", " {\t", "ret;", "call f;", "L:"),
    "// A comment\n",
]
SAMPLE = """
texture<float, 1> image; __constant__ float table[4] = {1, 2}; __device__ int counter;
struct Pair { float a, b; };
__device__ __noinline__ int step(int n) {
  __shared__ int s[4]; s[n] = n; return n ? step(s[0]) : 1;
}
__device__ int (*pointer)(int) = step;
template <class T> __global__ void k(T *x, Pair p, int n) {
  switch (n) { case 0: *x = table[n]; break; case 1: *x = pointer(n); break; default: printf("a"); }
  atomicAdd(&counter, __shfl_sync(~0u, n, 1) + tex1Dfetch(image, n) + p.a);
}
template __global__ void k<float>(float *, Pair, int);
"""


def source(seed, size):
    rng = random.Random(seed)
    if seed % 10:
        sample = generate(rng.randrange(2400))
        return _damaged(rng, "".join([*sample.headers.values(), sample.text]), SOURCE_WORDS)
    start = rng.choice(["", "void f() { ", "struct T { ", "int a = ", "#if ", "#define H ", "F("])
    end = {"void f() { ": "}", "struct T { ": "};", "#if ": "\n#endif", "F(": ")"}.get(start, ";")
    return SOURCE_START + start + _repeated(rng, SOURCE_WORDS, size, " ") + end + KERNEL


def ptx(seed, size, sample):
    rng = random.Random(seed)
    if seed % 10:
        return _damaged(rng, sample.decode(), PTX_WORDS).encode()
    start, end = rng.choice(
        [("", ""), (PTX_KERNEL, "}"), ("\n.global ", ";"), (".visible .entry _Z1k", "() {}")]
    )
    middle = _repeated(rng, PTX_WORDS, size, rng.choice(["", " "]))
    return (PTX_START + start + middle + end).encode()


def cubin(seed, sample):
    """Most of the damage goes to the header and the table of sections, which are at the ends."""
    rng, image = random.Random(seed), bytearray(sample)
    end = sample.index(b"\0cudrive: PTX")
    for _ in range(rng.randint(1, 6)):
        at = rng.choice([rng.randrange(4, 64), end - rng.randrange(1, 2000), rng.randrange(end)])
        image[at] = rng.choice([0, 1, 2, 255, rng.randrange(256)])
    return bytes(image)


def _damaged(rng, text, words):
    parts = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(parts)), rng.randrange(len(parts))
        new = rng.choice([[], [rng.choice(words)], [f" {rng.choice(words)} "], parts[other:][:9]])
        parts[at : at + rng.choice([0, 1, 1, 4])] = new or [" "]
    return "".join(parts)


def _repeated(rng, words, size, gap):
    """A few words many times over, perhaps nested, which shows any work that is not linear."""
    piece = gap.join(rng.choices(words, k=rng.randint(1, 4))) + gap
    opened = [bracket for bracket in piece if bracket in "([{"]
    closers = "".join(reversed(opened)).translate(str.maketrans("([{", ")]}"))
    count = size // len(piece)
    return piece * count + rng.choice([closers, closers, "", "> "]) * count
