"""Shuffles, votes, matches and barrier reductions, against lists of 32 lanes."""

import itertools

from simulator.instructions.harness import WARP, Case

LANES = range(WARP)

# Each half of the warp as a group of its own, with its mask in `u`.
IN_HALVES = "mov.u32 t, %laneid; and.b32 t, t, 16; shl.b32 u, 0xffff, t;"


def mask_of(lanes):
    return sum(1 << lane for lane in lanes)


def half_of(lane):
    return range(lane & 16, (lane & 16) + 16)


def shuffles(mode, size):
    def source(lane, b):
        """The lane that is read, if it is in range."""
        first = lane // size * size
        wanted = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": first + b % size}[mode]
        return wanted if (0 if mode == "bfly" else first) <= wanted < first + size else None

    def values(a, b):
        sources = (source(lane, b[lane] % WARP) for lane in LANES)
        return [a[lane if other is None else other] for lane, other in enumerate(sources)]

    def in_range(_, b):
        return [source(lane, b[lane] % WARP) is not None for lane in LANES]

    limits = WARP - size << 8 | (0 if mode == "up" else 31)
    code = f"shfl.sync.{mode}.b32 {{}}, a, b, {limits}, -1;"
    yield Case(code.format("d"), "b32 b32 count", values, across_warp=True)
    yield Case(code.format("t|d"), "pred b32 count", in_range, across_warp=True)


def by_half(code, types, reference):
    def across_warp(a):
        return [reference(a[lane], {other: a[other] for other in half_of(lane)}) for lane in LANES]

    return Case(IN_HALVES + code, types, across_warp, across_warp=True)


def warp():
    for mode, size in itertools.product(("up", "down", "bfly", "idx"), (32, 8)):
        yield from shuffles(mode, size)

    def peers(own, values):
        return mask_of(lane for lane, value in values.items() if value == own)

    def voters(values):
        return [lane for lane, value in values.items() if value != 0]

    def alike(values):
        return len({value == 0 for value in values.values()}) == 1

    vote = "setp.ne.b32 p, a, 0; vote.sync."
    yield by_half(vote + "ballot.b32 d, p, u;", "b32 b32", lambda _, v: mask_of(voters(v)))
    yield by_half(vote + "all.pred d, p, u;", "pred b32", lambda _, v: len(voters(v)) == 16)
    yield by_half(vote + "any.pred d, !p, u;", "pred b32", lambda _, v: len(voters(v)) < 16)
    yield by_half(vote + "uni.pred d, p, u;", "pred b32", lambda _, v: alike(v))
    yield by_half("match.any.sync.b32 d, a, u;", "b32 count", peers)
    yield by_half("match.any.sync.b64 d, a, u;", "b32 b64", peers)
    yield by_half(
        "min.u32 t, a, 1; match.all.sync.b32 d|p, t, u;",
        "b32 b32",
        lambda _, v: mask_of(v) if alike(v) else 0,
    )
    for code, result, reduce in [
        ("popc.u32 d, 0, p", "u32", sum),
        ("and.pred d, 1, 32, p", "pred", all),
        ("or.pred d, 2, !p", "pred", lambda votes: not all(votes)),
    ]:
        yield Case(
            f"setp.ne.b32 p, a, 0; bar.red.{code};",
            f"{result} b32",
            lambda a, reduce=reduce: [reduce([value != 0 for value in a])] * WARP,
            across_warp=True,
        )
    for name, relation in {
        "eq": int.__eq__,
        "lt": int.__lt__,
        "le": int.__le__,
        "gt": int.__gt__,
        "ge": int.__ge__,
    }.items():
        masks = [mask_of(other for other in LANES if relation(other, lane)) for lane in LANES]
        yield Case(
            f"mov.u32 d, %lanemask_{name};",
            "b32 b32",
            lambda _, masks=masks: masks,
            across_warp=True,
        )
