"""Texture and surface references, against NumPy's indexing and padding."""

import gc
import re
import shutil

import numpy as np
import pytest

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import DynamicModule, SourceModule, compile
from cudrive.elementwise import ElementwiseKernel

pytestmark = pytest.mark.usefixtures("context")

SOURCE = """
#include <pycuda-helpers.hpp>
texture<float> line;
texture<float, 1> curve;
texture<float, 2> image;
texture<float, cudaTextureType2DLayered> layers;
texture<unsigned char, cudaTextureType3D, cudaReadModeElementType> volume;
texture<uchar4, 2, cudaReadModeNormalizedFloat> colours;
texture<float4, 1, cudaReadModeElementType> quads;
texture<int, 1> counts;
texture<fp_tex_double, 1> doubles;
texture<fp_tex_cfloat, 2> pairs;
texture<fp_tex_cdouble, 3> wide_pairs;
surface<void, 2> canvas;
surface<void, cudaSurfaceType3D> block;

#define READ(name, type, expression) \\
    __global__ void read_##name(type *out, const float *points) { \\
        const float *p = points + 3 * threadIdx.x; \\
        out[threadIdx.x] = expression; \\
    }
READ(line, float, tex1Dfetch(line, p[0]))
READ(curve, float, tex1D(curve, p[0]))
READ(image, float, tex2D(image, p[0], p[1]))
READ(gather, float4, tex2Dgather(image, p[0], p[1]))
READ(layers, float, tex2DLayered(layers, p[0], p[1], int(p[2])))
READ(volume, int, tex3D<unsigned char>(volume, p[0], p[1], p[2]))
READ(colours, float4, tex2D(colours, p[0], p[1]))
READ(quads, float4, tex1Dfetch(quads, int(p[0])))
READ(counts, int, tex1Dfetch(counts, int(p[0])))
READ(doubles, double, fp_tex1Dfetch(doubles, int(p[0])))
READ(pairs, pycuda::complex<float>, fp_tex2D(pairs, int(p[0]), int(p[1])))
READ(wide_pairs, pycuda::complex<double>, fp_tex3D(wide_pairs, int(p[0]), int(p[1]), int(p[2])))
READ(maybe, float, p[0] > 0 ? tex1Dfetch(line, 0) : -1)

__global__ void scale_canvas() {
    float value;
    surf2Dread(&value, canvas, 4 * threadIdx.x, threadIdx.y);
    surf2Dwrite(value + surf2Dread<float>(canvas, 4 * threadIdx.x, threadIdx.y),
                canvas, 4 * threadIdx.x, threadIdx.y, cudaBoundaryModeTrap);
}
__global__ void negate_block(double *before) {
    int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    double value;
    fp_surf3Dread(&value, block, x, y, z, cudaBoundaryModeClamp);
    before[x + blockDim.x * (y + blockDim.y * z)] = value;
    fp_surf3Dwrite(-value, block, x, y, z, cudaBoundaryModeClamp);
}
"""
# Its one reference gets bound, so its launches do not wait.
LATE = """
texture<float> line;
__global__ void read_late(float *out, int rounds) {
    float wait = 0;
    for (int i = 0; i < rounds; ++i) wait = sinf(wait + i);
    *out = tex1Dfetch(line, wait > 2);
}
"""
MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def module():
    return SourceModule(SOURCE)


def read(module, name, points, dtype=np.float32, **keywords):
    points = np.float32([(*np.atleast_1d(point), 0, 0)[:3] for point in points])
    out = np.zeros(len(points), dtype)
    kernel = module.get_function(f"read_{name}")
    kernel(cuda.Out(out), cuda.In(points), block=(len(points), 1, 1), **keywords)
    return out


def every_index(shape):
    """The points of an array in C's order, with x first."""
    return [index[::-1] for index in np.ndindex(shape)]


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_is_clamped(module, order):
    texref = module.get_texref("image")
    cuda.matrix_to_texref(MATRIX, texref, order)
    expected = np.pad(MATRIX if order == "C" else MATRIX.T, 1, "edge")
    points = np.array(every_index(expected.shape)) - 1
    assert read(module, "image", points, texrefs=[texref]).tolist() == expected.ravel().tolist()


@pytest.mark.parametrize("modes_first", [True, False])
@pytest.mark.parametrize(
    ("mode", "padding"),
    [(None, "edge"), ("WRAP", "wrap"), ("MIRROR", "symmetric"), ("BORDER", "constant")],
)
def test_modes_are_set_before_or_after_binding(module, mode, padding, modes_first):
    texref = module.get_texref("image")
    steps = [lambda: texref.set_flags(cuda.TRSF_NORMALIZED_COORDINATES)]
    if mode:
        value = getattr(cuda.address_mode, mode)
        steps += [lambda dim=dim: texref.set_address_mode(dim, value) for dim in (0, 1)]
    steps.append(lambda: texref.set_array(cuda.matrix_to_array(MATRIX, "C")))
    for step in steps if modes_first else reversed(steps):
        step()
    expected = np.pad(MATRIX, 2, padding)
    points = (np.array(every_index(expected.shape)) - 1.5) / [4, 3]
    assert read(module, "image", points).tolist() == expected.ravel().tolist()


def test_a_mode_changes_between_launches(module):
    texref = module.get_texref("image")
    cuda.bind_array_to_texref(cuda.matrix_to_array(MATRIX, "C"), texref)
    assert read(module, "image", [(1, 1)]) == MATRIX[1, 1]
    texref.set_filter_mode(cuda.filter_mode.LINEAR)
    assert read(module, "image", [(1, 1)]) == MATRIX[:2, :2].mean()
    assert sorted(read(module, "gather", [(1, 1)], "4f4")[0]) == sorted(MATRIX[:2, :2].flat)


def test_a_curve_is_interpolated(module):
    texref = module.get_texref("curve")
    texref.set_array(cuda.matrix_to_array(MATRIX[1:2], "C"))
    texref.set_filter_mode(cuda.filter_mode.LINEAR)
    at = np.arange(0, 4, 0.25)
    expected = np.interp(at - 0.5, range(4), MATRIX[1])
    assert read(module, "curve", at).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("kind", "form", "at"),
    [
        ("1D", "Lod", "p.x, p.w"),
        ("2DLayered", "Lod", "p.x, p.y, 1, p.w"),
        ("2D", "Grad", "p.x, p.y, float2{p.z, 0}, float2{0, p.w}"),
        ("3D", "Grad", "p.x, p.y, p.z, p, p"),
        ("Cubemap", "", "p.x, p.y, p.z"),
        ("CubemapLayered", "Lod", "p.x, p.y, p.z, 1, p.w"),
    ],
)
def test_a_rarer_read_compiles_to_the_instruction_of_a_texture_object(kind, form, at):
    def instruction(declaration, call):
        source = f"{declaration} __global__ void k(float *out, float4 p) {{ *out = {call}; }}"
        (found,) = re.findall(rb"\btex\.\S+", compile(source, target="ptx"))
        return found

    assert instruction(
        f"texture<float, cudaTextureType{kind}> t;", f"tex{kind}{form}(t, {at})"
    ) == instruction("__device__ cudaTextureObject_t t;", f"tex{kind}{form}<float>(t, {at})")


def test_bytes_stay_integers_or_become_fractions_as_declared(module):
    data = np.arange(0, 240, 10, dtype=np.uint8).reshape(2, 3, 4)
    texref = module.get_texref("volume")
    texref.set_array(cuda.np_to_array(data, "C"))
    texref.set_flags(cuda.TRSF_READ_AS_INTEGER)
    assert read(module, "volume", every_index(data.shape), "i4").tolist() == data.ravel().tolist()
    module.get_texref("colours").set_array(cuda.make_multichannel_2d_array(data, "C"))
    fractions = read(module, "colours", every_index((2, 3)), "4f4")
    np.testing.assert_allclose(fractions, data.reshape(6, 4) / 255, rtol=1e-6)


def test_layers(module):
    descriptor = cuda.ArrayDescriptor3D()
    descriptor.width, descriptor.height, descriptor.depth = 2, 2, 3
    descriptor.format, descriptor.num_channels = cuda.array_format.FLOAT, 1
    descriptor.flags = cuda.array3d_flags.ARRAY3D_LAYERED
    array, copy = cuda.Array(descriptor), cuda.Memcpy3D()
    copy.set_src_host(MATRIX)
    copy.set_dst_array(array)
    copy.width_in_bytes = copy.src_pitch = 8
    copy.height = copy.src_height = 2
    copy.depth = 3
    copy()
    module.get_texref("layers").set_array(array)
    assert read(module, "layers", every_index((3, 2, 2))).tolist() == MATRIX.ravel().tolist()


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("line", "f4", None),
        ("line", "f4", {}),
        ("counts", "i4", {}),
        ("quads", "4f4", {"channels": 4}),
        ("doubles", "f8", {"allow_double_hack": True}),
    ],
)
def test_a_gpu_array_is_fetched_and_reads_zero_outside(module, name, dtype, options):
    host = np.zeros(4, dtype)
    host[:3].flat = np.arange(host[:3].size) * 1.1 - 7
    array, texref = gpuarray.to_gpu(host[:3]), module.get_texref(name)
    if options is None:
        assert array.bind_to_texref(texref) == 0
    else:
        assert array.bind_to_texref_ext(texref, **options) == 0
    assert read(module, name, [0, 1, 2, 4000], dtype).tolist() == host.tolist()


@pytest.mark.parametrize(
    ("name", "dtype", "shape"), [("pairs", "c8", (3, 4)), ("wide_pairs", "c16", (2, 3, 2))]
)
def test_complex_numbers(module, name, dtype, shape):
    data = (MATRIX * (1.1 - 3j)).astype(dtype).reshape(shape)
    texref = module.get_texref(name)
    texref.set_array(cuda.np_to_array(data, "C"))
    texref.set_flags(cuda.TRSF_READ_AS_INTEGER)
    assert read(module, name, every_index(shape), dtype).tolist() == data.ravel().tolist()


def test_an_unaligned_view_needs_its_offset(module):
    array, texref = gpuarray.to_gpu(MATRIX.ravel()), module.get_texref("line")
    with pytest.raises(cuda.LogicError, match="allow_offset"):
        array[3:].bind_to_texref(texref)
    offset = array[3:].bind_to_texref(texref, allow_offset=True)
    assert read(module, "line", np.arange(9) + offset).tolist() == list(range(3, 12))


def test_pitched_memory(module):
    memory, pitch = cuda.mem_alloc_pitch(16, 3, 4)
    cuda.memcpy_htod(memory, np.pad(MATRIX, [(0, 0), (0, pitch // 4 - 4)]))
    descriptor = cuda.matrix_to_array(MATRIX, "C").get_descriptor()
    module.get_texref("image").set_address_2d(memory, descriptor, pitch)
    assert read(module, "image", every_index((3, 4))).tolist() == MATRIX.ravel().tolist()


def test_a_surface_writes_what_a_texture_reads(module):
    array = cuda.np_to_array(MATRIX, "C", allowSurfaceBind=True)
    module.get_surfref("canvas").set_array(array)
    module.get_texref("image").set_array(array)
    module.get_function("scale_canvas")(block=(4, 3, 1))
    assert read(module, "image", every_index((3, 4))).tolist() == (2 * MATRIX).ravel().tolist()


def test_a_surface_of_doubles(module):
    data = np.arange(24).reshape(2, 3, 4) * 1.1
    surfref = module.get_surfref("block")
    surfref.set_array(cuda.np_to_array(data, "C", allowSurfaceBind=True))
    for expected in data, -data:
        before = np.zeros_like(data)
        module.get_function("negate_block")(cuda.Out(before), block=(4, 3, 2))
        assert before.tolist() == expected.tolist()


def test_each_launch_keeps_the_binding_that_it_started_with():
    module = SourceModule(LATE)
    texref = module.get_texref("line")
    kernel = module.get_function("read_late").prepare("Pi", texrefs=[texref])
    inputs = [gpuarray.to_gpu(np.float32([n])) for n in range(4)]
    out, streams = gpuarray.zeros(4, np.float32), [cuda.Stream(1) for _ in inputs]
    rounds = 10 if cuda.is_simulator() else 200_000
    cuda.Context.synchronize()
    for n, (array, stream) in enumerate(zip(inputs, streams, strict=True)):
        array.bind_to_texref(texref)
        kernel.prepared_async_call((1, 1), (1, 1, 1), stream, out.ptr + 4 * n, rounds)
    cuda.Context.synchronize()
    assert out.get().tolist() == [0, 1, 2, 3]


def test_the_getters(module):
    texref = module.get_texref("quads")
    assert (texref.get_flags(), texref.get_filter_mode()) == (0, cuda.filter_mode.POINT)
    assert texref.get_address_mode(2) == cuda.address_mode.CLAMP
    memory = cuda.mem_alloc(64)
    texref.set_address(memory, 64)
    texref.set_format(cuda.array_format.FLOAT, 4)
    assert texref.get_address() == int(memory)
    assert texref.get_format() == (cuda.array_format.FLOAT, 4)
    array = cuda.matrix_to_array(MATRIX, "C")
    texref.set_array(array)
    assert texref.get_array().handle == array.handle


# ---- What CUDA's own references did not do ----


def test_the_format_defaults_to_the_declaration(module):
    gpuarray.to_gpu(MATRIX).bind_to_texref(module.get_texref("quads"))
    assert read(module, "quads", range(3), "4f4").tolist() == MATRIX.tolist()


def test_integers_need_no_flag(module):
    module.get_texref("volume").set_array(cuda.np_to_array(np.full((1, 1, 1), 7, "u1"), "C"))
    assert read(module, "volume", [0], "i4") == 7


def test_a_kernel_keeps_what_is_bound_alive():
    module = SourceModule(LATE)
    gpuarray.to_gpu(np.float32([5])).bind_to_texref(module.get_texref("line"))
    kernel, out = module.get_function("read_late"), gpuarray.zeros(1, np.float32)
    del module
    gc.collect()
    for _ in range(2):
        others = [gpuarray.to_gpu(np.float32([9])) for _ in range(3)]
        kernel(out, 0, block=(1, 1, 1))
        assert (out.get(), others[0].get()) == (5, 9)


def test_using_an_unbound_reference_names_it(module):
    assert read(module, "maybe", [0]) == -1
    with pytest.raises(cuda.LogicError, match="texture reference 'line' was used, but nothing"):
        read(module, "maybe", [1])
    with pytest.raises(cuda.LogicError, match=r"\AThe surface reference 'canvas' was used"):
        module.get_function("scale_canvas").prepare("").prepared_call((1, 1), (1, 1, 1))
    gpuarray.to_gpu(np.float32([5])).bind_to_texref(module.get_texref("line"))
    assert read(module, "maybe", [1]) == 5


@pytest.mark.parametrize(
    ("dtype", "bind", "words"),
    [
        ("i", "bind_to_texref_ext", "is read as floats, but the texture holds int32"),
        ("d", "bind_to_texref_ext", "is read as floats, but the texture holds float64"),
        ("d", "bind_to_texref", r"cannot take an array of float64.*astype\('float32'\)"),
        (">f4", "bind_to_texref", "order is swapped"),
    ],
)
def test_data_of_another_type_is_refused_at_every_launch(module, dtype, bind, words):
    getattr(gpuarray.empty(2, dtype), bind)(module.get_texref("line"))
    for _ in range(2):
        with pytest.raises(TypeError, match=f"'line'.*{words}"):
            read(module, "line", [0])


def test_complex_numbers_may_be_read_as_pairs_but_not_in_part(module):
    pairs = gpuarray.to_gpu(np.complex64([1 + 2j]))
    pairs.bind_to_texref(module.get_texref("line"))
    assert read(module, "line", [1]) == 2
    pairs.bind_to_texref_ext(module.get_texref("line"))
    with pytest.raises(TypeError, match="1 x float32 in a texel, which cannot hold complex64"):
        read(module, "line", [0])


def test_a_reference_keeps_to_the_view_that_it_is_given(module):
    texref, array = module.get_texref("image"), gpuarray.zeros((4, 128), "f")
    descriptor = cuda.ArrayDescriptor()
    descriptor.width, descriptor.height = 8, 4
    descriptor.format, descriptor.num_channels = cuda.array_format.FLOAT, 1
    texref.set_address_2d(array[:, :8], descriptor, 512)
    with pytest.raises(ValueError, match="a view with gaps"):
        texref.set_address_2d(array[:, :8], descriptor, 32)
    with pytest.raises(ValueError, match="a view with gaps"):
        texref.set_address(array[:, :8], 128)
    texref.set_array(cuda.np_to_array(np.ones((2, 2)), "C"))
    with pytest.raises(TypeError, match=r"'image' is read as floats.*float64"):
        read(module, "line", [0])


def test_a_binding_that_cannot_work_is_named_and_can_be_replaced(module):
    memory = cuda.to_device(MATRIX)
    module.get_texref("image").set_address(memory, 48)
    with pytest.raises(cuda.LogicError, match=r"(?s)one axis.*'image'"):
        read(module, "image", [0])
    cuda.matrix_to_texref(MATRIX, module.get_texref("image"), "C")
    assert read(module, "image", [(1, 0)]) == 1
    module.get_texref("line").set_address(memory, 48)
    memory.free()
    with pytest.raises(cuda.LogicError, match=r"(?s)freed.*'line'"):
        read(module, "line", [0])


def test_a_graph_refuses_references(module):
    kernel, stream = module.get_function("scale_canvas"), cuda.Stream()
    with pytest.raises(cuda.LogicError, match="graph cannot capture"), stream.capture():
        kernel(block=(1, 1, 1), stream=stream)


def test_a_launch_that_would_wait_for_the_context_does_not_spoil_a_capture(module):
    kernel, other = module.get_function("scale_canvas"), cuda.Stream()
    with cuda.Stream().capture(), pytest.raises(cuda.LogicError, match="before the capture"):
        kernel(block=(1, 1, 1), stream=other)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda m, t: m.get_texref("canvas"), cuda.LogicError, "no texture reference.*image"),
        (lambda m, t: m.get_surfref("image"), cuda.LogicError, "no surface reference.*canvas"),
        (lambda m, t: t.set_array(MATRIX), TypeError, "np_to_array"),
        (lambda m, t: t.set_address(MATRIX, 4), TypeError, "device memory"),
        (lambda m, t: t.set_address(cuda.mem_alloc(4), -1), ValueError, "bytes"),
        (lambda m, t: t.set_address_mode(3, 0), ValueError, "axes"),
        (lambda m, t: t.set_filter_mode(5), ValueError, "LINEAR"),
        (lambda m, t: t.set_format(cuda.array_format.FLOAT, 3), ValueError, "channels"),
        (lambda m, t: t.get_array(), cuda.LogicError, "not bound"),
        (lambda m, t: gpuarray.empty(8, "f4")[::2].bind_to_texref(t), ValueError, "contiguous"),
    ],
)
def test_mistakes_are_named(module, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(module, module.get_texref("image"))


KERNEL = 'extern "C" __global__ void read_t(float *out, float *) { *out = %s; }'
FETCH = KERNEL % "tex1Dfetch(t, 0)"


def fetched_through(module):
    gpuarray.to_gpu(np.float32([5])).bind_to_texref(module.get_texref("t"))
    return read(module, "t", [0])


@pytest.mark.parametrize(
    "source",
    [
        f"static texture<float, 1> t; {FETCH}",
        f"const texture<float, 1> t; __device__ int surface; {FETCH}",
        f"using Line = texture<float, 1>; Line t; {FETCH}",
        f"texture /* old */ \n<float> other, t; {FETCH}",
        f"#define DECLARE(name) texture<float, 1> name\nDECLARE(t); {FETCH}",
        f"typedef texture<float, 1> Line; Line t; {FETCH}",
        f"namespace n {{ texture<float> t; }} using n::t; {FETCH}",
        "texture<float> t; __device__ float first(texture<float> u) { return tex1Dfetch(u, 0); }"
        + KERNEL % "first(t)",
        "texture<float> t; __device__ int low(int texture) { return texture < 0; }"
        + KERNEL % "tex1Dfetch(t, low(1))",
    ],
)
def test_ways_to_declare(source):
    assert fetched_through(SourceModule(source, no_extern_c=True)) == 5


@pytest.mark.parametrize(
    "source",
    [
        "template <int N> struct texture { float x = N; }; __device__ texture<5> t;"
        + KERNEL % "t.x",
        "__device__ int surface = 1;" + KERNEL % "surface < 2 ? 5 : 0",
    ],
)
def test_the_words_keep_any_other_meaning(source):
    assert read(SourceModule(source, no_extern_c=True), "t", [0]) == 5


def test_an_elementwise_kernel_has_them_too():
    kernel = ElementwiseKernel(
        "float *z", "z[i] = tex1Dfetch(t, 3 - i)", preamble="texture<float, 1> t;"
    )
    gpuarray.to_gpu(MATRIX[0]).bind_to_texref(kernel.get_texref("t"))
    gpuarray.to_gpu(MATRIX[1]).bind_to_texref(kernel.get_texref("t", use_range=True))
    out = gpuarray.zeros(4, np.float32)
    kernel(out)
    kernel(out, slice=slice(2))
    assert out.get().tolist() == [7, 6, 1, 0]


def test_compiled_and_linked_modules_have_them_too():
    source = f"texture<float> t; {FETCH}"
    assert fetched_through(cuda.module_from_buffer(bytes(compile(source)))) == 5
    assert fetched_through(DynamicModule().add_source(source).link()) == 5


def test_nvcc_gets_them_too(monkeypatch):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvcc")
    module = SourceModule(SOURCE)
    cuda.matrix_to_texref(MATRIX, module.get_texref("image"), "C")
    assert (module.compiler.name, read(module, "image", [(2, 1)])) == ("nvcc", MATRIX[1, 2])
