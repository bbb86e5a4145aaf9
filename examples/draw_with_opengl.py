"""A kernel paints an OpenGL texture, OpenGL draws it on a tilted square, and the frame is saved.

It needs a GPU, `pip install moderngl pillow`, and EGL, which works with no display:

    python draw_with_opengl.py [mandelbrot.png]
"""

import sys

import moderngl
import numpy as np
import pycuda.driver as cuda
import pycuda.gl.autoinit
from PIL import Image
from pycuda import gl
from pycuda.compiler import SourceModule

SIDE, GL_TEXTURE_2D = 512, 0x0DE1

PAINT = """
__global__ void paint(cudaSurfaceObject_t image, int side) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float2 c = {3.f * x / side - 2.2f, 3.f * y / side - 1.5f}, z = c;
  int steps = 0;
  for (; steps < 64 && z.x * z.x + z.y * z.y < 4; ++steps)
    z = {z.x * z.x - z.y * z.y + c.x, 2 * z.x * z.y + c.y};
  uchar4 colour = make_uchar4(4 * steps, 3 * steps, 90, 255);
  if (steps == 64) colour = make_uchar4(0, 0, 0, 255);
  surf2Dwrite(colour, image, 4 * x, y);
}
"""
CORNERS = """
#version 330
in vec2 corner;
out vec2 place;
void main() {
  place = corner / 2 + 0.5;
  gl_Position = vec4(0.85 * corner, 0, 1 + 0.15 * corner.y);
}
"""
PIXELS = """
#version 330
uniform sampler2D picture;
in vec2 place;
out vec4 colour;
void main() { colour = texture(picture, place); }
"""

opengl = moderngl.create_context(standalone=True, backend="egl")
texture = opengl.texture((SIDE, SIDE), components=4)

paint = SourceModule(PAINT).get_function("paint")
shared = gl.RegisteredImage(texture.glo, GL_TEXTURE_2D, gl.graphics_map_flags.SURFACE_LDST)
with shared.map() as mapping:
    surface = cuda.SurfaceObject(mapping.array(0, 0))
    paint(surface, SIDE, block=(16, 16, 1), grid=(SIDE // 16, SIDE // 16))
    del surface
shared.unregister()

frame = opengl.simple_framebuffer((SIDE, SIDE))
frame.use()
frame.clear(1, 1, 1)
texture.use()
corners = opengl.buffer(np.array([-1, -1, 1, -1, -1, 1, 1, 1], np.float32))
program = opengl.program(vertex_shader=CORNERS, fragment_shader=PIXELS)
opengl.vertex_array(program, corners, "corner").render(moderngl.TRIANGLE_STRIP)

path = sys.argv[1] if len(sys.argv) > 1 else "mandelbrot.png"
pixels = bytearray(3 * SIDE * SIDE)  # A lost context leaves these zeros as they are.
frame.read_into(pixels)
if not any(pixels):
    sys.exit("OpenGL lost its context, as it does when another program's kernel faults. Try again.")
Image.frombytes("RGB", frame.size, bytes(pixels), "raw", "RGB", 0, -1).save(path)
print(f"Wrote {path} on {pycuda.gl.autoinit.device.name()}")
