"""NVIDIA's compute-sanitizer finds nothing in a correct program, and can see small overruns."""

import shutil
import sys

import pytest
from failures.programs import program
from support import run_program

SANITIZER = shutil.which("compute-sanitizer")
pytestmark = [
    pytest.mark.gpu_only("compute-sanitizer needs a GPU"),
    pytest.mark.skipif(not SANITIZER, reason="needs compute-sanitizer"),
]

CORRECT = """
import pickle, cudrive.autoinit
from cudrive import gpuarray
from cudrive.compiler import SourceModule

source = "__global__ void twice(float *x, int n) { if (threadIdx.x < n) x[threadIdx.x] *= 2; }"
twice, host = SourceModule(source).get_function("twice"), np.ones(5, "f4")
twice(cuda.InOut(host), 5, block=(32, 1, 1))
array, stream = gpuarray.to_gpu(host), cuda.Stream()
for _ in range(100):
    gpuarray.sum(gpuarray.empty_like(array).fill(1, stream), stream=stream)
with stream.capture() as graph:
    twice(array, 5, block=(32, 1, 1), stream=stream)
graph.launch(stream)
stream.is_done()
cuda.memset_d8_async(cuda.mem_alloc_async(8, stream), 0, 8, stream)
cuda.to_device(np.zeros(16 << 20, "B"))
cuda.pagelocked_zeros(4, "f4"), cuda.managed_zeros(4, "f4"), cuda.mem_get_info()
cudrive.autoinit.device.get_attributes()
array = pickle.loads(in_thread(lambda: pickle.dumps(gpuarray.asarray(array))))
print(float(gpuarray.from_dlpack(array, stream).sum()))
cuda.Device(0).make_context()
gpuarray.to_gpu(host)
cuda.Context.pop()
"""

OVERRUN = """
import cudrive.autoinit
from cudrive import gpuarray
from cudrive.compiler import SourceModule

past = SourceModule("__global__ void past(int *x) { x[3] = 1; }").get_function("past")
past(MEMORY, block=ONE)
cuda.Context.synchronize()
"""


def sanitized(code, **environment):
    command = [SANITIZER, "--error-exitcode", "86", sys.executable, "-c", program(code)]
    return run_program(*command, env=environment)


def test_a_correct_program_makes_no_failing_call():
    child = sanitized(CORRECT)
    assert child.returncode == 0, child.stdout + child.stderr
    assert "20.0" in child.stdout.split()
    assert "ERROR SUMMARY: 0 errors" in child.stdout


@pytest.mark.parametrize("memory", ["gpuarray.zeros(3, 'i4')", "cuda.InOut(np.zeros(3, 'i4'))"])
def test_with_the_cache_off_an_overrun_by_one_element_is_reported(memory):
    child = sanitized(OVERRUN.replace("MEMORY", memory), CUDRIVE_ARRAY_CACHE="0")
    assert "Invalid __global__ write of size 4" in child.stdout, child.stdout + child.stderr
