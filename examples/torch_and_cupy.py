"""Run one kernel on a PyTorch tensor and a CuPy array, with no copy. It needs a GPU.

All three libraries use the device's primary context. Arrays pass by `__cuda_array_interface__`
and streams by `__cuda_stream__`.
"""

import cupy
import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
import torch
from pycuda import gpuarray
from pycuda.compiler import SourceModule

SIZE, THREADS = 100_000, 256

axpy = SourceModule("""
__global__ void axpy(float *y, const float *x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
""").get_function("axpy")

x = cupy.arange(SIZE, dtype=cupy.float32)
stream = torch.cuda.Stream()
with torch.cuda.stream(stream):
    y = torch.ones(SIZE, device="cuda")
    # A tensor does not say which stream fills it, so the kernel joins PyTorch's stream. A CuPy
    # array does say, and the launch waits for that one by itself.
    shared_stream = cuda.Stream.from_handle(stream.cuda_stream)
    axpy(
        y, x, 2.0, SIZE, block=(THREADS, 1, 1), grid=(-(-SIZE // THREADS), 1), stream=shared_stream
    )
    result = y.cpu().numpy()
np.testing.assert_array_equal(result, 1 + 2 * np.arange(SIZE))

# The other way round: both libraries write into cudrive's memory.
ours = gpuarray.zeros(4, np.float32)
torch.as_tensor(ours, device="cuda")[:2] = 1
cupy.asarray(ours)[2:] = 2
np.testing.assert_array_equal(ours.get(), [1, 1, 2, 2])

print("PyTorch, CuPy and cudrive shared their arrays, and every result matches NumPy")
