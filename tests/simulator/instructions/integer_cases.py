"""Integer, carry and video instructions, against Python's integers."""

import itertools
import operator

from simulator.instructions.harness import Case, simple, width

INTEGERS = ("u16", "u32", "u64", "s16", "s32", "s64")


def limits(kind):
    bits = width(kind)
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if kind[0] == "s" else (0, 2**bits - 1)


def clamp(value, kind):
    least, most = limits(kind)
    return max(least, min(value, most))


def wrap(value, kind):
    least, _ = limits(kind)
    return (value - least) % 2 ** width(kind) + least


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def fields(word, kind):
    return [wrap(word >> at, kind) for at in range(0, 32, width(kind))]


def arithmetic(kind):
    bits = width(kind)
    for name, reference in {
        "add": operator.add,
        "sub": operator.sub,
        "mul.lo": operator.mul,
        "mul.hi": lambda a, b: a * b >> bits,
        "div": lambda a, b: quotient(a, b) if b else None,
        "rem": lambda a, b: a - b * quotient(a, b) if b else None,
        "min": min,
        "max": max,
    }.items():
        yield simple(f"{name}.{kind}", f"{kind} " * 3, reference)
    for name, reference in {
        "mad.lo": lambda a, b, c: a * b + c,
        "mad.hi": lambda a, b, c: (a * b >> bits) + c,
        "sad": lambda a, b, c: abs(a - b) + c,
    }.items():
        yield simple(f"{name}.{kind}", f"{kind} " * 4, reference)
    if bits < 64:
        wide = f"{kind[0]}{2 * bits}"
        yield simple(f"mul.wide.{kind}", f"{wide} {kind} {kind}", operator.mul)
        yield simple(f"mad.wide.{kind}", f"{wide} {kind} {kind} {wide}", lambda a, b, c: a * b + c)
    if kind[0] == "s":
        yield simple(f"neg.{kind}", f"{kind} {kind}", operator.neg)
        yield simple(f"abs.{kind}", f"{kind} {kind}", abs)


def products_of_24_bits(sign, part):
    def product(a, b):
        return wrap(a, f"{sign}24") * wrap(b, f"{sign}24") >> (16 if part == "hi" else 0)

    yield simple(f"mul24.{part}.{sign}32", f"{sign}32 " * 3, product)
    yield simple(f"mad24.{part}.{sign}32", f"{sign}32 " * 4, lambda a, b, c: product(a, b) + c)


def dot_products(first, second):
    def dot(bits, skipped):
        return lambda a, b, c: (
            c
            + sum(map(operator.mul, fields(a, f"{first}{bits}"), fields(b, f"{second}8")[skipped:]))
        )

    for name, reference in {
        "dp4a": dot(8, 0),
        "dp2a.lo": dot(16, 0),
        "dp2a.hi": dot(16, 2),
    }.items():
        yield simple(f"{name}.{first}32.{second}32", "b32 " * 4, reference)


def integer():
    for kind in INTEGERS:
        yield from arithmetic(kind)
    for sign, part in itertools.product("us", ("lo", "hi")):
        yield from products_of_24_bits(sign, part)
    for signs in itertools.product("us", repeat=2):
        yield from dot_products(*signs)
    yield simple("add.sat.s32", "s32 " * 3, lambda a, b: clamp(a + b, "s32"))
    yield simple("sub.sat.s32", "s32 " * 3, lambda a, b: clamp(a - b, "s32"))
    yield simple("mad.hi.sat.s32", "s32 " * 4, lambda a, b, c: clamp((a * b >> 32) + c, "s32"))


def carry_chains(kind, low):
    bits = width(kind)
    for code, reference in {
        "add.cc.{k} {t}, a, b; addc.{k} d, c, e;": lambda a, b, c, e: c + e + (a + b >> bits),
        "sub.cc.{k} {t}, a, b; subc.{k} d, c, e;": lambda a, b, c, e: c - e - (a < b),
        "add.cc.{k} {t}, a, b; addc.cc.{k} {t}, c, e; addc.{k} d, 0, 0;": lambda a, b, c, e: (
            c + e + (a + b >> bits) >> bits
        ),
        "sub.cc.{k} {t}, a, b; subc.cc.{k} {t}, c, e; subc.{k} d, 0, 0;": lambda a, b, c, e: (
            c - e - (a < b) >> bits
        ),
        "mad.lo.cc.{k} {t}, a, b, c; madc.hi.{k} d, a, b, e;": lambda a, b, c, e: (
            (a * b + c >> bits) + e
        ),
    }.items():
        yield Case(code.format(k=kind, t=low), f"{kind} " * 5, reference)


def carry():
    yield from carry_chains("u32", "t")
    yield from carry_chains("u64", "w")


def field_operations(name, function, sign, count):
    kind, types = f"{sign}{32 // count}", f".{sign}32" * 3

    def results(a, b):
        return list(map(function, fields(a, kind), fields(b, kind)))

    def merged(limit):
        return lambda a, b, _: sum(
            limit(field, kind) % 2 ** width(kind) << i * width(kind)
            for i, field in enumerate(results(a, b))
        )

    yield simple(f"{name}{count}{types}", "b32 " * 4, merged(wrap))
    yield simple(f"{name}{count}{types}.sat", "b32 " * 4, merged(clamp))
    yield simple(f"{name}{count}{types}.add", "b32 " * 4, lambda a, b, c: c + sum(results(a, b)))


def video():
    functions = {
        "vadd": operator.add,
        "vsub": operator.sub,
        "vabsdiff": lambda a, b: abs(a - b),
        "vmin": min,
        "vmax": max,
        "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
    }
    for (name, function), (sign, count) in itertools.product(functions.items(), ("u4", "s2")):
        yield from field_operations(name, function, sign, int(count))
    yield simple("vadd.u32.u32.u32.add", "u32 " * 4, lambda a, b, c: a + b + c)
    types = "u32 u32 count u32"
    yield simple("vshl.u32.u32.u32.clamp.add", types, lambda a, b, c: (a << min(b, 32)) + c)
    yield simple("vshr.u32.u32.u32.clamp.add", types, lambda a, b, c: (a >> min(b, 32)) + c)
    yield simple("vshr.u32.u32.u32.wrap", "u32 u32 count", lambda a, b: a >> b % 32)
