"""Logic, shift, bit-field and move instructions, against Python's integers."""

import operator

from simulator.instructions.harness import Case, simple, width
from simulator.instructions.integer_cases import INTEGERS, wrap

# For each of prmt's modes, the source byte of result byte `i` under selector `s`.
BYTE_CHOICES = {
    "f4e": lambda s, i: s + i,
    "b4e": lambda s, i: (s - i) % 8,
    "rc8": lambda s, _: s,
    "ecl": max,
    "ecr": min,
    "rc16": lambda s, i: s % 2 * 2 + i % 2,
}


def permute(a, b, selectors):
    source, result = (b << 32 | a).to_bytes(8, "little"), []
    for i in range(4):
        selector = selectors >> 4 * i
        byte = source[selector & 7]
        result.append(byte // 128 * 255 if selector & 8 else byte)
    return int.from_bytes(bytes(result), "little")


def named_permutation(mode, choose):
    def reference(a, b, c):
        return permute(a, b, sum(choose(c % 4, i) << 4 * i for i in range(4)))

    return simple(f"prmt.b32.{mode}", "b32 " * 4, reference)


def nth_set_bit(mask, base, offset):
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [place for place in places if mask >> place & 1]
    return (found[max(abs(offset), 1) - 1 :] or [-1])[0]


def logic(kind):
    for name, reference in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield simple(f"{name}.{kind}", f"{kind} " * 3, reference)
    yield simple(f"not.{kind}", f"{kind} {kind}", operator.invert)
    if kind != "pred":
        yield simple(f"cnot.{kind}", f"{kind} {kind}", operator.not_)
        yield simple(f"shl.{kind}", f"{kind} {kind} count", lambda a, b: a << min(b, 64))


def word_functions(bits):
    def insert(field, into, position, length):
        mask = 2**length - 1 << position
        return into & ~mask | field << position & mask

    word = f"b{bits}"
    yield simple(f"popc.{word}", f"u32 {word}", int.bit_count)
    yield simple(f"clz.{word}", f"u32 {word}", lambda a: bits - a.bit_length())
    yield simple(f"brev.{word}", f"{word} {word}", lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    yield simple(f"bfi.{word}", f"{word} {word} {word} position position", insert)


def signed_word_functions(kind):
    def leading(a):
        return max(a, ~a).bit_length() - 1

    def extract(a, position, length):
        return wrap(a >> position, f"{kind[0]}{length}") if length else 0

    def shift_amount(a):
        return -1 if leading(a) < 0 else width(kind) - 1 - leading(a)

    yield simple(f"bfind.{kind}", f"u32 {kind}", leading)
    yield simple(f"bfind.shiftamt.{kind}", f"u32 {kind}", shift_amount)
    yield simple(f"bfe.{kind}", f"{kind} {kind} position position", extract)


def limited_counts(mode, limit):
    def extension(sign):
        return lambda a, b: wrap(a, f"{sign}{limit(b)}") if limit(b) else 0

    types = "b32 b32 b32 count"
    yield simple(f"shf.l.{mode}.b32", types, lambda a, b, c: (b << 32 | a) << limit(c) >> 32)
    yield simple(f"shf.r.{mode}.b32", types, lambda a, b, c: (b << 32 | a) >> limit(c))
    yield simple(f"bmsk.{mode}.b32", "b32 count count", lambda a, b: 2 ** limit(b) - 1 << limit(a))
    for sign in "us":
        yield simple(f"szext.{mode}.{sign}32", "b32 b32 count", extension(sign))


def bits():
    for kind in ("pred", "b16", "b32", "b64"):
        yield from logic(kind)
    for kind in ("b32", *INTEGERS):
        yield simple(f"shr.{kind}", f"{kind} {kind} count", lambda a, b: a >> min(b, 64))
    for size in (32, 64):
        yield from word_functions(size)
        yield from signed_word_functions(f"u{size}")
        yield from signed_word_functions(f"s{size}")
    yield from limited_counts("wrap", lambda count: count % 32)
    yield from limited_counts("clamp", lambda count: min(count, 32))
    yield simple("prmt.b32", "b32 " * 4, permute)
    yield from map(named_permutation, BYTE_CHOICES, BYTE_CHOICES.values())
    yield Case("lop3.b32 d, a, b, c, (0xf0 & 0xcc) ^ 0xaa;", "b32 " * 4, lambda a, b, c: a & b ^ c)
    yield Case("lop3.b32 d, a, b, c, 0x1b;", "b32 " * 4, lambda a, b, c: ~(a & c | b & ~c))
    yield Case(
        "and.b32 t, b, 31; shr.s32 u, c, 28; fns.b32 d, a, t, u;",
        "s32 b32 b32 s32",
        lambda a, b, c: nth_set_bit(a, b % 32, c >> 28),
    )


def moves():
    yield Case("mov.b64 d, {a, b};", "b64 b32 b32", lambda a, b: a | b << 32)
    yield Case(
        "mov.b64 d, {a, b, c, e};",
        "b64 b16 b16 b16 b16",
        lambda a, b, c, e: a | b << 16 | c << 32 | e << 48,
    )
    yield Case("mov.b64 {_, d}, a;", "b32 b64", lambda a: a >> 32)
    yield Case("mov.b64 {h, k, d, _}, a;", "b16 b64", lambda a: a >> 32)
    yield Case("mov.b32 {h, k}, a; mov.b32 d, {k, h};", "b32 b32", lambda a: a >> 16 | a << 16)
    yield Case("add.s32 d, a, -017 + 0b11 * 0x10U;", "s32 s32", lambda a: a + 33)
    yield Case("mul.f64 d, a, -2.5e-1;", "f64 f64", lambda a: a * -0.25)
    yield Case("mov.b32 d, 7; @b mov.b32 d, a;", "b32 b32 pred", lambda a, b: a if b else 7)
    yield Case("mov.b32 d, 7; @!b mov.b32 d, a;", "b32 b32 pred", lambda a, b: 7 if b else a)
    yield Case(
        "and.b32 t, a, 1; list: .branchtargets even, odd; brx.idx t, list;"
        "even: shr.u32 d, a, 1; bra done; odd: mad.lo.u32 d, a, 3, 1; done:",
        "u32 u32",
        lambda a: 3 * a + 1 if a % 2 else a // 2,
    )
