"""A first PyCUDA program: multiply two arrays on the GPU, and check the result against NumPy."""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
import pycuda.tools
from pycuda.compiler import SourceModule

module = SourceModule("""
__global__ void multiply(float *product, const float *a, const float *b)
{
    product[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x];
}
""")
multiply = module.get_function("multiply")

a, b = np.random.default_rng(0).standard_normal((2, 400), dtype=np.float32)
product = np.empty_like(a)
multiply(cuda.Out(product), cuda.In(a), cuda.In(b), block=(400, 1, 1))

np.testing.assert_array_equal(product, a * b)
print(f"{product.size} products equal NumPy's, on {pycuda.autoinit.device.name()}.")
