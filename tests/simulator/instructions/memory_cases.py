"""Loads, stores and atomics, each thread on memory of its own."""

import operator

from simulator.instructions.float_cases import in_pairs
from simulator.instructions.harness import Case, width
from simulator.instructions.integer_cases import wrap

from simulator.instructions import exact

LOADS = (
    "volatile.global",
    "relaxed.gpu.global",
    "acquire.sys.global",
    "global.ca",
    "global.cg",
    "global.cs",
    "global.lu",
    "global.cv",
    "global.L1::evict_last",
    "global.L2::128B",
)
STORES = ("volatile.global", "release.cta.global", "weak.global", "global.wb", "global.wt")


def transfers(space):
    for kind in ("u8", "s8", "u16", "s16", "u32", "s32"):
        yield Case(
            f"st.{space}.b64 [{space}], a; ld.{space}.{kind} d, [{space}+4];",
            "b64 b64",
            lambda a, kind=kind: wrap(a >> 32, kind),
        )
    yield Case(
        f"st.{space}.b32 [{space}], a; st.{space}.b8 [{space}+1], b; ld.{space}.b32 d, [{space}];",
        "b32 b32 b32",
        lambda a, b: a & ~0xFF00 | b % 256 << 8,
    )
    yield Case(
        f"st.{space}.v4.b32 [{space}], {{a, b, c, e}}; ld.{space}.v2.b64 {{w, d}}, [{space}];",
        "b64 b32 b32 b32 b32",
        lambda _a, _b, c, e: c | e << 32,
    )


def memory():
    yield from transfers("global")
    yield from transfers("shared")
    for load in LOADS:
        yield Case(f"st.global.b32 [global], a; ld.{load}.b32 d, [global];", "b32 b32", int)
    for store in STORES:
        code = f"st.{store}.b32 [global+8], a; fence.acq_rel.gpu; ld.global.b32 d, [global+8];"
        yield Case(code, "b32 b32", int)
    yield Case(
        "cvt.u64.u32 w, shared; cvta.shared.u64 w, w; st.b32 [w], a; membar.cta;"
        "isspacep.shared p, w; isspacep.global q, w; xor.pred p, p, q; ld.shared.b32 t, [shared];"
        "selp.b32 d, t, 0, p;",
        "b32 b32",
        int,
    )


def atomic_updates(space):
    def adder(kind):
        return lambda a, b: exact.add(a, b, kind, "rn")

    def add_single(a, b):
        if space == "shared":
            return exact.add(a, b, "f32", "rn")
        return exact.flush(adder("f32")(exact.flush(a, "f32"), exact.flush(b, "f32")), "f32")

    for names, kinds, reference in [
        ("add", "u32 s32 u64", operator.add),
        ("min", "u32 s32 u64 s64", min),
        ("max", "u32 s32 u64 s64", max),
        ("and", "b32 b64", operator.and_),
        ("or", "b32 b64", operator.or_),
        ("xor", "b32 b64", operator.xor),
        ("exch", "b32 b64", lambda _, b: b),
        ("inc", "u32", lambda a, b: 0 if a >= b else a + 1),
        ("dec", "u32", lambda a, b: b if a == 0 or a > b else a - 1),
        ("cas", "b16 b32 b64", lambda a, b, c: c if a == b else a),
        ("add.noftz", "f16", adder("f16")),
        ("add.noftz", "f16x2", in_pairs(adder("f16"))),
        ("add", "f32", add_single),
        ("add", "f64", adder("f64")),
    ]:
        for kind in kinds.split():
            yield names, kind, reference


def atomics():
    for space in ("global", "shared"):
        for name, kind, reference in atomic_updates(space):
            word, operands = f"{space}.b{width(kind)}", "b, c" if name == "cas" else "b"
            types = f"{kind} " * (4 if name == "cas" else 3)
            update = f"st.{word} [{space}], a; atom.{space}.{name}.{kind} d, [{space}], {operands};"
            yield Case(f"{update} ld.{word} d, [{space}];", types, reference)
            if space == "global":
                yield Case(update, types, lambda old, *_: old)
    yield Case(
        "st.global.b32 [global], a; red.relaxed.gpu.global.add.u32 [global], b;"
        "ld.global.b32 d, [global];",
        "u32 u32 u32",
        operator.add,
    )
