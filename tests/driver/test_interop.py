"""Sharing a process with other CUDA libraries."""

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

SLOW_FILL = """
__global__ void slow_fill(int *out, int rounds) {
    int value = 0;
    for (int i = 0; i < rounds; ++i) value = atomicAdd(out + 1, 1) + 1;
    out[0] = value;
}
__global__ void copy(int *out, const int *in) { *out = *in; }
"""


class ForeignStream:
    def __init__(self, stream):
        self.stream = stream

    def __cuda_stream__(self):
        return 0, self.stream.handle


class ForeignArray:
    def __init__(self, memory, stream):
        self.__cuda_array_interface__ = {
            "shape": (2,),
            "typestr": "<i4",
            "data": (int(memory), False),
            "stream": stream.handle,
            "version": 3,
        }


def test_a_foreign_array_is_read_after_its_stream(context):
    module = SourceModule(SLOW_FILL)
    slow_fill, copy = module.get_function("slow_fill"), module.get_function("copy")
    producer = cuda.Stream(cuda.stream_flags.NON_BLOCKING)
    for read in ("kernel", "memcpy"):
        memory, out = cuda.to_device(np.zeros(2, "i")), np.zeros(1, "i")
        context.synchronize()
        slow_fill(memory, 20000, block=(1, 1, 1), stream=ForeignStream(producer))
        if read == "kernel":
            copy(cuda.Out(out), ForeignArray(memory, producer), block=(1, 1, 1))
        else:
            cuda.memcpy_dtoh(out, ForeignArray(memory, producer))
        assert out[0] == 20000


def test_a_wrapped_stream_is_not_owned(context):
    stream = cuda.Stream()
    wrapper = cuda.Stream.from_handle(stream.handle)
    assert wrapper.__cuda_stream__() == stream.__cuda_stream__() == (0, stream.handle)
    del wrapper
    assert stream.is_done()


def test_another_librarys_context_is_used_as_it_is():
    code = """
        import ctypes, cudrive.driver as cuda
        other = ctypes.CDLL(cuda.driver_path())
        handle = ctypes.c_void_p()
        assert other.cuInit(0) == other.cuCtxCreate_v2(ctypes.byref(handle), 0, 0) == 0

        adopted = cuda.Context.get_current()
        assert adopted.handle == handle.value
        memory = cuda.to_device(b"mine")
        adopted.detach()
        print(cuda.from_device(memory, 4, "B").tobytes())

        assert other.cuCtxDestroy_v2(handle) == 0
        del memory
        print(cuda.Context.get_current())
    """
    assert output_of(code).split() == ["b'mine'", "None"]


@pytest.mark.gpu_only("PyTorch and CuPy need a real driver")
def test_streams_and_arrays_pass_both_ways_with_pytorch_and_cupy():
    pytest.importorskip("torch")
    pytest.importorskip("cupy")
    code = """
        import cupy, torch
        tensor = torch.ones(4, device="cuda")
        import cudrive.driver as cuda
        from cudrive.compiler import SourceModule
        source = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"
        twice = SourceModule(source).get_function("twice")
        twice(tensor, block=(4, 1, 1), stream=torch.cuda.current_stream())

        ours, theirs = cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
        with cupy.cuda.Stream.from_external(ours):
            array = cupy.ones(4, "f")
            twice(array, block=(4, 1, 1), stream=theirs)
        cuda.Context.synchronize()
        print(tensor.sum().item(), array.sum().item())
    """
    assert output_of(code) == "8.0 8.0"
