"""Tensor-core instructions. The layouts of `mma` are written here as the PTX manual gives them."""

import functools
import itertools

import ml_dtypes
import numpy as np
from simulator.hopper.trials import Trial, generator_for

import cudrive.driver as cuda
from simulator.instructions import exact

LANE = np.arange(32)[:, None]
GROUP, IN_GROUP = LANE >> 2, LANE % 4

FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
# A sum is within this much of the truth, relative to the sum of its terms' magnitudes.
BOUNDS = {"f32": 2.0**-21, "f16": 2.0**-10}


def width(kind):
    return 8 * np.dtype(FLOATS[kind]).itemsize if kind in FLOATS else int(kind[1:])


def random_matrix(kind, shape, generator):
    if kind in FLOATS:
        scales = 2.0 ** generator.integers(-3, 3, shape)
        return (generator.normal(size=shape) * scales).astype(FLOATS[kind])
    least = -(2 ** (width(kind) - 1)) if kind[0] == "s" else 0
    values = generator.integers(least, least + 2 ** width(kind), shape)
    if kind == "s32":  # Some sums overflow.
        values[::3] = np.where(values[::3] < 0, least, -least - 1)
    return values.astype(np.int32)


def value_of(matrix, kind):
    if kind == "tf32":
        matrix = (matrix.view(np.uint32) >> 13 << 13).view(np.float32)
    return matrix.astype(np.float64)


def packed(elements, kind):
    elements = np.ascontiguousarray(elements)
    if kind in FLOATS:
        return elements.view(np.uint8).ravel()
    bits = elements.reshape(-1, 1) >> np.arange(width(kind)) & 1
    return np.packbits(bits.astype(np.uint8), bitorder="little")


def product_of(a, b, c, kinds, modifiers):
    """The result, and the bound on its error."""
    result = kinds[0]
    a, b, c = map(value_of, (a, b, c), kinds[1:])
    if result == "f64":
        fma = np.vectorize(functools.partial(exact.fma, kind="f64", mode=modifiers[1:] or "rn"))
        for k in range(len(b)):
            c = fma(a[:, [k]], b[[k]], c)
        return c, 0
    if result != "s32":
        return a @ b + c, BOUNDS[result] * (abs(a) @ abs(b) + abs(c))
    total = (a @ (1 - b) + (1 - a) @ b if "xor" in modifiers else a @ b) + c
    return (total.clip(-(2**31), 2**31 - 1) if "sat" in modifiers else total).astype(np.int64), 0


def registers(name, kind, elements):
    """A list of registers that hold a lane's elements, and the bytes of each."""
    size = 8 if kind == "f64" else 4
    return [f"{name}{size}_{i}" for i in range(elements * width(kind) // 8 // size)], size


def braces(names):
    return "{" + ", ".join(names) + "}"


def per_lane(verb, buffer, names, size):
    """Loads or stores registers, with each lane's next to each other in the buffer."""
    lines = [f"mad.wide.u32 at, lane, {len(names) * size}, {buffer};"]
    for i, name in enumerate(names):
        operands = [f"[at+{i * size}]", name]
        lines.append(f"{verb}.b{8 * size} {', '.join(operands[:: -1 if verb == 'ld' else 1])};")
    return "\n".join(lines)


def run_warp(code, inputs, shape, dtype):
    """Runs `code` on one warp. It has the buffers `out`, `x`, `y` and `z`."""
    declarations = "".join(f".reg .b32 {n}4_<8>; .reg .b64 {n}8_<8>;" for n in "abcd")
    ptx = f""".version 8.5
    .target sm_90
    .address_size 64
    .visible .entry trial(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3) {{
      .reg .b64 out, x, y, z, at; .reg .b32 lane, row; {declarations}
      .shared .align 16 .b8 tile[512];
      ld.param.u64 out, [p0]; ld.param.u64 x, [p1]; ld.param.u64 y, [p2]; ld.param.u64 z, [p3];
      mov.u32 lane, %tid.x;
      {code}
      ret;
    }}"""
    out = np.zeros(shape, dtype)
    buffers = [*map(cuda.In, inputs), *[np.uintp(0)] * (3 - len(inputs))]
    kernel = cuda.module_from_buffer(ptx.encode()).get_function("trial")
    kernel(cuda.InOut(out), *buffers, block=(32, 1, 1))
    return out


def warp_trial(name, code, inputs, result, expected, bound=0, shape=None):
    run = functools.partial(run_warp, code, inputs, shape or expected.shape, result)
    return Trial(name, run, expected, bound)


def mma_layouts(m, n, k, kind):
    """The row and the column of each lane's elements, in A, B and C."""
    run = max(32 // width(kind), 1)
    i = np.arange(m * k // 32)
    register = i // run
    lower, further = (register % 2, register // 2) if m == 16 else (0, 0)
    a = GROUP + 8 * lower + 0 * i, IN_GROUP * run + i % run + further * 4 * run
    i = np.arange(k * n // 32)
    b = IN_GROUP * run + i % run + i // run * 4 * run, GROUP + 0 * i
    i = np.arange(m * n // 32)
    return a, b, (GROUP + 8 * (i >= 2), IN_GROUP * 2 + i % 2)


def product_code(instruction, kinds, counts, more=""):
    d, *inputs = map(registers, "dabc", kinds, counts)
    loads = [per_lane("ld", buffer, *held) for buffer, held in zip("xyz", inputs, strict=True)]
    operands = ", ".join(braces(names) for names, _ in (d, *inputs))
    return "\n".join([*loads, f"{instruction} {operands}{more};", per_lane("st", "out", *d)])


def mma_trial(m, n, k, kinds, modifiers=""):
    name = f"mma.sync.aligned.m{m}n{n}k{k}.row.col.{kinds}{modifiers}"
    kinds, generator = kinds.split("."), generator_for(name)
    matrices = list(map(random_matrix, kinds[1:], [(m, k), (k, n), (m, n)], [generator] * 3))
    layouts = mma_layouts(m, n, k, kinds[1])
    held = [matrix[layout] for matrix, layout in zip(matrices, layouts, strict=True)]
    expected, bound = product_of(*matrices, kinds, modifiers)
    return warp_trial(
        name,
        product_code(name, kinds, [fragment.shape[1] for fragment in (held[2], *held)]),
        list(map(packed, held, kinds[1:])),
        FLOATS.get(kinds[0], np.int32),
        expected[layouts[2]],
        np.broadcast_to(bound, (m, n))[layouts[2]],
    )


def quad_pair_trial(a_order, b_order, result):
    name = f"mma.sync.aligned.m8n8k4.{a_order}.{b_order}.{result}.f16.f16.{result}"
    kinds, generator = [result, "f16", "f16", result], generator_for(name)
    a, b, c = map(random_matrix, kinds[1:], [(4, 8, 4), (4, 4, 8), (4, 8, 8)], [generator] * 3)
    which, upper, i, j = GROUP % 4, 4 * (LANE >= 16), np.arange(4), np.arange(8)
    of_a = (IN_GROUP + upper, i) if a_order == "row" else (i + upper, IN_GROUP)
    of_b = (IN_GROUP, i + upper) if b_order == "row" else (i, IN_GROUP + upper)
    of_c = (which, IN_GROUP + upper, j)
    if result == "f32":
        of_c = (which, (LANE & 1) + (j & 2) + upper, (j & 4) + (LANE & 2) + (j & 1))
    held = a[(which, *of_a)], b[(which, *of_b)], c[of_c]
    expected, bound = product_of(a, b, c, kinds, "")
    code = product_code(name, kinds, [8, 4, 4, 8])
    inputs = list(map(packed, held, kinds[1:]))
    return warp_trial(name, code, inputs, FLOATS[result], expected[of_c], 2 * bound[of_c])


def mma():
    for k, kinds in itertools.product((8, 16), ("f32.f16.f16.f32", "f16.f16.f16.f16")):
        yield mma_trial(16, 8, k, kinds)
    for k in (8, 16):
        yield mma_trial(16, 8, k, "f32.bf16.bf16.f32")
        yield mma_trial(16, 8, k // 2, "f32.tf32.tf32.f32")
    for a, b in itertools.product(("e4m3", "e5m2"), repeat=2):
        yield mma_trial(16, 8, 32, f"f32.{a}.{b}.f32")
    for m, k, mode in [(8, 4, ""), (8, 4, ".rz"), (16, 4, ""), (16, 8, ""), (16, 16, "")]:
        yield mma_trial(m, 8, k, "f64.f64.f64.f64", mode)
    for bits, (m, depth) in itertools.product((8, 4), [(8, 128), (16, 128), (16, 256)]):
        yield mma_trial(m, 8, depth // bits, f"s32.s{bits}.u{bits}.s32")
        yield mma_trial(m, 8, depth // bits, f"s32.s{bits}.s{bits}.s32", ".satfinite")
    for (m, k), operation in itertools.product([(8, 128), (16, 128), (16, 256)], ("and", "xor")):
        yield mma_trial(m, 8, k, "s32.b1.b1.s32", f".{operation}.popc")
    for choice in itertools.product(("row", "col"), ("row", "col"), ("f16", "f32")):
        yield quad_pair_trial(*choice)


def sparse_trial(k, kind, total, selector):
    """A is made of chunks of four units, of which two are kept. A tf32 number is two units."""
    kinds = [total, kind, kind, total]
    name = f"mma.sp::ordered_metadata.sync.aligned.m16n8k{k}.row.col.{'.'.join(kinds)}"
    generator = generator_for(name)
    kept, b, c = map(random_matrix, kinds[1:], [(16, k // 2), (k, 8), (16, 8)], [generator] * 3)
    chunk = {32: 2, 4: 8}.get(width(kind), 4)
    choices = [(0, 1), (2, 3)] if kind == "tf32" else list(itertools.combinations(range(4), 2))
    units = generator.choice(choices, (16, k // chunk))
    places = {2: units[..., :1] // 2, 4: units, 8: 2 * units.repeat(2, -1) + [0, 1, 0, 1]}[chunk]
    a = np.zeros((16, k // chunk, chunk), kept.dtype)
    np.put_along_axis(a, places, kept.reshape(places.shape), -1)

    nibbles = (units @ [1, 4]).reshape(2, 8, -1, 4 if width(kind) >= 16 else 8)
    words = nibbles.transpose(1, 2, 0, 3).reshape(8, -1, 8) @ 16 ** np.arange(8)
    metadata = np.full((8, 4 // words.shape[1], words.shape[1]), 0x44444444, np.uint32)
    metadata[:, selector] = words

    (of_a, _, of_c), of_b = mma_layouts(16, 8, k // 2, kind), mma_layouts(16, 8, k, kind)[1]
    held = [kept[of_a], b[of_b], c[of_c]]
    inputs = list(map(packed, held, kinds[1:]))
    code = f"mad.wide.u32 at, lane, 4, x; ld.b32 row, [at+{inputs[0].size}];"
    code += product_code(name, kinds, [4, *(x.shape[1] for x in held)], f", row, {selector}")
    inputs[0] = np.append(inputs[0], metadata.view(np.uint8))
    expected, bound = product_of(a.reshape(16, k), b, c, kinds, "")
    bound = np.broadcast_to(bound, (16, 8))[of_c]
    return warp_trial(name, code, inputs, FLOATS.get(total, np.int32), expected[of_c], bound)


def sparse_mma():
    for kind, total, k, last in [
        ("f16", "f32", 16, 3),
        ("bf16", "f32", 16, 3),
        ("tf32", "f32", 8, 3),
        ("s8", "s32", 32, 1),
        ("s4", "s32", 64, 1),
    ]:
        yield sparse_trial(k, kind, total, last)
        yield sparse_trial(2 * k, kind, total, last // 2)
    yield sparse_trial(64, "e4m3", "f32", 0)


WMMA_FORMS = [
    *itertools.product(
        [(16, 16, 16), (32, 8, 16), (8, 32, 16)],
        [("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("s8", "s32"), ("u8", "s32")],
    ),
    ((16, 16, 8), ("tf32", "f32")),
    ((8, 8, 4), ("f64", "f64")),
    ((8, 8, 32), ("s4", "s32")),
    ((8, 8, 128), ("b1", "s32")),
]


def wmma_trials(sizes, factor, total, orders):
    (m, n, k), shape = sizes, "m{}n{}k{}".format(*sizes)
    name = f"wmma {shape} {factor} {total} {' '.join(orders)}"
    kinds, generator = [total, factor, factor, total], generator_for(name)
    matrices = list(map(random_matrix, kinds[1:], [(m, k), (k, n), (m, n)], [generator] * 3))
    loads, inputs, held = [], [], []
    for role, buffer, matrix, kind, order in zip(
        "abc", "xyz", matrices, kinds[1:], orders, strict=True
    ):
        lines = matrix if order == "row" else matrix.T
        inputs.append(packed(np.hstack([lines] * 4), kind))
        repeats = kind == "f16" and role != "c"
        held.append(registers(role, kind, 16 if repeats else matrix.size // 32))
        loads.append(
            f"wmma.load.{role}.sync.aligned.{order}.{shape}.{kind} "
            f"{braces(held[-1][0])}, [{buffer}], {4 * lines.shape[1]};"
        )
        words = (32, len(held[-1][0]) * held[-1][1] // 4)
        code = loads[-1] + per_lane("st", "out", *held[-1])
        yield warp_trial(f"{name}: {role}", code, inputs.copy(), np.uint32, None, shape=words)

    operation = ".xor.popc" if factor == "b1" else ""
    types = f"{total}.{total}" if factor == "f16" else ".".join(kinds)
    d = braces(registers("d", total, m * n // 32)[0])
    code = f"""{"".join(loads)}
        wmma.mma{operation}.sync.aligned.{orders[0]}.{orders[1]}.{shape}.{types}
            {d}, {", ".join(braces(names) for names, _ in held)};
        wmma.store.d.sync.aligned.{orders[2]}.{shape}.{total} [out], {d};"""
    expected, bound = product_of(*matrices, kinds, operation)
    if orders[2] == "col":
        expected, bound = expected.T, np.transpose(bound)
    yield warp_trial(name, code, inputs, FLOATS.get(total, np.int32), expected, bound)


def wmma():
    for sizes, (factor, total) in WMMA_FORMS:
        yield from wmma_trials(sizes, factor, total, ("row", "col", "row"))
        if width(factor) >= 8:
            yield from wmma_trials(sizes, factor, total, ("col", "row", "col"))


def matrix_moves():
    rows = generator_for("moves").integers(0, 2**16, (32, 8), np.uint16)
    # Lane i fills row i of the tile, and gives the address of row 31 - i.
    own_row = "mov.u32 row, tile; mad.lo.u32 row, lane, 16, row;"
    given_row = "mov.u32 row, tile; mad.lo.s32 row, lane, -16, row; add.u32 row, row, 496;"
    whole = registers("b", "f32", 4)
    fill = f"""{per_lane("ld", "x", *whole)} {own_row}
        st.shared.v4.b32 [row], {braces(whole[0])}; bar.sync 0; {given_row}"""
    for count, transposed in itertools.product((1, 2, 4), ("", ".trans")):
        form = f"sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        held = registers("a", "f32", count)
        i = np.arange(2 * count)
        row, column = GROUP + 0 * i, IN_GROUP * 2 + i % 2
        row, column = (column, row) if transposed else (row, column)
        cells = 31 - (i // 2 * 8 + row), column
        code = f"{fill} ldmatrix.{form} {braces(held[0])}, [row]; {per_lane('st', 'out', *held)}"
        yield warp_trial(f"ldmatrix.{form}", code, [rows], np.uint16, rows[cells])

        expected = rows.copy()
        expected[cells] = ~rows[cells]
        code = f"""{fill} {per_lane("ld", "y", *held)} stmatrix.{form} [row], {braces(held[0])};
            bar.sync 0; {own_row} ld.shared.v4.b32 {braces(whole[0])}, [row];
            {per_lane("st", "out", *whole)}"""
        inputs = [rows, np.ascontiguousarray(~rows[cells])]
        yield warp_trial(f"stmatrix.{form}", code, inputs, np.uint16, expected)

    code = f"""{per_lane("ld", "x", ["a4_0"], 4)}
        movmatrix.sync.aligned.m8n8.trans.b16 d4_0, a4_0; {per_lane("st", "out", ["d4_0"], 4)}"""
    yield warp_trial("movmatrix", code, [rows[:8]], np.uint16, rows[:8].T)
