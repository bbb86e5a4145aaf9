"""Launches an empty kernel with NVIDIA's driver alone, then draws with OpenGL, with no cudrive."""

import ctypes

import moderngl

PTX = b".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry k() { ret; }"
CORNERS = "#version 330\nvoid main() { gl_Position = vec4(gl_VertexID & 1, gl_VertexID/2, 0, 1); }"
PIXELS = "#version 330\nout vec4 colour;\nvoid main() { colour = vec4(1); }"

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
opengl = moderngl.create_context(standalone=True, backend="egl")
assert driver.cuModuleLoadDataEx(ctypes.byref(module), PTX, 0, None, None) == 0
assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"k") == 0
assert driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
assert driver.cuCtxSynchronize() == 0

frame = opengl.simple_framebuffer((512, 512))
frame.use()
frame.clear()
program = opengl.program(vertex_shader=CORNERS, fragment_shader=PIXELS)
opengl.vertex_array(program, []).render(moderngl.TRIANGLES, vertices=3)
pixels = bytearray(3 * 512 * 512)
frame.read_into(pixels)
print("drawn" if any(pixels) else "lost its context")
