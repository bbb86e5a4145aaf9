"""Conversions and comparisons, against fractions and Python's operators."""

import itertools
import math
import operator

from simulator.instructions.float_cases import halves
from simulator.instructions.harness import Case, simple, width
from simulator.instructions.integer_cases import INTEGERS, clamp, limits, wrap

from simulator.instructions import exact

ALL_INTEGERS = ("u8", "s8", *INTEGERS)
FLOATS = ("f16", "f32", "f64")
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def between_integers(to, source):
    # A byte is checked in its whole register, which is extended as its type says.
    types = f"{to[0]}{max(width(to), 16)} {source}"
    yield simple(f"cvt.{to}.{source}", types, lambda a: wrap(a, to))
    if any(clamp(limit, to) != limit for limit in limits(source)):
        yield simple(f"cvt.sat.{to}.{source}", types, lambda a: clamp(a, to))


def between_kinds(integer, real, mode):
    def to_integer(a):
        if math.isnan(a):
            return 1 << width(integer) - 1 if 64 in (width(integer), width(real)) else 0
        return clamp(a if math.isinf(a) else exact.TO_INTEGER[mode](a), integer)

    yield simple(f"cvt.{mode}i.{integer}.{real}", f"{integer} {real}", to_integer)
    yield simple(
        f"cvt.{mode}.{real}.{integer}", f"{real} {integer}", lambda a: exact.rounded(a, real, mode)
    )


def between_floats(to, source, mode):
    def integral(a):
        return math.copysign(exact.TO_INTEGER[mode](a), a) if math.isfinite(a) else a

    types = f"{to} {source}"
    if width(to) < width(source):
        yield simple(f"cvt.{mode}.{to}.{source}", types, lambda a: exact.rounded(a, to, mode))
    elif to == source:
        yield simple(f"cvt.{mode}i.{to}.{source}", types, integral)
    elif mode == "rn":
        yield simple(f"cvt.{to}.{source}", types, float)


def packings(sign):
    def field(value, bits):
        return clamp(value, f"{sign}{bits}") % 2**bits

    yield simple(
        f"cvt.pack.sat.{sign}16.s32", "b32 s32 s32", lambda a, b: field(a, 16) << 16 | field(b, 16)
    )
    yield simple(
        f"cvt.pack.sat.{sign}8.s32.b32",
        "b32 s32 s32 b32",
        lambda a, b, c: c << 16 | field(a, 8) << 8 | field(b, 8),
    )


def conversions():
    for kinds in itertools.permutations(ALL_INTEGERS, 2):
        yield from between_integers(*kinds)
    for integer, real in itertools.product(ALL_INTEGERS, FLOATS):
        for mode in exact.ROUNDINGS if width(integer) >= 32 else ("rn", "rz"):
            yield from between_kinds(integer, real, mode)
    for choice in itertools.product(FLOATS, FLOATS, exact.ROUNDINGS):
        yield from between_floats(*choice)
    yield from packings("u")
    yield from packings("s")
    yield simple("cvt.sat.f32.f32", "f32 f32", exact.saturate)
    yield simple("cvt.sat.f64.f64", "f64 f64", exact.saturate)
    yield simple("cvt.ftz.f64.f32", "f64 f32", lambda a: exact.flush(a, "f32"))
    yield simple(
        "cvt.rn.ftz.f32.f64",
        "f32 f64",
        lambda a: exact.flush_result(*(exact.rounded(x, "f32", "rn") for x in (a, 2 * a)), "f32"),
    )


def float_relations():
    def either_nan(a, b):
        return math.isnan(a) or math.isnan(b)

    yield "nan", either_nan
    yield "num", lambda a, b: not either_nan(a, b)
    for name, holds in RELATIONS.items():
        yield name, lambda a, b, holds=holds: not either_nan(a, b) and holds(a, b)
        yield f"{name}u", lambda a, b, holds=holds: either_nan(a, b) or holds(a, b)


def combinations(name, combine):
    types = "pred s32 s32 pred"
    yield simple(f"setp.lt.{name}.s32", types, lambda a, b, c: combine(a < b, c))
    yield Case(f"setp.lt.{name}.s32 p|d, a, b, !c;", types, lambda a, b, c: combine(a >= b, not c))


def comparisons():
    for kind, (name, holds) in itertools.product(INTEGERS, RELATIONS.items()):
        yield simple(f"setp.{name}.{kind}", f"pred {kind} {kind}", holds)
    for name, same_as in {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.items():
        yield simple(f"setp.{name}.u32", "pred u32 u32", RELATIONS[same_as])
    for kind, (name, holds) in itertools.product(FLOATS, float_relations()):
        yield simple(f"setp.{name}.{kind}", f"pred {kind} {kind}", holds)
    for name, combine in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield from combinations(name, combine)
    for kind in ("b16", "b32", "b64"):
        yield simple(f"selp.{kind}", f"{kind} " * 3 + "pred", lambda a, b, c: a if c else b)
    for kind in ("s32", "f32"):
        yield simple(f"slct.b32.{kind}", f"b32 b32 b32 {kind}", lambda a, b, c: a if c >= 0 else b)

    def pair_of(truth):
        return lambda a, b: sum(truth << 16 * i for i in range(2) if halves(a)[i] < halves(b)[i])

    yield simple(
        "setp.eq.ftz.f32",
        "pred f32 f32",
        lambda a, b: exact.flush(a, "f32") == exact.flush(b, "f32"),
    )
    yield Case(
        "setp.lt.f16x2 p|d, a, b;", "pred f16x2 f16x2", lambda a, b: halves(a)[1] < halves(b)[1]
    )
    yield simple("set.lt.u32.f64", "u32 f64 f64", lambda a, b: -(a < b))
    yield simple("set.ge.f32.s32", "f32 s32 s32", operator.ge)
    yield simple("set.eq.f16.f16", "f16 f16 f16", operator.eq)
    yield simple("set.lt.f16x2.f16x2", "f16x2 " * 3, pair_of(0x3C00))
    yield simple("set.lt.u32.f16x2", "u32 f16x2 f16x2", pair_of(0xFFFF))
