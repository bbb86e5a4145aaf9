"""Asynchronous copies, mbarriers, clusters and the grid's barrier: the kernels of kernels.cu."""

import functools
import itertools
import math
from pathlib import Path

import numpy as np
from simulator.hopper.trials import Trial, generator_for

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule
from cudrive.tools import context_dependent_memoize

BOX_BYTES = 4096
NAN_FILL = 0x7FF77FF77FF77FF7


@context_dependent_memoize
def module():
    source = Path(__file__).with_name("kernels.cu").read_text(encoding="utf-8")
    return SourceModule(source, no_extern_c=True, arch="sm_90a")


def launch(name, first, *arguments, threads=32, **shape):
    """What a kernel leaves in a copy of `first`."""
    result = first.copy()
    memory = cuda.InOut(result.reshape(-1).view(np.uint8))
    module().get_function(name)(memory, *arguments, block=(threads, 1, 1), **shape)
    return result


def trial(name, expected, first, *arguments, **shape):
    run = functools.partial(launch, name, first, *arguments, **shape)
    return Trial(f"{name} {shape}", run, expected)


def async_copies():
    cells = generator_for("small").integers(1, 256, (64, 16), np.uint8)
    thread, byte = np.ogrid[:64, :16]
    expected = np.stack(
        [cells * (byte < thread % 17), (cells * ((thread % 2 == 0) | (byte >= 8)))[::-1]]
    )
    yield trial("small_copies", expected, 0 * expected, cuda.In(cells.ravel()), threads=64)

    expected = np.array([0, 4, 0, 0, 0, 1, 1, 1, 0], np.int32)
    yield trial("barrier_phases", expected, expected - 1, threads=1)

    words = generator_for("ring").integers(0, 2**20, 32, np.uint32)
    own = words + np.arange(4, dtype=np.uint32)[:, None]
    before = np.roll(own, 1, axis=0)
    blocks = np.hstack([own, before, before, before.sum(1, keepdims=True) + 0 * own])
    expected = np.append(blocks, own.sum(0)).astype(np.uint32)
    yield trial("bulk_ring", expected, 0 * expected, cuda.In(words), grid=(4,))


def box_trials(dtype, shape, box, corner, **options):
    name = f"{np.dtype(dtype)} {shape} {box} at {corner} {options}"
    generator, size = generator_for(name), np.dtype(dtype).itemsize
    # The tensor is the start of longer rows. A store fills the 16 bytes in which a row ends.
    stored_shape = (*shape[:-1], shape[-1] + -shape[-1] % (16 // size))
    padded = generator.integers(1, 100, (*shape[:-1], shape[-1] // 16 * 16 + 32)).astype(dtype)
    shared = generator.integers(1, 100, BOX_BYTES // size).astype(dtype)
    steps = options.get("element_strides", [1] * len(shape))
    axes = [np.arange(c, c + side, step) for c, side, step in zip(corner, box, steps, strict=True)]
    indices = np.meshgrid(*axes, indexing="ij")

    def within(sides):
        inside = np.all([(i >= 0) & (i < n) for i, n in zip(indices, sides, strict=True)], axis=0)
        return inside, tuple(index[inside] for index in indices)

    inside, in_tensor = within(shape)
    span = options.get("swizzle", 0)
    row, column = np.divmod(np.arange(inside.size).reshape(inside.shape), box[-1])
    offsets = row * (span or box[-1] * size) + column * size
    if span:
        offsets ^= offsets // 128 % (span // 16) * 16
    in_box = offsets // size

    def run(kernel, adds=0):
        tensor = gpuarray.to_gpu(padded)
        # The stores break this promise, to show what they overwrite.
        tensor_map = cuda.TensorMap(tensor[..., : shape[-1]], box, read_only=True, **options)
        at = cuda.In(np.array([*corner[::-1], 0, 0, 0, 0], np.int32))
        last = tensor_map.box_bytes if kernel == "load_box" else adds
        left = launch(kernel, shared, tensor_map, at, len(shape), last)
        return left if kernel == "load_box" else tensor.get()

    loaded = shared.copy()
    loaded.view(f"u{size}")[in_box] = NAN_FILL % 256**size if "fill" in options else 0
    loaded[in_box[inside]] = padded[in_tensor]
    yield Trial(f"load {name}", functools.partial(run, "load_box"), loaded)
    inside, in_tensor = within(stored_shape)
    for adds in (0, 1) if size > 2 or dtype == np.float16 else (0,):
        if min(corner) >= 0:
            stored = padded.copy()
            stored[in_tensor] = shared[in_box[inside]] + adds * padded[in_tensor]
            run_store = functools.partial(run, "store_box", adds)
            yield Trial(f"{'add' if adds else 'store'} {name}", run_store, stored)


def tensor_copies():
    for dtype in (np.uint8, np.float16, np.int32, np.float32, np.uint64):
        yield from box_trials(dtype, (9, 48), (4, 32), (2, 16))
        yield from box_trials(dtype, (9, 37), (4, 32), (7, 16))
    for rank in (1, 3, 4, 5):
        yield from box_trials(
            np.int32, (3, 4, 3, 5, 20)[-rank:], (2, 2, 3, 4, 8)[-rank:], (1, 3, 1, 2, 16)[-rank:]
        )
    for dtype in (np.float16, np.float32, np.float64):
        yield from box_trials(dtype, (5, 8), (8, 24), (-2, -8), fill="nan")
    yield from box_trials(np.int32, (20, 16), (11, 8), (3, 4), element_strides=(3, 1))
    for span in (32, 64, 128):
        yield from box_trials(np.float16, (40, 96), (24, span // 2), (20, 8), swizzle=span)
        yield from box_trials(np.float16, (40, 96), (24, span // 4), (20, 8), swizzle=span)


def geometry(grid, shape):
    """What each block of cluster_geometry finds, with x as the fastest axis throughout."""

    def number(index, sides):
        return np.ravel_multi_index(index, sides, order="F")

    counts = np.floor_divide(grid, shape)
    for index in (zyx[::-1] for zyx in np.ndindex(grid[::-1])):
        cluster, inner = np.divmod(index, shape)
        members = [number(cluster * shape + zyx[::-1], grid) for zyx in np.ndindex(shape[::-1])]
        rank = number(inner, shape)
        following = (rank + 1) % len(members)
        yield [
            *(rank, *inner, *shape, number(cluster, counts), math.prod(counts)),
            *(members[following], members[following], following, sum(members)),
            *(1, following == rank),
        ]


def clusters():
    grid = (8, 2, 4)
    for shape in [(1, 1, 1), (2, 1, 1), (8, 1, 1), (2, 2, 2), (1, 2, 4)]:
        expected = np.array(list(geometry(grid, shape)), np.int32)
        yield trial("cluster_geometry", expected, 0 * expected, threads=1, grid=grid, cluster=shape)


def whole_card():
    for blocks, threads in itertools.product((1, 12), (32, 100)):
        values = np.arange(blocks * threads, dtype=np.int32)
        shape = {"threads": threads, "grid": (blocks,), "cooperative": True}
        yield trial("rotate_grid", np.roll(values, -5 * threads), values, 5, **shape)

    values = np.arange(256, dtype=np.int32)
    yield trial("sum_tiles", values.reshape(4, 64).sum(1).repeat(64), values, threads=256)

    values = np.arange(227 * 256, dtype=np.int32)

    def reverse():
        kernel = module().get_function("reverse_through_shared")
        kernel.set_attribute(cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, values.nbytes)
        return launch("reverse_through_shared", values, len(values), shared=values.nbytes)

    yield Trial("227 KiB of shared memory", reverse, values[::-1])
