"""Cooperative launches, clusters and tensor maps."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")

GRID = """
#include <cooperative_groups.h>
__global__ void rotate(int *data, int *scratch) {
    auto grid = cooperative_groups::this_grid();
    scratch[grid.thread_rank()] = data[grid.thread_rank()];
    grid.sync();
    data[grid.thread_rank()] = scratch[(grid.thread_rank() + blockDim.x) % grid.size()];
}
__global__ void rank(int *data) {
    auto grid = cooperative_groups::this_grid();
    data[grid.thread_rank()] = grid.thread_rank();
}
"""
CLUSTERS = r"""
__device__ void write_rank(unsigned *out) {
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(out[blockIdx.y * gridDim.x + blockIdx.x]));
}
__global__ void ranks(unsigned *out) { write_rank(out); }
__global__ void __cluster_dims__(2, 1, 1) pairs(unsigned *out) { write_rank(out); }

struct alignas(64) Map { char bytes[128]; };
__global__ void tile(unsigned char *out, const __grid_constant__ Map map, int x, int y, int size) {
    __shared__ alignas(1024) unsigned char box[4096];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(box), at = __cvta_generic_to_shared(&barrier), done = 0;
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(at) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(size));
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(&map), "r"(x), "r"(y), "r"(at) : "memory");
    while (!done)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
                     " selp.u32 %0, 1, 0, p;}" : "=r"(done) : "r"(at) : "memory");
    for (int i = 0; i < size; ++i) out[i] = box[i];
}
"""
WAYS = ["direct", "prepared", "on a stream", "timed", "in a graph"]


@pytest.fixture(scope="module")
def grid_module(primary_context):
    with primary_context:
        return SourceModule(GRID)


@pytest.fixture(scope="module")
def hopper(primary_context):
    if not cuda.Device(0).cluster_launch:
        pytest.skip("needs compute capability 9.0")
    with primary_context:
        return SourceModule(CLUSTERS).get_function


def launch(way, kernel, grid, block, *arrays, **mode):
    kernel.prepare("P" * len(arrays))
    stream = cuda.Stream()
    if way == "direct":
        kernel(*arrays, grid=grid, block=block, **mode)
    elif way == "prepared":
        kernel.prepared_call(grid, block, *arrays, **mode)
    elif way == "on a stream":
        kernel.prepared_async_call(grid, block, stream, *arrays, **mode)
    elif way == "timed":
        kernel.prepared_timed_call(grid, block, *arrays, **mode)()
    else:
        with stream.capture() as graph:
            kernel(*arrays, grid=grid, block=block, stream=stream, **mode)
        graph.launch(stream)
    stream.synchronize()


@pytest.mark.parametrize("way", WAYS)
def test_a_cooperative_grid_synchronises(grid_module, way):
    data = gpuarray.arange(96, dtype="i")
    rotate = grid_module.get_function("rotate")
    launch(way, rotate, 3, 32, data, gpuarray.empty_like(data), cooperative=True)
    assert data.get().tolist() == np.roll(np.arange(96), -32).tolist()


def test_the_largest_cooperative_grid_runs_and_one_more_block_is_refused(grid_module):
    rotate = grid_module.get_function("rotate")
    most = rotate.max_cooperative_blocks(32, shared=40000)
    data = gpuarray.arange(most * 32, dtype="i")
    options = {"block": 32, "shared": 40000, "cooperative": True}
    rotate(data, gpuarray.empty_like(data), grid=most, **options)
    assert data.get()[[0, -1]].tolist() == [32, 31]
    with pytest.raises(cuda.Error, match=f"'rotate'.*{most + 1} blocks.*only {most} fit"):
        rotate(data, data, grid=most + 1, **options)


@pytest.mark.parametrize("way", WAYS)
def test_blocks_are_grouped_into_clusters(hopper, way):
    out = gpuarray.zeros((2, 4), "I")
    launch(way, hopper("ranks"), (4, 2), 1, out, cluster=(2, 2))
    assert out.get().tolist() == [[0, 1, 0, 1], [2, 3, 2, 3]]


def test_a_kernel_may_declare_its_own_clusters(hopper):
    pairs = hopper("pairs")
    for options in ({}, {"cluster": 2}):
        out = gpuarray.zeros(4, "I")
        pairs(out, grid=4, block=1, **options)
        assert out.get().tolist() == [0, 1, 0, 1]
    assert pairs.required_cluster_width == pairs.max_cluster_size(32) == 2
    assert pairs.max_active_clusters(32) == hopper("ranks").max_active_clusters(32, 2)


def test_the_occupancy_queries_size_a_cluster(hopper):
    ranks = hopper("ranks")
    size = ranks.max_cluster_size(256)
    out = gpuarray.zeros(size, "I")
    ranks(out, grid=size, block=256, cluster=size)
    assert out.get().tolist() == list(range(8))
    assert ranks.max_active_clusters(256, 2) > ranks.max_active_clusters(256, size) > 0


@pytest.mark.parametrize(
    ("name", "grid", "cluster", "words"),
    [
        ("ranks", 3, 2, r"grid\[0\] must be a multiple of 2"),
        ("pairs", 3, None, r"__cluster_dims__\(2, 1, 1\), but grid\[0\] must be a multiple"),
        ("pairs", 4, 4, r"declared with __cluster_dims__\(2, 1, 1\)"),
        ("ranks", (4, 4), (4, 4), "16 blocks; the limit is 8.*NON_PORTABLE"),
    ],
)
def test_a_bad_cluster_is_explained(hopper, name, grid, cluster, words):
    with pytest.raises(cuda.Error, match=f"'{name}'.*{words}"):
        hopper(name)(gpuarray.zeros(16, "I"), grid=grid, block=1, cluster=cluster)


def test_an_empty_cluster_is_refused(grid_module):
    with pytest.raises(ValueError, match="at least one block"):
        grid_module.get_function("rank")(0, block=1, cluster=(2, 0))


def test_an_older_device_says_what_it_lacks(grid_module):
    if cuda.Device(0).cluster_launch:
        pytest.skip("needs a compute capability below 9.0")
    rank, data = grid_module.get_function("rank"), gpuarray.zeros((4, 4), "i")
    assert rank.max_cluster_size(1) == 0
    with pytest.raises(cuda.Error, match=r"clusters need compute capability 9\.0"):
        rank(data, grid=2, block=1, cluster=2)
    with pytest.raises(cuda.LogicError, match=r"tensor map needs compute capability 9\.0"):
        cuda.TensorMap(data, (4, 4))


def load_tile(hopper, tensor_map, row, column):
    out = np.zeros(tensor_map.box_bytes, "B")
    hopper("tile")(cuda.Out(out), tensor_map, column, row, out.size, block=1)
    return out.view(tensor_map.array.dtype).reshape(-1, tensor_map.box[1])


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64", "complex64"])
def test_a_tensor_map_loads_a_box_of_a_view(hopper, dtype):
    host = np.random.default_rng(0).integers(1, 100, (12, 96)).astype(dtype)
    tiles = cuda.TensorMap(gpuarray.to_gpu(host)[1::2, 16:64], (4, 32))
    padded = np.pad(host[1::2, 16:64], ((0, 4), (0, 32)))
    for row, column in [(0, 0), (1, 16), (4, 32)]:
        expected = padded[row : row + 4, column : column + 32]
        np.testing.assert_array_equal(load_tile(hopper, tiles, row, column), expected)


def test_the_options_of_a_tensor_map_take_effect(hopper):
    host = np.arange(8 * 32, dtype="f").reshape(8, 32)
    array = gpuarray.to_gpu(host)
    skipping = cuda.TensorMap(array, (5, 4), element_strides=(2, 1), l2_promotion=128)
    np.testing.assert_array_equal(load_tile(hopper, skipping, 0, 0), host[:5:2, :4])
    beyond = load_tile(hopper, cuda.TensorMap(array, (2, 4), fill="nan"), 7, 0)
    assert np.isnan(beyond).tolist() == [[False] * 4, [True] * 4]
    swizzled = load_tile(hopper, cuda.TensorMap(array, (8, 32), swizzle=128), 0, 0)
    rows, chunks = np.indices((8, 8))
    np.testing.assert_array_equal(swizzled.reshape(8, 8, 4)[rows, chunks ^ rows].ravel(), host.flat)


@pytest.mark.usefixtures("hopper")
def test_a_tensor_map_keeps_its_array_and_stays_in_its_process():
    array = gpuarray.zeros(64, "f")
    tiles, alive = cuda.TensorMap(array, 16), weakref.ref(array)
    del array
    gc.collect()
    assert alive() is tiles.array
    assert len(cuda.TensorMap(cuda.managed_empty((2, 1, 2, 2, 4), "f"), (1, 1, 1, 1, 4))) == 128
    with pytest.raises(TypeError, match="Cannot pickle"):
        pickle.dumps(tiles)
    with pytest.raises(ValueError, match=r"fits in .* shared memory, not 262144"):
        cuda.TensorMap(gpuarray.zeros((4, 4), "f"), (256, 256))


@pytest.mark.parametrize(
    ("view", "box", "options", "words"),
    [
        (lambda a: a.reshape(2, 2, 2, 2, 2, 16), (1,) * 6, {}, "1 to 5 axes, not 6"),
        (lambda a: a[:0], (1, 4), {}, r"shape is \(0, 32\)"),
        (lambda a: a.T, (4, 4), {}, "last axis with no gaps"),
        (lambda a: a[:, 1:], (4, 4), {}, "address that is a multiple of 16"),
        (lambda a: a.ravel()[:30].reshape(5, 6), (4, 4), {}, r"strides\[0\] is 24"),
        (lambda a: a[::-1], (4, 4), {}, r"strides\[0\] is -128"),
        (lambda a: a.view("D"), (4, 4), {}, "complex128 has 16"),
        (lambda a: a.view("i"), (4, 4), {"fill": "nan"}, "needs floats, not int32"),
        (None, 4, {}, "one number in box for each axis"),
        (None, (257, 4), {}, r"box\[0\] to be from 1 to 256"),
        (None, (4, 3), {}, "last axis of box is 12 bytes"),
        (None, (4, 16), {"swizzle": 32}, "swizzle=32.*64 bytes"),
        (None, (4, 4), {"swizzle": 16}, r"swizzle to be one of \(0, 32, 64, 128\)"),
        (None, (4, 4), {"l2_promotion": 32}, "l2_promotion to be one of"),
        (None, (4, 4), {"fill": 0}, "fill to be one of"),
        (None, (4, 4), {"element_strides": (9, 1)}, r"element_strides\[0\] to be from 1 to 8"),
        (None, (4, 4), {"element_strides": (1, 2)}, "must end in 1"),
    ],
)
def test_each_constraint_of_a_tensor_map_is_named(view, box, options, words):
    array = gpuarray.empty((16, 32), "f")
    with pytest.raises(ValueError, match=words):
        cuda.TensorMap(view(array) if view else array, box, **options)


def test_a_tensor_map_needs_a_device_array_and_whole_numbers():
    with pytest.raises(TypeError, match="must be device memory"):
        cuda.TensorMap(np.zeros(16, "f"), 4)
    with pytest.raises(TypeError, match="needs an array, not"):
        cuda.TensorMap(cuda.mem_alloc(64), 4)
    with pytest.raises(TypeError, match="bytes are swapped"):
        cuda.TensorMap(gpuarray.empty(16, ">f4"), 4)
    with pytest.raises(TypeError, match="box must be a tuple of integers"):
        cuda.TensorMap(gpuarray.empty(16, "f"), 4.0)


def test_a_tensor_map_whose_stores_would_spill_must_be_read_only(hopper):
    host = np.arange(8 * 16, dtype="f").reshape(8, 16)
    array = gpuarray.to_gpu(host)
    for view in (array[:, :5], array[0, :5]):
        with pytest.raises(ValueError, match=r"the 12 bytes after each row of 20.*read_only=True"):
            cuda.TensorMap(view, (8, 8)[: view.ndim])
    tile = load_tile(hopper, cuda.TensorMap(array[:, :5], (8, 8), read_only=True), 0, 0)
    np.testing.assert_array_equal(tile, np.pad(host[:, :5], ((0, 0), (0, 3))))


def test_the_fault_of_an_uncooperative_launch_is_explained():
    code = """
        import sys, cudrive.autoinit, cudrive.driver as cuda
        from cudrive.compiler import SourceModule
        data = cuda.to_device(bytes(16))
        try:
            SourceModule(sys.argv[1]).get_function("rotate")(data, data, block=4)
            cuda.Context.synchronize()
        except cuda.Error as error:
            print(error)
    """
    assert "Kernel 'rotate' synchronises its grid" in output_of(code, GRID)
