"""A program to freeze. It uses each kind of file that cudrive reads as it runs."""

import importlib
import sys

import numpy as np
import pycuda.autoinit
from pycuda import gpuarray

import cudrive

cudrive.install_as_pycuda()
for name in sys.argv[1:]:
    importlib.import_module(name)

values = np.arange(8, dtype=np.float32)
array = gpuarray.to_gpu(values)
assert np.array_equal((array * 2).get(), values * 2)
assert np.array_equal(gpuarray.sum(array).get(), values.sum())
assert np.array_equal(array.cumsum().get(), values.cumsum())
assert 0 < pycuda.curandom.rand(64).get().mean() < 1

module = pycuda.compiler.SourceModule(
    """
    #include <cuda_fp16.h>
    #include <cuda/std/limits>
    #include <pycuda-complex.hpp>
    #include <vector>
    int only_for_the_host() { return std::vector<int>(3).size(); }
    extern "C" __global__ void halve(float *x) {
      x[threadIdx.x] = __half2float(__float2half(x[threadIdx.x]));
      x[threadIdx.x] /= cuda::std::numeric_limits<float>::radix;
    }
    """,
    no_extern_c=True,
)
module.get_function("halve")(array, block=(8, 1, 1))
assert np.array_equal(array.get(), values / 2)

print(pycuda.driver.driver_path())
print(cudrive.compiler.describe_compiler((7, 5), None).path)
