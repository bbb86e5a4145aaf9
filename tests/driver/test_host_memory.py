"""Host memory that the GPU can reach: pinned, mapped, aligned and registered."""

import gc
import weakref

import numpy as np
import pytest
from driver.slow_work import driver_calls

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")
ALLOCATORS = [cuda.pagelocked_empty, cuda.aligned_empty]


@pytest.fixture
def twice():
    return SourceModule("__global__ void f(int *x) { x[threadIdx.x] *= 2; }").get_function("f")


def is_page_locked(address):
    return cuda.pointer_info(address)[0] == cuda.memory_type.HOST


@pytest.mark.parametrize("empty", ALLOCATORS)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [5, np.int64(5), (), (3, 4), [2, 3, 4], (0, 3)])
def test_arrays_are_laid_out_as_numpy_does(empty, order, shape):
    array, expected = empty(shape, "complex64", order), np.empty(shape, "complex64", order)
    assert type(array) is np.ndarray
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    assert array.size == 0 or array.strides == expected.strides
    assert array.flags.writeable


@pytest.mark.parametrize("kind", ["pagelocked", "aligned"])
def test_zeros_and_like(kind):
    model = np.ones((3, 5), [("a", "i2"), ("b", "f8")], order="F")
    zeros = getattr(cuda, f"{kind}_zeros")(model.shape, model.dtype, "F")
    zeros_like = getattr(cuda, f"{kind}_zeros_like")(model)
    for array in (zeros, zeros_like, getattr(cuda, f"{kind}_empty_like")(model)):
        assert (array.shape, array.strides, array.dtype) == (
            model.shape,
            model.strides,
            model.dtype,
        )
    assert zeros.tobytes() == zeros_like.tobytes() == bytes(model.nbytes)


@pytest.mark.parametrize("order", "CF")
def test_a_gpu_array_can_be_the_model(order):
    model = gpuarray.empty((3, 5), np.int16, order=order)
    array = cuda.pagelocked_empty_like(model)
    assert (array.shape, array.strides, array.dtype) == (model.shape, model.strides, model.dtype)


@pytest.mark.parametrize("empty", ALLOCATORS)
@pytest.mark.parametrize(
    "arguments",
    [
        (-1, "f4"),
        ((-2, -2), "f4"),
        (2.5, "f4"),
        ((1 << 40, 1 << 40), "f4"),
        (4, object),
        (4, "no such type"),
        (4, "f4", "Z"),
    ],
)
def test_bad_arguments(empty, arguments):
    with pytest.raises((TypeError, ValueError, OverflowError)):
        empty(*arguments)


def test_the_base_of_a_pinned_array_is_its_allocation(twice):
    flags = cuda.host_alloc_flags.DEVICEMAP | cuda.host_alloc_flags.WRITECOMBINED
    array = cuda.pagelocked_empty(4, np.int32, mem_flags=flags)
    assert isinstance(array.base, cuda.HostAllocation)
    assert isinstance(array.base, cuda.PagelockedHostAllocation)
    assert isinstance(array.base, cuda.HostPointer)
    assert array.base.get_flags() == flags
    array[:] = [1, 2, 3, 4]
    twice(np.intp(array.base.get_device_pointer()), block=(4, 1, 1))
    cuda.Context.synchronize()
    assert array.tolist() == [2, 4, 6, 8]


def test_pinned_memory_lives_as_long_as_any_view():
    array = cuda.pagelocked_zeros(100, np.int32)
    view, address = array[50:], array.ctypes.data
    del array
    assert is_page_locked(address)
    del view
    assert not is_page_locked(address)


@pytest.mark.parametrize("zeros", [cuda.pagelocked_zeros, cuda.aligned_zeros])
def test_an_array_stays_readable_after_free(zeros):
    array = zeros(1 << 18, np.int32)
    array.base.free()
    assert not array.any()


def test_a_pinned_array_outlives_its_context():
    private = cuda.Device(0).make_context()
    array = cuda.pagelocked_zeros(1 << 18, np.int32)
    private.detach()
    array += 1
    assert array.sum() == 1 << 18


@pytest.mark.parametrize("alignment", [1, 64, 4096, 1 << 16])
def test_alignment(alignment):
    arrays = [cuda.aligned_empty(3, np.uint8, alignment=alignment) for _ in range(8)]
    assert {array.ctypes.data % alignment for array in arrays} == {0}
    assert isinstance(arrays[0].base, cuda.AlignedHostAllocation)


@pytest.mark.parametrize("alignment", [0, 48, -8])
def test_alignment_is_a_power_of_two(alignment):
    with pytest.raises((cuda.LogicError, ValueError), match="power of"):
        cuda.aligned_empty(3, np.uint8, alignment=alignment)


def test_registered_memory_is_the_same_memory(twice):
    plain = cuda.aligned_zeros((2, 512), np.int32, order="F")
    plain += 3
    registered = cuda.register_host_memory(plain, cuda.mem_host_register_flags.DEVICEMAP)
    assert isinstance(registered.base, cuda.RegisteredHostMemory)
    assert (registered.ctypes.data, registered.strides) == (plain.ctypes.data, plain.strides)
    twice(registered.base.get_device_pointer(), block=(1024, 1, 1))
    cuda.Context.synchronize()
    assert (plain == 6).all()

    with pytest.raises(cuda.LogicError, match="HOST_MEMORY_ALREADY_REGISTERED"):
        cuda.register_host_memory(plain)
    registered.base.unregister()
    assert not is_page_locked(plain.ctypes.data)
    assert (registered == 6).all()


def test_a_registration_holds_its_array_until_it_is_dropped():
    plain = np.zeros(4096, np.uint8)
    address, alive = plain.ctypes.data, weakref.ref(plain)
    registered = cuda.register_host_memory(plain)
    del plain
    gc.collect()
    assert alive() is not None
    assert is_page_locked(address)
    del registered
    assert alive() is None
    assert not is_page_locked(address)


def test_only_contiguous_memory_can_be_registered():
    with pytest.raises(ValueError, match="contiguous"):
        cuda.register_host_memory(np.zeros(100)[::2])


def test_unregistered_memory_has_no_device_pointer():
    with pytest.raises(cuda.LogicError):
        cuda.aligned_empty(4, np.uint8).base.get_device_pointer()


def test_managed_zeros_keeps_the_host_off_memory_that_it_cannot_share_with_kernels():
    code = """
        import cudrive.autoinit
        from cudrive import _core
        true_attribute = _core.device_attribute
        _core.device_attribute = lambda device, attribute: (
            0 if attribute == cuda.device_attribute.CONCURRENT_MANAGED_ACCESS
            else true_attribute(device, attribute)
        )
        mark()
        array = cuda.managed_zeros((3, 5), "f4", "F")
        mark()
        assert not array.any() and cuda.managed_zeros(0, "f4").size == 0
    """
    (calls,) = driver_calls(code)
    assert calls["cuMemsetD8"] == calls["cuCtxSynchronize"] == 1
