"""Runs single PTX instructions over seeded and edge values."""

import itertools
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import cudrive.driver as cuda

WARP = 32
INPUT_NAMES = "abce"

# Kinds of input that are a PTX type with values of their own.
SPECIAL_KINDS = {"count": "u32", "position": "u32", "angle": "f32", "bf16": "b16", "bf16x2": "b32"}
REFERENCE_THREADS = 512
HARDWARE_THREADS = 8192


@dataclass(frozen=True)
class Case:
    """`code` computes `d` from `a`, `b`, `c` and `e`. `types` lists theirs, with d's first.

    It may use `p`, `q` (.pred), `h`, `k` (.b16), `t`, `u` (.b32) and `w` (.b64), and 16 bytes of
    its own at `[global]` and `[shared]`.
    """

    code: str
    types: str
    reference: Callable  # Of one thread's values. None as a result means that PTX leaves it open.
    across_warp: bool = False  # The reference takes and gives lists, with an item for each lane.
    tolerance: tuple[float, float] | None = None  # Relative and absolute, if it is approximate.

    @property
    def result(self):
        return self.types.split()[0]

    @property
    def inputs(self):
        return self.types.split()[1:]


def simple(instruction, types, reference, **options):
    """A case of one instruction, whose operands come in the usual order."""
    operands = ", ".join("d" + INPUT_NAMES[: len(types.split()) - 1])
    return Case(f"{instruction} {operands};", types, reference, **options)


def width(kind):
    kind = SPECIAL_KINDS.get(kind, kind)
    return {"pred": 1, "f16x2": 32}.get(kind) or int(kind[1:])


def dtype_of(kind):
    kind = SPECIAL_KINDS.get(kind, kind)
    if kind in ("pred", "f16x2"):
        return np.dtype(np.uint32)
    return np.dtype({"s": "i", "b": "u"}.get(kind[0], kind[0]) + str(width(kind) // 8))


def to_bits(values):
    return values.view(f"u{values.itemsize}").astype(np.uint64)


def from_bits(bits, kind):
    dtype = dtype_of(kind)
    return bits.astype(f"u{dtype.itemsize}").view(dtype)


def edge_values(kind):
    """The bits of a kind's awkward values, the most telling first."""
    if kind == "bf16":
        return edge_values("f32") >> np.uint64(16)
    if kind.endswith("x2"):
        halves = edge_values(kind[:-2])
        return halves | np.roll(halves, 3) << np.uint64(16)
    if kind == "pred":
        return np.array([0, 1], np.uint64)
    if kind in ("count", "position"):
        large = [255, 256, 2**32 - 1] if kind == "count" else [255]
        return np.array([0, 1, 31, 32, 33, 63, 64, 15, 16, *large], np.uint64)
    if kind == "angle":
        return to_bits(np.array([0, -0.0, math.pi, math.inf, math.nan], np.float32))
    bits, dtype = width(kind), dtype_of(kind)
    if dtype.kind != "f":
        top = 1 << bits - 1
        edges = [0, 2 * top - 1, top, top - 1, 1, 2, top + 1, 2 * top - 2, 1 << bits // 2]
        return np.array(edges, np.uint64)
    info = np.finfo(dtype)
    edges = [0, -0.0, 1, -math.inf, math.nan, info.max, info.smallest_subnormal, -1, math.inf]
    edges += [info.tiny, -info.max, 1 - info.epsneg, 1 + info.eps, 0.5, -1.5, 2.5]
    edges += [1 - info.eps, info.tiny * (1 + info.eps), info.tiny * (2 - info.eps), 2, -math.nan]
    edges += [2.0**-126 * (1 - 2.0**-gap) for gap in (24, 26) if bits == 64]
    edges += [info.smallest_subnormal - info.tiny, 127.5, -128.5, 255.5, 32767.5]
    edges += [
        sign * power
        for power in (65520.0, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 2.0**128)
        for sign in (1, -1)
        if power < float(info.max)
    ]
    signalling_nan = to_bits(np.array([math.inf], dtype)) + np.uint64(5)
    return np.concatenate([to_bits(np.array(edges, dtype)), signalling_nan])


def random_values(kind, count, generator):
    if kind == "bf16":
        return random_values("f32", count, generator) >> np.uint64(16)
    if kind.endswith("x2"):
        low, high = (random_values(kind[:-2], count, generator) for _ in range(2))
        return low | high << np.uint64(16)
    if kind in ("count", "position"):
        return generator.integers(0, 70, count, np.uint64)
    if kind == "angle":
        return to_bits(generator.uniform(-math.pi, math.pi, count).astype(np.float32))
    anything = generator.integers(0, 2 ** width(kind), count, np.uint64)
    if kind == "pred":
        return anything
    dtype = dtype_of(kind)
    if dtype.kind == "f":
        # Numbers of like size with few digits cancel, and land on ties.
        scale = 2.0 ** generator.integers(0, np.finfo(dtype).nmant + 4, count)
        modest = to_bits((np.round(generator.normal(0, 4, count) * scale) / scale).astype(dtype))
    else:
        shifts = generator.integers(0, width(kind), count).astype(dtype)
        modest = to_bits(from_bits(anything, kind) >> shifts)
    edges = generator.choice(edge_values(kind), count)
    return np.choose(generator.choice(3, count, p=[0.35, 0.55, 0.1]), [anything, modest, edges])


def input_bits(case, count):
    """A row for each input. Up to half of the threads get combinations of edge values."""
    generator = np.random.default_rng(zlib.crc32(case.code.encode()))
    rows = np.array([random_values(kind, count, generator) for kind in case.inputs])
    each = int((count // 2) ** (1 / len(rows)))
    edges = np.array(list(itertools.product(*(edge_values(kind)[:each] for kind in case.inputs))))
    rows[:, : len(edges)] = edges.T
    return rows


def register_type(kind):
    return "pred" if kind == "pred" else f"b{max(width(kind), 16)}"


def kernel_text(name, case, count):
    """A kernel over one buffer of 16-byte cells: a row of results, then a row for each input."""
    lines = [f".reg .{register_type(case.result)} d;"]
    for row, (register, kind) in enumerate(zip(INPUT_NAMES, case.inputs, strict=False), 1):
        cell = f"[global+{row * count * 16}]"
        lines.append(f".reg .{register_type(kind)} {register};")
        if kind == "pred":
            lines.append(f"ld.global.b32 t, {cell}; setp.ne.b32 {register}, t, 0;")
        else:
            lines.append(f"ld.global.{register_type(kind)} {register}, {cell};")
    lines.append(case.code)
    if case.result == "pred":
        lines.append("selp.b32 t, 1, 0, d; st.global.b32 [global], t;")
    else:
        lines.append(f"st.global.{register_type(case.result)} [global], d;")
    body = "\n".join(lines)
    return f"""
    .visible .entry {name}(.param .u64 cells) {{
      .reg .pred p, q; .reg .b16 h, k; .reg .b32 t, u, shared; .reg .b64 w, global;
      .shared .align 16 .b8 scratch[{16 * WARP}];
      mov.u32 t, %tid.x; mov.u32 u, %ctaid.x;
      mov.u32 shared, scratch; mad.lo.u32 shared, t, 16, shared;
      mad.lo.u32 t, u, {WARP}, t;
      ld.param.u64 w, [cells]; cvta.to.global.u64 w, w; mad.wide.u32 global, t, 16, w;
      {body}
      ret;
    }}"""


def run(cases, count, target="sm_75", inputs=input_bits):
    """The bits of each case's results for `count` threads, in the current context."""
    kernels = "".join(kernel_text(f"case{i}", case, count) for i, case in enumerate(cases))
    module = cuda.module_from_buffer(
        f".version 8.3\n.target {target}\n.address_size 64{kernels}".encode()
    )
    cells = np.zeros((1 + len(INPUT_NAMES), count, 2), np.uint64)
    on_device = cuda.mem_alloc(cells.nbytes)
    results = []
    for i, case in enumerate(cases):
        cells[0] = 0
        cells[1 : 1 + len(case.inputs), :, 0] = inputs(case, count)
        cuda.memcpy_htod(on_device, cells)
        module.get_function(f"case{i}")(on_device, block=(WARP, 1, 1), grid=(count // WARP, 1))
        cuda.memcpy_dtoh(cells[0], on_device)
        results.append(cells[0, :, 0] & np.uint64(2 ** width(case.result) - 1))
    return np.array(results)


def expected_bits(case, count):
    """The reference's results, and which of them PTX defines."""
    rows = zip(input_bits(case, count), case.inputs, strict=True)
    columns = [from_bits(row, kind).tolist() for row, kind in rows]
    if case.across_warp:
        warps = ([column[i : i + WARP] for column in columns] for i in range(0, count, WARP))
        values = [value for warp in warps for value in case.reference(*warp)]
    else:
        values = list(map(case.reference, *columns))
    defined = np.array([value is not None for value in values])
    values = [0 if value is None else value for value in values]
    if dtype_of(case.result).kind == "f":
        with np.errstate(over="ignore"):
            return to_bits(np.array(values, dtype_of(case.result))), defined
    return np.array([value % 2 ** width(case.result) for value in values], np.uint64), defined


def agree(case, got, wanted, *, any_nan):
    """Which results are the same. Where `any_nan` is true, one NaN is as good as another."""
    same = got == wanted
    if dtype_of(case.result).kind == "f":
        x, y = from_bits(got, case.result), from_bits(wanted, case.result)
        with np.errstate(all="ignore"):
            if case.tolerance:
                same |= np.isclose(x.astype(float), y.astype(float), *case.tolerance)
            same |= np.isnan(x) & np.isnan(y) & (any_nan | bool(case.tolerance))
    return same


def has_rival_nans(case, count):
    """Which threads have several double NaNs. Which one survives is up to NVIDIA's assembler."""
    rows = zip(input_bits(case, count), case.inputs, strict=True)
    return sum(np.isnan(row.view(np.float64)) for row, kind in rows if kind == "f64") > 1


def describe_differences(case, count, got, wanted, same):
    """A few of the threads that differ, or nothing."""
    inputs = input_bits(case, count)
    return "".join(
        f"{case.code} ({np.sum(~same)} differ) of {' '.join(f'{x:#x}' for x in inputs[:, i])} "
        f"gives {got[i]:#x}, not {wanted[i]:#x}\n"
        for i in np.flatnonzero(~same)[:3]
    )


def differences_from_reference(family, target="sm_75"):
    cases, count = list(family()), REFERENCE_THREADS
    differences = ""
    for case, got in zip(cases, run(cases, count, target), strict=True):
        wanted, defined = expected_bits(case, count)
        same = agree(case, got, wanted, any_nan=True) | ~defined
        differences += describe_differences(case, count, got, wanted, same)
    return differences


def differences_from_hardware(family, simulated, target="sm_75"):
    cases, count = list(family()), HARDWARE_THREADS
    differences = ""
    for case, got, wanted in zip(cases, simulated, run(cases, count, target), strict=True):
        same = agree(case, got, wanted, any_nan=has_rival_nans(case, count))
        differences += describe_differences(case, count, got, wanted, same)
    return differences
