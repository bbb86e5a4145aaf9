"""Texture and surface objects, against NumPy's padding and interpolation."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")

SOURCE = """
#define READ(name, type, expression) \\
    __global__ void name(type *out, cudaTextureObject_t texture, const float *points) { \\
        const float *p = points + 3 * threadIdx.x; \\
        out[threadIdx.x] = expression; \\
    }
READ(read_1d, float, tex1D<float>(texture, p[0]))
READ(read_2d, float, tex2D<float>(texture, p[0], p[1]))
READ(read_3d, float, tex3D<float>(texture, p[0], p[1], p[2]))
READ(read_layer, float, tex2DLayered<float>(texture, p[0], p[1], int(p[2])))
READ(read_int, int, tex1D<int>(texture, p[0]))
READ(read_uchar4, uchar4, tex2D<uchar4>(texture, p[0], p[1]))
READ(read_int2, int2, tex2D<int2>(texture, p[0], p[1]))
READ(fetch, float, tex1Dfetch<float>(texture, int(p[0])))
READ(gather, float4, tex2Dgather<float4>(texture, p[0], p[1], 0))

__global__ void scale(cudaSurfaceObject_t surface, float factor) {
    int x = 4 * threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    if (blockDim.z == 1) surf2Dwrite(factor * surf2Dread<float>(surface, x, y), surface, x, y);
    else surf3Dwrite(factor * surf3Dread<float>(surface, x, y, z), surface, x, y, z);
}
__global__ void read_outside(float *out, cudaSurfaceObject_t surface) {
    out[0] = surf2Dread<float>(surface, 400, 0, cudaBoundaryModeClamp);
    out[1] = surf2Dread<float>(surface, 400, 0, cudaBoundaryModeZero);
    surf2Dwrite(-1.0f, surface, 0, 100, cudaBoundaryModeZero);
}
"""
PADDING = {"CLAMP": "edge", "BORDER": "constant", "WRAP": "wrap", "MIRROR": "symmetric"}


@pytest.fixture(scope="module")
def module(primary_context):
    with primary_context:
        return SourceModule(SOURCE)


@pytest.fixture
def read(module):
    """Sample at points given as one sequence of coordinates an axis, x first."""

    def sample(kernel, texture, *coordinates, dtype=np.float32):
        points = np.zeros((len(coordinates[0]), 3), np.float32)
        points[:, : len(coordinates)] = np.transpose(coordinates)
        out = np.empty(len(points), dtype)
        module.get_function(kernel)(cuda.Out(out), texture, cuda.In(points), block=(len(points),))
        return out

    return sample


def random_floats(shape):
    return np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)


def texel_centres(shape):
    return np.indices(shape).reshape(len(shape), -1)[::-1] + 0.5


def array_with_flags(data, flags):
    descriptor = cuda.ArrayDescriptor3D()
    descriptor.width, descriptor.height, descriptor.depth = (*data.shape[::-1], 0)[:3]
    descriptor.format, descriptor.num_channels = cuda.array_format.FLOAT, 1
    descriptor.flags = flags
    array, copy = cuda.Array(descriptor), cuda.Memcpy3D()
    copy.set_src_host(data)
    copy.set_dst_array(array)
    copy.width_in_bytes = copy.src_pitch = data.strides[-2]
    copy.height = copy.src_height = descriptor.height
    copy.depth = descriptor.depth or 1
    copy()
    return array


@pytest.mark.parametrize("mode", PADDING)
@pytest.mark.parametrize("shape", [(8,), (4, 8), (2, 4, 8)])
def test_address_modes(read, mode, shape):
    data = random_floats(shape)
    texture = cuda.TextureObject(
        cuda.np_to_array(data, "C"),
        address_mode=getattr(cuda.address_mode, mode),
        normalized_coordinates=True,
    )
    expected = np.pad(data, 2, PADDING[mode])
    points = (texel_centres(expected.shape) - 2) / np.array(shape[::-1])[:, None]
    np.testing.assert_array_equal(read(f"read_{data.ndim}d", texture, *points), expected.ravel())


def test_each_axis_has_its_own_mode(read):
    data = random_floats((2, 2))
    modes = [cuda.address_mode.BORDER, cuda.address_mode.CLAMP]
    texture = cuda.TextureObject(cuda.np_to_array(data, "C"), address_mode=modes)
    assert read("read_2d", texture, [9, 0], [0, 9]).tolist() == [0, data[1, 0]]


def test_filtering_gives_one_nan_whatever_went_in(read):
    data = np.float32([[np.inf, -np.inf, -np.nan]])
    texture = cuda.TextureObject(cuda.np_to_array(data, "C"), filter_mode=cuda.filter_mode.LINEAR)
    bits = read("read_2d", texture, [1, 2, 2.5], [0.5] * 3).view(np.uint32)
    assert bits.tolist() == [0x7FFF_FFFF] * 3


@pytest.mark.parametrize("shape", [(8,), (4, 8), (3, 4, 8)])
def test_linear_filtering(read, shape):
    data = random_floats(shape)
    texture = cuda.TextureObject(cuda.np_to_array(data, "C"), filter_mode=cuda.filter_mode.LINEAR)
    points = np.random.default_rng(1).uniform(-1, np.add(shape, 1), (50, data.ndim))

    def interpolate(values, point):
        if values.ndim == 0:
            return values
        rows = [interpolate(row, point[1:]) for row in values]
        return np.interp(point[0], np.arange(len(rows)) + 0.5, rows)

    expected = [interpolate(data, point) for point in points]
    # Weights have eight fractional bits.
    sampled = read(f"read_{data.ndim}d", texture, *points.T[::-1])
    np.testing.assert_allclose(sampled, expected, atol=data.ndim / 256)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32"])
def test_integers_as_they_are_or_normalised(read, dtype):
    limits = np.iinfo(dtype)
    data = np.array([limits.min, 0, 1, 100, limits.max], dtype)
    array, points = cuda.np_to_array(data, "C"), texel_centres(data.shape)
    raw = read("read_int", cuda.TextureObject(array), *points, dtype=np.int32)
    np.testing.assert_array_equal(raw, data)
    if limits.bits < 32:
        scaled = read("read_1d", cuda.TextureObject(array, normalized_values=True), *points)
        np.testing.assert_allclose(scaled, np.maximum(data / limits.max, -1), atol=1e-4)


def test_halves_are_read_as_floats(read):
    data = np.array([0, -1.5, 6e-8, 65504, np.inf, np.nan], np.float16)
    texture = cuda.TextureObject(cuda.np_to_array(data, "C"))
    np.testing.assert_array_equal(read("read_1d", texture, *texel_centres(data.shape)), data)


def test_several_channels(read):
    image, points = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), texel_centres((2, 3))
    texture = cuda.TextureObject(cuda.make_multichannel_2d_array(image, "C"))
    assert read("read_uchar4", texture, *points, dtype=np.uint32).tobytes() == image.tobytes()

    doubles = np.random.default_rng(0).normal(size=(2, 3))
    texture = cuda.TextureObject(cuda.np_to_array(doubles, "C"))
    assert read("read_int2", texture, *points, dtype="2i4").tobytes() == doubles.tobytes()


def test_layers_are_not_blended(read):
    data = random_floats((3, 2, 4))
    array = array_with_flags(data, cuda.array3d_flags.ARRAY3D_LAYERED)
    texture = cuda.TextureObject(array, filter_mode=cuda.filter_mode.LINEAR)
    assert read("read_layer", texture, *texel_centres(data.shape)).tolist() == [*data.flat]


def test_gather_gives_the_four_neighbours(read):
    data = random_floats((2, 2))
    texture = cuda.TextureObject(array_with_flags(data, cuda.array3d_flags.TEXTURE_GATHER))
    gathered = read("gather", texture, [1], [1], dtype="4f4")[0]
    assert gathered.tolist() == [data[1, 0], data[1, 1], data[0, 1], data[0, 0]]


def test_fetching_from_a_gpu_array_gives_zero_outside_it(read):
    texture = cuda.TextureObject(gpuarray.to_gpu(np.array([5, 6, 7], np.float32)))
    gc.collect()
    assert read("fetch", texture, [2, 0, 1, 3, -1]).tolist() == [7, 5, 6, 0, 0]


def test_a_texture_keeps_a_freed_array_alive(read):
    array = cuda.np_to_array(np.array([5], np.float32), "C")
    texture = cuda.TextureObject(array)
    array.free()
    assert read("read_1d", texture, [0]).tolist() == [5]


@pytest.mark.parametrize("shape", [(3, 5), (2, 3, 5)])
def test_what_a_surface_writes_a_texture_reads(module, read, shape):
    data = random_floats(shape)
    array = cuda.np_to_array(data, "C", allowSurfaceBind=True)
    module.get_function("scale")(cuda.SurfaceObject(array), 2.0, block=shape[::-1])
    sampled = read(f"read_{data.ndim}d", cuda.TextureObject(array), *texel_centres(shape))
    np.testing.assert_array_equal(sampled, 2 * data.ravel())


def test_surface_boundaries(module, read):
    data, out = random_floats((3, 5)), np.empty(2, np.float32)
    array = cuda.np_to_array(data, "C", allowSurfaceBind=True)
    module.get_function("read_outside")(cuda.Out(out), cuda.SurfaceObject(array), block=(1,))
    assert out.tolist() == [data[0, -1], 0]
    unchanged = read("read_2d", cuda.TextureObject(array), *texel_centres(data.shape))
    np.testing.assert_array_equal(unchanged, data.ravel())


@pytest.mark.simulator_only("some GPUs let these through")
def test_uses_that_cuda_forbids():
    integers = cuda.np_to_array(np.zeros((2, 2), np.int32), "C")
    with pytest.raises(cuda.LogicError, match="allowSurfaceBind"):
        cuda.SurfaceObject(integers)
    with pytest.raises(cuda.LogicError, match="linear filtering needs"):
        cuda.TextureObject(integers, filter_mode=cuda.filter_mode.LINEAR)


def test_mistakes_are_named():
    integers = cuda.np_to_array(np.zeros((2, 2), np.int32), "C")
    with pytest.raises(TypeError, match="ndarray"):
        cuda.TextureObject(np.zeros(4, np.float32))
    with pytest.raises(ValueError, match="address_mode"):
        cuda.TextureObject(integers, address_mode=9)
    with pytest.raises(ValueError, match="contiguous"):
        cuda.TextureObject(gpuarray.empty(8, np.float32)[::2])
    with pytest.raises(cuda.LogicError, match="cuTexObjectCreate"):
        cuda.TextureObject(gpuarray.empty(8, np.float32)[1:])


def test_any_gpu_array_can_be_a_texture(module):
    array = gpuarray.to_gpu(np.float32([4, 5, 6]))
    described = SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__)
    out, points = np.zeros(1, np.float32), cuda.In(np.float32([2, 0, 0]))
    fetch = module.get_function("fetch")
    fetch(cuda.Out(out), cuda.TextureObject(described), points, block=(1, 1, 1))
    assert out[0] == 6
