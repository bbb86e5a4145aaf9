"""Sharing buffers and images with OpenGL, which moderngl makes through EGL."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import output_of, run_command

import cudrive.driver as cuda
from cudrive import gl, gpuarray
from cudrive.compiler import SourceModule

GL_TEXTURE_2D, GL_RENDERBUFFER = 0x0DE1, 0x8D41
EXAMPLE = Path(__file__).parents[1] / "examples" / "draw_with_opengl.py"
KERNELS = """
__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
__global__ void paint(cudaSurfaceObject_t image) {
  surf2Dwrite(10.f * threadIdx.y + threadIdx.x, image, 4 * threadIdx.x, threadIdx.y);
}
__global__ void sample(cudaTextureObject_t image, float* out) {
  out[threadIdx.y * blockDim.x + threadIdx.x] = tex2D<float>(image, threadIdx.x, threadIdx.y);
}
"""
PICTURE = np.add.outer(10 * np.arange(3), np.arange(5)).astype(np.float32)

pytestmark = pytest.mark.usefixtures("context")
on_hardware = pytest.mark.gpu_only("the simulator has no OpenGL")


@pytest.fixture
def opengl():
    """Each test has its own, because a kernel's fault in any process ends every OpenGL context."""
    context = pytest.importorskip("moderngl").create_context(standalone=True, backend="egl")
    yield context
    context.release()


def kernel(name):
    return SourceModule(KERNELS).get_function(name)


def test_it_costs_nothing_until_imported_and_loads_no_opengl():
    code = """
        import pathlib, sys
        import pycuda.autoinit, pycuda.gpuarray
        print("cudrive.gl" in sys.modules)
        import pycuda.gl.autoinit, cudrive.gl
        print(pycuda.gl is cudrive.gl, pycuda.gl.autoinit.context == pycuda.autoinit.context)
        maps = pathlib.Path("/proc/self/maps")
        print(sys.platform == "linux" and "libGL" in maps.read_text())
    """
    assert output_of(code).split() == ["False", "True", "True", "False"]


def test_make_context_makes_one_current():
    context = gl.make_context(cuda.Device(0))
    assert cuda.Context.get_current() == context
    context.detach()


@pytest.mark.simulator_only("a GPU does not refuse")
def test_the_simulator_refuses_by_name():
    for register in (gl.RegisteredBuffer, gl.BufferObject, lambda n: gl.RegisteredImage(n, 1)):
        with pytest.raises(cuda.Error, match="the simulator has no OpenGL"):
            register(1)


def test_a_name_must_be_a_number():
    with pytest.raises(TypeError, match="bufobj"):
        gl.RegisteredBuffer("one")
    with pytest.raises(TypeError, match="target"):
        gl.RegisteredImage(1, None)


@on_hardware
@pytest.mark.parametrize("use_stream", [False, True])
def test_a_kernel_reads_and_writes_a_buffer(opengl, use_stream):
    stream = cuda.Stream(1) if use_stream else None
    buffer = opengl.buffer(PICTURE)
    shared = gl.RegisteredBuffer(buffer.glo)
    for factor in (2, 4):
        mapping = shared.map(stream)
        address, size = mapping.device_ptr_and_size()
        assert size == PICTURE.nbytes
        kernel("twice")(np.intp(address), block=(PICTURE.size, 1, 1), stream=stream)
        mapping.unmap(stream)
        assert buffer.read() == (factor * PICTURE).tobytes()
    assert shared.gl_handle() == buffer.glo
    shared.unregister()


@on_hardware
def test_the_older_interface_and_an_array_over_the_buffer(opengl):
    gl.init()
    buffer = opengl.buffer(PICTURE)
    shared = gl.BufferObject(buffer.glo)
    mapping = shared.map()
    assert (shared.handle(), mapping.size()) == (buffer.glo, PICTURE.nbytes)
    array = gpuarray.GPUArray(PICTURE.shape, np.float32, gpudata=mapping.device_ptr())
    array += 1
    del mapping  # Which unmaps.
    assert buffer.read() == (PICTURE + 1).tobytes()


@on_hardware
def test_a_kernel_writes_a_texture_and_reads_it_back(opengl):
    texture = opengl.texture((5, 3), 1, dtype="f4")
    shared = gl.RegisteredImage(texture.glo, GL_TEXTURE_2D, gl.graphics_map_flags.SURFACE_LDST)
    with shared.map() as mapping:
        kernel("paint")(cuda.SurfaceObject(mapping.array(0, 0)), block=(5, 3, 1))
    assert texture.read() == PICTURE.tobytes()

    texture.write(-PICTURE)
    array, seen = shared.map().array(0, 0), np.empty_like(PICTURE)
    descriptor = array.get_descriptor()
    assert (descriptor.width, descriptor.height, descriptor.num_channels) == (5, 3, 1)
    assert descriptor.format == cuda.array_format.FLOAT
    kernel("sample")(cuda.TextureObject(array), cuda.Out(seen), block=(5, 3, 1))
    np.testing.assert_array_equal(seen, -PICTURE)
    shared.unregister()


@on_hardware
def test_a_renderbuffer_is_copied_out(opengl):
    target = opengl.renderbuffer((5, 3), 4)
    opengl.framebuffer(target).clear(1, 0, 1, 0)
    pixels, copy = np.empty((3, 5, 4), np.uint8), cuda.Memcpy2D()
    with gl.RegisteredImage(target.glo, GL_RENDERBUFFER).map() as mapping:
        copy.set_src_array(mapping.array(0, 0))
        copy.set_dst_host(pixels)
        copy.width_in_bytes, copy.dst_pitch, copy.height = 20, 20, 3
        copy(aligned=False)
    assert (pixels == [255, 0, 255, 0]).all()


@on_hardware
def test_use_after_the_end_is_an_error(opengl):
    texture = opengl.texture((5, 3), 1, dtype="f4")
    shared = gl.RegisteredImage(texture.glo, GL_TEXTURE_2D)
    mapping = shared.map()
    array = mapping.array(0, 0)
    for mistake, message in [
        (shared.map, "already mapped"),
        (mapping.device_ptr_and_size, "not mapped as (a )?pointer"),
        (lambda: mapping.array(0, 9), "mipmap level 9"),
    ]:
        with pytest.raises(cuda.Error, match=message):
            mistake()
    sampler = cuda.TextureObject(array)
    shared.unregister()
    for mistake, message in [
        (mapping.unmap, "unmapped"),
        (sampler.get_pointer, "unmapped"),
        (lambda: cuda.TextureObject(array), "freed"),
        (shared.map, "unregistered"),
        (shared.unregister, "unregistered"),
    ]:
        with pytest.raises(cuda.LogicError, match=message):
            mistake()


@on_hardware
def test_a_reference_to_an_image_ends_with_the_mapping(opengl):
    module = SourceModule("""
        texture<float, 2> image;
        __global__ void read(float* out) { *out = tex2D(image, 1, 2); }
        __global__ void other(float* out) { *out = 7; }
    """)
    texture, out = opengl.texture((5, 3), 1, PICTURE.tobytes(), dtype="f4"), np.zeros(1, "f4")
    shared = gl.RegisteredImage(texture.glo, GL_TEXTURE_2D)
    for _ in range(2):
        with shared.map() as mapping:
            module.get_texref("image").set_array(mapping.array(0, 0))
            module.get_function("read")(cuda.Out(out), block=1)
        assert out[0] == PICTURE[2, 1]
        with pytest.raises(cuda.LogicError, match="its OpenGL image was unmapped"):
            module.get_function("read")(cuda.Out(out), block=1)
        module.get_function("other")(cuda.Out(out), block=1)
        assert out[0] == 7


@on_hardware
def test_a_wrong_name_is_explained(opengl):
    with pytest.raises(cuda.Error, match="4321 names a buffer"):
        gl.RegisteredBuffer(4321)
    with pytest.raises(cuda.Error, match="of this target"):
        gl.RegisteredImage(4321, GL_TEXTURE_2D)


@on_hardware
def test_no_opengl_context_is_explained():
    code = """
        import pycuda.gl.autoinit
        try:
            pycuda.gl.RegisteredBuffer(1)
        except pycuda.driver.Error as error:
            print(error)
    """
    assert "OpenGL context" in output_of(code)


def run_until_undisturbed(*arguments, **options):
    """Other workers of this suite fault on purpose, which ends every OpenGL context."""
    for _ in range(20):
        child = run_command(*arguments, **options)
        if "lost its context" not in child.stdout + child.stderr:
            break
    return child


@pytest.fixture
def driver_that_draws(opengl):
    try:
        child = run_until_undisturbed(Path(__file__).with_name("draw_after_kernel.py"), timeout=30)
    except subprocess.TimeoutExpired:
        pytest.skip("this driver hangs when OpenGL draws after any kernel, also without cudrive")
    assert child.stdout == "drawn\n", child.stderr


@on_hardware
@pytest.mark.usefixtures("driver_that_draws")
def test_the_example_draws_the_kernels_picture(tmp_path):
    image = pytest.importorskip("PIL.Image")
    child = run_until_undisturbed("-m", "cudrive", "run", EXAMPLE, tmp_path / "out.png")
    assert (child.returncode, child.stderr) == (0, "")
    with image.open(tmp_path / "out.png") as picture:
        # The background, the inside of the set, and the plane around it.
        assert picture.getpixel((2, 2)) == (255, 255, 255)
        assert picture.getpixel((340, 256)) == (0, 0, 0)
        assert picture.getpixel((256, 90))[2] == 90
