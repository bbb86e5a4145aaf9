"""The instructions after sm_75 that work on each lane's own values, and the warp's reductions."""

import functools
import itertools
import math
import operator
import struct

import ml_dtypes
import numpy as np
from simulator.instructions.conversion_cases import float_relations
from simulator.instructions.float_cases import OPERATIONS, case_of, extreme, halves, in_pairs
from simulator.instructions.harness import WARP, Case, simple, width
from simulator.instructions.integer_cases import clamp, wrap
from simulator.instructions.warp_cases import IN_HALVES, by_half

from simulator.instructions import exact

FLOAT8 = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
NAN = 0x7FFF


def bfloat(bits):
    return struct.unpack("<f", struct.pack("<I", bits % 2**16 << 16))[0]


def bits_of(value, kind):
    """Of a number that the 16-bit format holds exactly."""
    if math.isnan(value):
        return NAN
    return int.from_bytes(struct.pack("<e" if kind == "f16" else "<f", value)[-2:], "little")


def on_bfloats(instruction, kind, inputs, function):
    def reference(*words):
        shifts = range(0, width(kind), 16)
        results = (function(*(bfloat(word >> shift) for word in words)) for shift in shifts)
        return sum(bits_of(x, "bf16") << shift for x, shift in zip(results, shifts, strict=True))

    return simple(f"{instruction}.{kind}", f"{kind} " * (inputs + 1), reference)


def rectified(value):
    return 0.0 if value <= 0 else value


def extremes():
    for name, choose in {"min": extreme(min), "max": extreme(max)}.items():

        def nan_wins(a, b, choose=choose):
            return math.nan if math.isnan(a) or math.isnan(b) else choose(a, b)

        def xor_signs(a, b, choose=choose):
            return choose(abs(a), abs(b)) * math.copysign(1, a) * math.copysign(1, b)

        yield name, choose
        yield f"{name}.NaN", nan_wins
        yield f"{name}.xorsign.abs", xor_signs


def bfloats():
    def fma_relu(*values, kind):
        return rectified(exact.fma(*values, kind, "rn"))

    for kind in ("bf16", "bf16x2"):
        for name in ("add", "sub", "mul", "fma"):
            function, inputs = OPERATIONS[name]
            rounded = functools.partial(function, kind="bf16", mode="rn")
            yield on_bfloats(f"{name}.rn", kind, inputs, rounded)
        yield on_bfloats("fma.rn.relu", kind, 3, functools.partial(fma_relu, kind="bf16"))
        yield on_bfloats("neg", kind, 1, operator.neg)
        yield on_bfloats("abs", kind, 1, abs)
        for name, function in extremes():
            yield on_bfloats(name, kind, 2, function)
    for kind, (name, function) in itertools.product(("f16", "f16x2", "f32"), extremes()):
        yield case_of(name, "", kind, 2, function)
    yield case_of("fma.rn.relu", "", "f16x2", 3, functools.partial(fma_relu, kind="f16"))
    for name, holds in float_relations():
        yield simple(
            f"setp.{name}.bf16", "pred bf16 bf16", lambda a, b, f=holds: f(bfloat(a), bfloat(b))
        )
    yield on_bfloats("set.lt.bf16x2", "bf16x2", 2, operator.lt)
    for name, function in {
        "tanh.approx": math.tanh,
        "ex2.approx.ftz": lambda a: math.inf if a >= 128 else exact.flush(2.0**a, "bf16"),
    }.items():
        yield Case(
            f"{name}.bf16 h, a; cvt.f32.bf16 d, h;",
            "f32 bf16",
            lambda a, function=function: function(bfloat(a)),
            tolerance=(2**-7, 2.0**-126),
        )


def narrowed(value, kind, mode, clamps):
    value = rectified(value) if "relu" in clamps else value
    result = exact.rounded(value, kind, mode)
    if "satfinite" in clamps and math.isinf(result):
        return exact.rounded(math.copysign(1e300, value), kind, "rz")
    return result


def to_16_bits(kind, mode, clamps):
    def convert(a):
        return bits_of(narrowed(a, kind, mode, clamps), kind)

    yield simple(f"cvt.{mode}{clamps}.{kind}.f32", "b16 f32", convert)
    pair = f"cvt.{mode}{clamps}.{kind}x2.f32"
    yield simple(pair, "b32 f32 f32", lambda a, b: convert(a) << 16 | convert(b))


def float8_conversions(kind, relu):
    dtype = FLOAT8[kind]
    most = float(ml_dtypes.finfo(dtype).max)

    def narrow(high, low):
        values = np.clip([rectified(x) if relu else x for x in (low, high)], -most, most)
        bits = np.where(np.isnan(values), 0x7F, values.astype(dtype).view(np.uint8))
        return int(bits[0]) | int(bits[1]) << 8

    def widen(word):
        low, high = (float(x) for x in np.array([word], np.uint16).view(dtype))
        low, high = (bits_of(rectified(x) if relu else x, "f16") for x in (low, high))
        return low | high << 16

    to = f"cvt.rn.satfinite{relu}.{kind}x2"
    yield simple(f"{to}.f32", "b16 f32 f32", narrow)
    yield simple(f"{to}.f16x2", "b16 f16x2", lambda a: narrow(*halves(a)[::-1]))
    yield simple(f"cvt.rn{relu}.f16x2.{kind}x2", "b32 b16", widen)


def bfloat_conversions(mode):
    def narrow(a):
        return None if math.isnan(a) else bits_of(exact.rounded(a, "bf16", mode), "bf16")

    def integral(a):
        return math.copysign(exact.TO_INTEGER[mode](a), a) if math.isfinite(a) else a

    def to_integer(a, kind):
        value = integral(bfloat(a))
        return None if math.isnan(value) else int(clamp(value, kind))

    for kind in ("f16", "f64", "s16", "u32", "s64"):
        yield simple(f"cvt.{mode}.bf16.{kind}", f"bf16 {kind}", narrow)
    for kind in ("s16", "u32", "s64"):
        reference = functools.partial(to_integer, kind=kind)
        yield simple(f"cvt.{mode}i.{kind}.bf16", f"{kind} bf16", reference)
    yield on_bfloats(f"cvt.{mode}i.bf16", "bf16", 1, integral)
    yield simple(
        f"cvt.{mode}.f16.bf16", "f16 bf16", lambda a: exact.rounded(bfloat(a), "f16", mode)
    )


def narrow_conversions():
    def ties_away(a):
        return exact.rounded(a * (1 + 2**-40), "tf32", "rn") if not math.isnan(a) else None

    for mode, clamps in itertools.product(("rn", "rz"), ("", ".relu", ".satfinite")):
        yield from to_16_bits("f16", mode, clamps)
        yield from to_16_bits("bf16", mode, clamps)
        if clamps != ".satfinite":
            reference = functools.partial(narrowed, kind="tf32", mode=mode, clamps=clamps)
            yield simple(f"cvt.{mode}{clamps}.tf32.f32", "f32 f32", reference)
    yield simple("cvt.rna.tf32.f32", "f32 f32", ties_away)
    for choice in itertools.product(FLOAT8, ("", ".relu")):
        yield from float8_conversions(*choice)
    for mode in exact.ROUNDINGS:
        yield from bfloat_conversions(mode)
    yield simple("cvt.f32.bf16", "f32 bf16", bfloat)
    yield simple("cvt.f64.bf16", "f64 bf16", bfloat)


def packed_integers():
    def in_fields(kind, function):
        return lambda a, b: sum(
            function(wrap(a >> shift, kind), wrap(b >> shift, kind)) % 2**16 << shift
            for shift in (0, 16)
        )

    for name, function in {"add": operator.add, "min": min, "max": max}.items():
        for kind in ("s16", "u16"):
            yield simple(f"{name}.{kind}x2", "b32 b32 b32", in_fields(kind, function))
    for name, function in {
        "min": lambda a, b: max(min(a, b), 0),
        "max": lambda a, b: max(a, b, 0),
    }.items():
        yield simple(f"{name}.relu.s32", "s32 s32 s32", function)
        yield simple(f"{name}.relu.s16x2", "b32 b32 b32", in_fields("s16", function))


def warp_reductions():
    for name, kinds, function in [
        ("add", "u32 s32", operator.add),
        ("min", "u32 s32", min),
        ("max", "u32 s32", max),
        ("and", "b32", operator.and_),
        ("or", "b32", operator.or_),
        ("xor", "b32", operator.xor),
    ]:
        for kind in kinds.split():
            yield by_half(
                f"redux.sync.{name}.{kind} d, a, u;",
                f"{kind} {kind}",
                lambda _, values, function=function: functools.reduce(function, values.values()),
            )
    yield Case(
        f"{IN_HALVES} elect.sync t|p, u; selp.b32 d, t, 99, p;",
        "b32 b32",
        lambda _: [99 if lane % 16 else lane for lane in range(WARP)],
        across_warp=True,
    )


def vector_atomics():
    def adder(kind):
        return functools.partial(exact.add, kind=kind, mode="rn")

    def add_singles(a, b):
        return exact.flush(adder("f32")(exact.flush(a, "f32"), exact.flush(b, "f32")), "f32")

    def updating(kind, instruction, reference, space="global"):
        word = f"{space}.b{width(kind)}"
        code = f"st.{word} [{space}], a; {instruction}; ld.{word} d, [{space}];"
        return Case(code, f"{kind} " * 3, reference)

    for space, kind in itertools.product(("global", "shared"), ("bf16", "bf16x2")):
        reference = on_bfloats("add", kind, 2, adder("bf16")).reference
        yield updating(kind, f"red.{space}.add.noftz.{kind} [{space}], b", reference, space)
    yield updating("f32", "red.global.add.v4.f32 [global], {b, a, a, a}", add_singles)
    yield updating("f32", "atom.global.add.v2.f32 {t, u}, [global], {b, a}", add_singles)
    for name, function in {"add": adder("f16"), "min": extreme(min), "max": extreme(max)}.items():
        instruction = f"red.global.{name}.noftz.v2.f16x2 [global], {{b, a}}"
        yield updating("f16x2", instruction, in_pairs(function))


def wide_words():
    start = ".reg .b128 x, y, z; mov.b128 x, {a, b}; mov.b128 y, {b, a}; st.b128 [global], x;"
    for update, reference in {
        "": lambda _, b: b,
        "atom.exch.b128 z, [global], y;": lambda a, _: a,
        "atom.cas.b128 z, [global], x, y;": lambda a, _: a,
        "mov.b128 z, {a, a}; atom.cas.b128 z, [global], z, y;": lambda _, b: b,
        "atom.exch.b128 z, [global], y; st.relaxed.gpu.b128 [global], z;": lambda _, b: b,
    }.items():
        code = f"{start} {update} ld.global.b128 z, [global]; mov.b128 {{w, d}}, z;"
        yield Case(code, "b64 b64 b64", reference)
