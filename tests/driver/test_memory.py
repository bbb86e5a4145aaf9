"""Device memory: linear, pitched and managed, and objects that stand for a pointer."""

import gc
import operator

import numpy as np
import pytest
from support import is_allocated

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")
GLOBAL = cuda.mem_attach_flags.GLOBAL


@pytest.fixture
def twice():
    return SourceModule("__global__ void f(int *x) { x[threadIdx.x] *= 2; }").get_function("f")


def test_an_allocation_is_its_address():
    memory = cuda.mem_alloc(np.int64(400))
    assert isinstance(memory, cuda.DeviceAllocation)
    assert int(memory) == operator.index(memory) == np.intp(memory) != 0
    assert int(memory) % 256 == 0
    assert memory.size == 400
    assert cuda.mem_get_address_range(int(memory) + 399) == (int(memory), 400)
    assert cuda.mem_alloc_like(np.empty((3, 5), np.float64)).size == 120


def test_memory_goes_when_freed_or_dropped():
    freed, dropped = cuda.mem_alloc(400), cuda.mem_alloc(400)
    addresses = [int(freed), int(dropped)]
    assert all(map(is_allocated, addresses))
    freed.free()
    del dropped
    assert not any(map(is_allocated, addresses))


def test_freed_memory_is_refused(twice):
    memory = cuda.mem_alloc(400)
    memory.free()
    for use in (
        memory.free,
        lambda: cuda.memset_d8(memory, 0, 4),
        lambda: cuda.memcpy_dtoh(bytearray(4), memory),
        lambda: twice(memory, block=(1, 1, 1)),
    ):
        with pytest.raises(cuda.LogicError, match="freed"):
            use()


def test_running_out_of_memory_says_how_much_there_is_and_is_not_sticky():
    with pytest.raises(cuda.MemoryError, match=rf"out of memory(?s:.*){1 << 50} bytes.*free"):
        cuda.mem_alloc(1 << 50)
    assert cuda.mem_alloc(4).size == 4


@pytest.mark.parametrize("size", [-1, 1 << 64, 2.5, "4", None])
def test_a_size_that_is_not_one(size):
    with pytest.raises((TypeError, ValueError, OverflowError)):
        cuda.mem_alloc(size)


def test_pitched_rows_are_padded_and_all_usable():
    memory, pitch = cuda.mem_alloc_pitch(100, 7, 4)
    assert pitch >= 100
    assert pitch % cuda.Context.get_device().texture_pitch_alignment == 0
    data = np.random.default_rng(0).integers(256, size=(7, pitch), dtype=np.uint8)
    cuda.memcpy_htod(memory, data)
    np.testing.assert_array_equal(cuda.from_device_like(memory, data), data)
    with pytest.raises(cuda.LogicError, match="cuMemAllocPitch"):
        cuda.mem_alloc_pitch(100, 7, 3)


def test_pointer_info_tells_the_kinds_apart():
    device, pinned = cuda.mem_alloc(8), cuda.pagelocked_empty(8, np.uint8)
    managed = cuda.managed_empty(8, np.uint8, mem_flags=GLOBAL)
    assert cuda.pointer_info(int(device) + 4) == (cuda.memory_type.DEVICE, 0, False)
    assert cuda.pointer_info(pinned.ctypes.data) == (cuda.memory_type.HOST, 0, False)
    assert cuda.pointer_info(managed.ctypes.data) == (cuda.memory_type.DEVICE, 0, True)


def test_host_and_kernels_share_managed_memory(twice):
    array = cuda.managed_empty(8, np.int32, mem_flags=GLOBAL)
    assert isinstance(array.base, cuda.ManagedAllocation)
    assert isinstance(array.base, cuda.DeviceAllocation)
    assert array.base.get_device_pointer() == int(array.base) == array.ctypes.data
    array[:] = range(8)
    twice(array, block=(8, 1, 1))
    twice(array[4:], block=(4, 1, 1))
    cuda.Context.synchronize()
    assert array.tolist() == [0, 2, 4, 6, 16, 20, 24, 28]


def test_managed_constructors_follow_numpy():
    model = np.ones((3, 5), np.float32, order="F")
    zeros = cuda.managed_zeros((3, 5), np.float32, "F", GLOBAL)
    zeros_like = cuda.managed_zeros_like(model, GLOBAL)
    for array in (zeros, zeros_like, cuda.managed_empty_like(model, GLOBAL)):
        assert (array.shape, array.strides, array.dtype) == (
            model.shape,
            model.strides,
            model.dtype,
        )
    assert not zeros.any()
    assert not zeros_like.any()
    assert cuda.managed_empty((0, 3), np.int8, mem_flags=GLOBAL).shape == (0, 3)


def test_managed_memory_can_be_attached_to_a_stream(twice):
    stream = cuda.Stream()
    array = cuda.managed_zeros(4, np.int32, mem_flags=cuda.mem_attach_flags.HOST)
    array += 3
    array.base.attach(cuda.mem_attach_flags.SINGLE, stream)
    twice(array, block=(4, 1, 1), stream=stream)
    stream.synchronize()
    assert array.tolist() == [6] * 4
    with pytest.raises(cuda.LogicError, match="cuStreamAttachMemAsync"):
        array.base.attach(cuda.mem_attach_flags.SINGLE)


def test_a_managed_array_stays_readable_after_free():
    array = cuda.managed_zeros(1 << 18, np.int32, mem_flags=GLOBAL)
    array.base.free()
    assert not array.any()


def test_as_buffer_views_managed_memory_and_keeps_it_alive():
    array = cuda.managed_empty(8, np.uint8, mem_flags=GLOBAL)
    array[:] = range(8)
    with pytest.raises((cuda.LogicError, ValueError)):
        array.base.as_buffer(8, 1)
    view = array.base.as_buffer(4, offset=2)
    del array
    gc.collect()
    assert bytes(view) == bytes([2, 3, 4, 5])


def test_a_pointer_holder_goes_wherever_an_address_does(twice):
    class Holder(cuda.PointerHolderBase):
        def __init__(self, memory):
            super().__init__()
            self.memory = memory

        def get_pointer(self):
            return int(self.memory) + 4

    holder = Holder(cuda.to_device(np.zeros(3, np.int32)))
    assert int(holder) == operator.index(holder) == int(holder.memory) + 4
    cuda.memcpy_htod(holder, np.array([5, 6], np.int32))
    twice(holder, block=(2, 1, 1))
    assert cuda.from_device(holder.memory, 3, np.int32).tolist() == [0, 10, 12]


def test_gpudata_wins_over_get_pointer(twice):
    class Holder(cuda.PointerHolderBase):
        def get_pointer(self):
            raise AssertionError("Kernel Tuner's holder has a get_pointer that does not work")

    memory = cuda.to_device(np.array([4], np.int32))
    holder = Holder()
    holder.gpudata = int(memory)
    twice(holder, block=(1, 1, 1))
    assert cuda.from_device(holder, 1, np.int32).tolist() == [8]
