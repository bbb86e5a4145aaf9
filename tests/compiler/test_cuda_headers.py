"""CUDA's own headers, included from inside the implicit extern "C"."""

import numpy as np
import pytest
from compiler.kernels import stored_by, value_of, values_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")


def test_half_precision_and_cucomplex():
    before = "#include <cuda_fp16.h>\n#include <cuComplex.h>\n__device__ float tenth = 0.1f;"
    found = values_of(
        "(float)(__half(tenth) + __half(1.0f))",
        "cuCimag(cuCmul(make_cuDoubleComplex(1, 2), make_cuDoubleComplex(3, 4)))",
        before=before,
    )
    assert found == [np.float16(0.1) + np.float16(1), 10]


def test_cub_and_cooperative_groups():
    source = """
        #include <stdint.h>
        #include <cooperative_groups.h>
        #include <cub/cub.cuh>
        __global__ void store(double *out) {
          typedef cub::BlockReduce<int, 64> Reduce;
          __shared__ Reduce::TempStorage storage;
          auto block = cooperative_groups::this_thread_block();
          int sum = Reduce(storage).Sum((int)block.thread_rank());
          if (block.thread_rank() == 0) *out = sum;
        }
    """
    assert stored_by(SourceModule(source), threads=64) == [sum(range(64))]


def test_a_part_of_cub_that_takes_type_traits_for_granted(monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    source = """
        #include <cub/warp/warp_reduce.cuh>
        __global__ void store(double *out) {
          typedef cub::WarpReduce<int, 7> Reduce;
          __shared__ Reduce::TempStorage storage;
          int sum = Reduce(storage).Sum((int)threadIdx.x);
          if (threadIdx.x == 0) *out = sum;
        }
    """
    assert stored_by(SourceModule(source), threads=7) == [sum(range(7))]


@pytest.mark.parametrize(
    "headers",
    [
        ("cub/block/block_radix_sort.cuh", "cub/block/block_load.cuh"),
        ("thrust/complex.h", "cub/cub.cuh"),
    ],
)
def test_cubs_loads_after_a_part_of_thrust(monkeypatch, headers):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    source = """
        __device__ int digits[] = {5, 1, 9, 3};
        __global__ void store(double *out) {
          int mine[2];
          cub::BlockLoad<int, 2, 2, cub::BLOCK_LOAD_VECTORIZE>().Load(digits, mine, 4);
          cub::BlockRadixSort<int, 2, 2>().Sort(mine);
          if (threadIdx.x == 1) *out = 10 * mine[0] + mine[1];
        }
    """
    module = SourceModule("".join(f"#include <{header}>\n" for header in headers) + source)
    assert stored_by(module, threads=2) == [59]


def test_thrust_complex_and_the_standard_library():
    headers = ("thrust/complex.h", "type_traits", "utility", "array")
    found = values_of(
        "thrust::abs(z * z)",
        "thrust::conj(z).imag()",
        "std::is_same<std::make_unsigned_t<int>, unsigned>::value",
        "std::make_pair(1, 2).second + pair[1]",
        before="".join(f"#include <{header}>\n" for header in headers),
        inside="thrust::complex<double> z(3, 4); std::array<int, 2> pair{5, 6};",
    )
    assert found == pytest.approx([25, -4, 1, 8])


def test_curand_kernel():
    inside = "curandStatePhilox4_32_10_t state; curand_init(0, 0, 0, &state);"
    try:
        first = value_of("curand(&state)", before="#include <curand_kernel.h>", inside=inside)
    except cuda.CompileError as error:
        if "extra curand-cu" not in str(error):
            raise
        pytest.skip("cuRAND's headers are not installed")
    assert first == 0x6627E8D5  # Philox4x32-10's published answer for a zero key and counter.


def test_cuda_h_has_the_drivers_types_when_they_are_named():
    assert value_of("sizeof(CUtensorMap)", before="#include <cuda.h>") == 128


@pytest.mark.parametrize("marks", [("cuda_runtime.h", "cuda_fp16.h"), ("stdio.h", "stdlib.h")])
def test_a_system_folder_on_the_path_gives_only_what_the_compiler_lacks(marks, tmp_path):
    for name in marks:
        (tmp_path / name).write_text("#error this header is for another compiler\n")
    (tmp_path / "installed.h").write_text("#define N 2\n")
    before = "".join(f"#include <{name}>\n" for name in (*marks, "installed.h"))
    assert value_of("N", before=before, include_dirs=[tmp_path]) == 2
