"""Three streams overlap uploads, kernels and downloads. To see that on a timeline:

pip install nvtx
cudrive profile overlap_streams.py
"""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

import nvtx

SIZE = 1 << 10 if cuda.is_simulator() else 1 << 22
STEPS = 10 if cuda.is_simulator() else 4000
CHUNKS = 6

relax = SourceModule("""
__global__ void relax(float* x, int steps) {
  float& mine = x[blockIdx.x * blockDim.x + threadIdx.x];
  float value = mine;
  while (steps--) value = 0.5f * value + 1;
  mine = value;
}
""").get_function("relax")

chunks = cuda.pagelocked_zeros((CHUNKS, SIZE), np.float32)
lanes = [(cuda.Stream(), cuda.mem_alloc(4 * SIZE)) for _ in range(3)]

with nvtx.annotate("pipeline"):
    for number, chunk in enumerate(chunks):
        stream, buffer = lanes[number % len(lanes)]
        cuda.memcpy_htod_async(buffer, chunk, stream)
        relax(buffer, STEPS, block=(256, 1, 1), grid=(SIZE // 256, 1), stream=stream)
        cuda.memcpy_dtoh_async(chunk, buffer, stream)
    cuda.Context.synchronize()

np.testing.assert_allclose(chunks, 2 - 2.0 ** (1 - STEPS), rtol=1e-6)
print(f"{CHUNKS} chunks match NumPy")
