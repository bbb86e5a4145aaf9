"""Floating-point instructions: the rounded ones against fractions, the rest against `math`."""

import itertools
import math
import struct

from simulator.instructions.harness import simple

from simulator.instructions import exact

OPERATIONS = {
    "add": (exact.add, 2),
    "sub": (exact.subtract, 2),
    "mul": (exact.multiply, 2),
    "fma": (exact.fma, 3),
    "div": (exact.divide, 2),
    "rcp": (exact.reciprocal, 1),
    "sqrt": (exact.sqrt, 1),
}


def halves(word):
    return struct.unpack("<2e", word.to_bytes(4, "little"))


def in_pairs(reference):
    """Make a reference for .f16x2 from one for .f16."""

    def half_bits(value):
        return 0x7FFF if math.isnan(value) else int.from_bytes(struct.pack("<e", value), "little")

    def paired(*words):
        low, high = map(reference, *map(halves, words))
        return None if None in (low, high) else half_bits(low) | half_bits(high) << 16

    return paired


def case_of(name, modifiers, kind, inputs, function, **options):
    """The case for `function`, with .ftz, .sat and .f16x2 applied as the instruction says."""
    scalar = kind.removesuffix("x2")

    def reference(*values):
        if "ftz" not in modifiers:
            result = function(*values)
        elif (result := function(*(exact.flush(x, scalar) for x in values))) is not None:
            result = exact.flush(result, scalar)
        return exact.saturate(result) if "sat" in modifiers else result

    return simple(
        f"{name}{modifiers}.{kind}",
        f"{kind} " * (inputs + 1),
        reference if kind == scalar else in_pairs(reference),
        **options,
    )


def rounded_case(name, mode, modifiers, kind):
    function, inputs = OPERATIONS[name]
    scalar = kind.removesuffix("x2")

    def reference(a, *others):
        result = function(a, *others, scalar, mode)
        if "ftz" not in modifiers or name not in ("mul", "fma", "div"):
            return result
        doubled = function(2 * a, others[0], *(2 * c for c in others[1:]), scalar, mode)
        return exact.flush_result(result, doubled, scalar)

    return case_of(f"{name}.{mode}", modifiers, kind, inputs, reference)


def extreme(choose):
    def reference(*values):
        numbers = [value for value in values if not math.isnan(value)]
        return choose(numbers, key=lambda x: (x, math.copysign(1, x)), default=math.nan)

    return reference


def unrounded(modifiers, kind):
    yield case_of("neg", modifiers, kind, 1, lambda a: -a)
    yield case_of("abs", modifiers, kind, 1, abs)
    if kind in ("f32", "f64"):
        yield case_of("min", modifiers, kind, 2, extreme(min))
        yield case_of("max", modifiers, kind, 2, extreme(max))


def classifications(kind):
    for name, reference in {
        "finite": math.isfinite,
        "infinite": math.isinf,
        "number": lambda a: not math.isnan(a),
        "notanumber": math.isnan,
        "normal": lambda a: math.isfinite(a) and exact.flush(a, kind) == a,
        "subnormal": lambda a: a != 0 and exact.flush(a, kind) == 0,
    }.items():
        yield simple(f"testp.{name}.{kind}", f"pred {kind}", reference)


def full_precision(kind):
    for name, mode in itertools.product(OPERATIONS, exact.ROUNDINGS):
        yield rounded_case(name, mode, "", kind)
    yield from unrounded("", kind)
    yield from classifications(kind)
    yield simple(f"copysign.{kind}", f"{kind} " * 3, lambda a, b: math.copysign(b, a))


def single():
    yield from full_precision("f32")
    yield from unrounded(".ftz", "f32")
    for name in OPERATIONS:
        yield rounded_case(name, "rn", ".ftz", "f32")
        yield rounded_case(name, "rp", ".ftz", "f32")
    for name in ("add", "sub", "mul", "fma"):
        yield rounded_case(name, "rz", ".sat", "f32")


def double():
    return full_precision("f64")


def half():
    for kind in ("f16", "f16x2"):
        for name, modifiers in itertools.product(
            ("add", "sub", "mul", "fma"), ("", ".ftz", ".sat")
        ):
            yield rounded_case(name, "rn", modifiers, kind)
        yield from unrounded("", kind)


def of_upper_half(function):
    return lambda a: function(*struct.unpack("<d", bytes(4) + struct.pack("<d", a)[4:]))


def approximate():
    def periodic(function):
        return lambda a: function(a) if math.isfinite(a) else math.nan

    def log2(a):
        return math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan

    def exp2(a):
        return math.inf if a > 1000 else 2.0**a

    def sqrt(a):
        return exact.sqrt(a, "f64", "rn")

    def reciprocal(a):
        return exact.reciprocal(a, "f64", "rn")

    def rsqrt(a):
        return reciprocal(sqrt(a))

    def divide(a, b):
        return exact.divide(a, b, "f64", "rn")

    # The bounds are those of the PTX manual, rounded up.
    close = (2**-21, 2.0**-148)
    for name, function in {"sin": math.sin, "cos": math.cos}.items():
        yield simple(f"{name}.approx.f32", "f32 angle", periodic(function), tolerance=(0, 2**-20))
    for flush in ("", ".ftz"):
        for name, function in {
            "ex2": exp2,
            "sqrt": sqrt,
            "rcp": reciprocal,
            "rsqrt": rsqrt,
        }.items():
            yield case_of(f"{name}.approx", flush, "f32", 1, function, tolerance=close)
        yield case_of("lg2.approx", flush, "f32", 1, log2, tolerance=(2**-21, 2**-21))
    yield case_of("div.full", "", "f32", 2, divide, tolerance=close)
    yield case_of(
        "div.approx",
        "",
        "f32",
        2,
        lambda a, b: a * math.copysign(0, b) if abs(b) > 2.0**126 else divide(a, b),
        tolerance=close,
    )
    yield case_of("tanh.approx", "", "f32", 1, math.tanh, tolerance=(2**-10, 0))
    yield case_of("tanh.approx", "", "f16", 1, math.tanh, tolerance=(0, 2**-10))
    yield case_of("ex2.approx", "", "f16", 1, exp2, tolerance=(2**-9, 2**-24))
    yield case_of("rsqrt.approx", "", "f64", 1, rsqrt, tolerance=(2**-50, 0))
    yield case_of("rsqrt.approx", ".ftz", "f64", 1, of_upper_half(rsqrt), tolerance=(2**-18, 0))
    yield case_of("rcp.approx", ".ftz", "f64", 1, of_upper_half(reciprocal), tolerance=(2**-18, 0))
