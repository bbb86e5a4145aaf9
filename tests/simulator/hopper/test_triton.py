"""PTX that Triton makes for each card gives NumPy's results. Triton needs no GPU to compile."""

import numpy as np
import pytest

import cudrive.driver as cuda

ml_dtypes = pytest.importorskip("ml_dtypes")
triton = pytest.importorskip("triton", minversion="3.6")
tl = triton.language

TYPES = {
    np.int32: "i32",
    np.float16: "fp16",
    np.float32: "fp32",
    ml_dtypes.bfloat16: "bf16",
    ml_dtypes.float8_e4m3fn: "fp8e4nv",
}


@pytest.fixture(autouse=True)
def fused_products(monkeypatch):
    """Triton 3.9 warns unless it is told whether to fuse products with sums."""
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")


def launch(function, capability, grid, out, *arguments, **constants):
    """What the kernel leaves in `out`. Every address and number is a multiple of 16."""
    given = (out, *arguments)
    types = ["i32" if isinstance(x, int) else f"*{TYPES[x.dtype.type]}" for x in given]
    types += ["constexpr"] * len(constants)
    source = triton.compiler.ASTSource(
        function,
        dict(zip(function.arg_names, types, strict=True)),
        constants,
        {(i,): [["tt.divisibility", 16]] for i in range(len(given))},
    )
    target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
    compiled = triton.compile(source, target=target)
    needs = compiled.metadata
    kernel = cuda.module_from_buffer(compiled.asm["ptx"].encode()).get_function(needs.name)
    scratch = cuda.mem_alloc(max(needs.global_scratch_size * int(np.prod(grid)), 1))
    values = [x if isinstance(x, int) else cuda.In(x.view(np.uint8)) for x in arguments]
    shape = {"block": (32 * needs.num_warps, 1, 1), "grid": grid, "shared": needs.shared}
    kernel(cuda.InOut(out), *values, scratch, scratch, **shape)
    return out


def random(shape, dtype, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


@triton.jit
def matmul(c, a, b, m, n, k, side: tl.constexpr):
    rows = tl.program_id(0) * side + tl.arange(0, side)[:, None]
    columns = tl.program_id(1) * side + tl.arange(0, side)[None, :]
    depth = tl.arange(0, 32)
    total = tl.zeros((side, side), tl.float32)
    for start in range(0, k, 32):
        left = tl.load(a + rows * k + (start + depth)[None, :], mask=rows < m, other=0.0)
        right = tl.load(b + (start + depth)[:, None] * n + columns, mask=columns < n, other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@pytest.mark.parametrize(
    ("capability", "dtype", "side"),
    [
        (80, np.float16, 64),
        (86, np.float32, 32),
        (89, ml_dtypes.float8_e4m3fn, 32),
        (90, ml_dtypes.bfloat16, 32),
    ],
)
def test_a_pipelined_product(capability, dtype, side):
    a, b = random((48, 160), dtype), random((160, 48), dtype, seed=1)
    c = np.zeros((48, 48), np.float32)
    launch(matmul, capability, (-(-48 // side),) * 2, c, a, b, 48, 48, 160, side=side)
    tolerance = 0.1 if dtype == np.float32 else 1e-3  # Floats are multiplied as tf32.
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), atol=tolerance)


@triton.jit
def attention(out, q, k, v, count, side: tl.constexpr):
    tile = tl.arange(0, side)[:, None] * side + tl.arange(0, side)[None, :]
    queries = tl.load(q + tile)
    highest, weight = tl.full((side,), -1e30, tl.float32), tl.zeros((side,), tl.float32)
    total = tl.zeros((side, side), tl.float32)
    for start in range(0, count, side):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * side + tile)))
        higher = tl.maximum(highest, tl.max(scores, 1))
        shares, fade = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        weight, highest = weight * fade + tl.sum(shares, 1), higher
        values = tl.load(v + start * side + tile)
        total = total * fade[:, None] + tl.dot(shares.to(tl.float16), values)
    tl.store(out + tile, total / weight[:, None])


@pytest.mark.parametrize("capability", [80, 90])
def test_attention(capability):
    q, k, v = (random((n, 32), np.float16, seed) for seed, n in enumerate((32, 128, 128)))
    out = launch(attention, capability, (1,), np.zeros((32, 32), np.float32), q, k, v, 128, side=32)
    shares = np.exp(q.astype(float) @ k.T)
    np.testing.assert_allclose(out, shares @ v / shares.sum(1, keepdims=True), atol=5e-3)


@triton.jit
def statistics(out, x, count: tl.constexpr):
    index = tl.arange(0, count)
    values = tl.load(x + index, eviction_policy="evict_last")
    tl.store(out + index, tl.cumsum(values, 0))
    tl.store(out + count + index, tl.sort(values))
    tl.atomic_add(out + 2 * count, tl.max(values, 0))


def test_a_scan_a_sort_and_a_reduction():
    x = (random(256, np.float32) * 1000).astype(np.int32)
    out = launch(statistics, 90, (1,), np.zeros(513, np.int32), x, count=256)
    assert out.tolist() == [*x.cumsum(), *np.sort(x), x.max()]


@triton.jit
def double_by_descriptor(out, x, m, n, side: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [m, n], [n, 1], [side, side])
    target = tl.make_tensor_descriptor(out, [m, n], [n, 1], [side, side])
    corner = [tl.program_id(0) * side, tl.program_id(1) * side]
    target.store(corner, source.load(corner) * 2)


def test_tensor_maps_that_the_kernel_makes():
    x = random((48, 80), np.float32)
    out = launch(double_by_descriptor, 90, (2, 3), np.zeros_like(x), x, 48, 80, side=32)
    np.testing.assert_array_equal(out, 2 * x)
