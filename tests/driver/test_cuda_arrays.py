"""CUDA arrays: descriptors, linear copies, and making them from other arrays."""

import numpy as np
import pytest

import cudrive.driver as cuda
from cudrive import gpuarray

pytestmark = pytest.mark.usefixtures("context")
FORMATS = {
    "uint8": "UNSIGNED_INT8",
    "uint16": "UNSIGNED_INT16",
    "uint32": "UNSIGNED_INT32",
    "int8": "SIGNED_INT8",
    "int16": "SIGNED_INT16",
    "int32": "SIGNED_INT32",
    "float16": "HALF",
    "float32": "FLOAT",
}


def make_array(kind=cuda.ArrayDescriptor, **fields):
    descriptor = kind()
    for name, value in {"format": cuda.array_format.FLOAT, "num_channels": 1, **fields}.items():
        setattr(descriptor, name, value)
    return cuda.Array(descriptor)


def extent(array):
    descriptor = array.get_descriptor_3d()
    return descriptor.width, descriptor.height, descriptor.depth


def stored_bytes(array, size):
    width, height, depth = (max(length, 1) for length in extent(array))
    result = bytearray(size)
    copy = cuda.Memcpy3D()
    copy.set_src_array(array)
    copy.set_dst_host(result)
    copy.width_in_bytes = copy.dst_pitch = size // (height * depth)
    copy.height = copy.dst_height = height
    copy.depth = depth
    assert copy.width_in_bytes % width == 0
    copy()
    return result


def test_descriptors_come_back():
    flat = make_array(width=5, height=3, num_channels=2).get_descriptor()
    assert (flat.width, flat.height, flat.num_channels) == (5, 3, 2)
    assert flat.format == cuda.array_format.FLOAT

    flags = cuda.array3d_flags.SURFACE_LDST
    solid = make_array(cuda.ArrayDescriptor3D, width=5, height=3, depth=2, flags=flags)
    assert extent(solid) == (5, 3, 2)
    assert solid.get_descriptor_3d().flags == flags
    assert solid.handle != 0


@pytest.mark.parametrize(
    "fields", [{"width": 0}, {"width": 1 << 20}, {"width": 4, "num_channels": 3}]
)
def test_impossible_arrays(fields):
    with pytest.raises(cuda.LogicError, match="cuArray"):
        make_array(**fields)


def test_linear_copies_in_every_direction():
    first, second = make_array(width=8), make_array(width=8)
    cuda.memcpy_htoa(first, 0, np.arange(8, dtype=np.float32))
    cuda.memcpy_dtoa(second, 0, cuda.to_device(np.full(8, -1, np.float32)), 32)
    cuda.memcpy_atoa(second, 4, first, 16, 12)

    on_host, on_device = np.empty(8, np.float32), cuda.mem_alloc(8)
    cuda.memcpy_atoh(on_host, second, 0)
    cuda.memcpy_atod(on_device, second, 8, 8)
    assert on_host.tolist() == [-1, 4, 5, 6, -1, -1, -1, -1]
    assert cuda.from_device(on_device, 2, np.float32).tolist() == [5, 6]


def test_a_copy_cannot_overrun_either_side():
    array = make_array(width=8)
    with pytest.raises(cuda.LogicError):
        cuda.memcpy_htoa(array, 4, bytes(32))
    with pytest.raises(cuda.LogicError):
        cuda.memcpy_atod(cuda.mem_alloc(4), array, 0, 32)


def test_a_freed_array_is_refused():
    array = make_array(width=8)
    array.free()
    with pytest.raises(cuda.LogicError, match="freed"):
        cuda.memcpy_htoa(array, 0, bytes(4))


@pytest.mark.parametrize(("dtype", "name"), FORMATS.items())
def test_formats(dtype, name):
    assert str(cuda.dtype_to_array_format(np.dtype(dtype))) == name
    matrix = np.arange(15).astype(dtype).reshape(3, 5)
    array = cuda.matrix_to_array(matrix, "C")
    assert str(array.get_descriptor().format) == name
    assert stored_bytes(array, matrix.nbytes) == matrix.tobytes()


def test_a_type_with_no_format():
    with pytest.raises(TypeError, match="float64"):
        cuda.dtype_to_array_format(np.float64)
    with pytest.raises(TypeError, match="float64"):
        cuda.matrix_to_array(np.zeros((2, 2)), "C")


def test_doubles_become_two_integer_channels():
    matrix = np.arange(6.0).reshape(2, 3)
    array = cuda.matrix_to_array(matrix, "C", allow_double_hack=True)
    descriptor = array.get_descriptor()
    assert (str(descriptor.format), descriptor.num_channels) == ("SIGNED_INT32", 2)
    assert stored_bytes(array, 48) == matrix.tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(3, 5), (2, 3, 5)])
@pytest.mark.parametrize("order", "CF")
def test_the_fastest_axis_becomes_the_width(dtype, shape, order):
    data = np.arange(np.prod(shape)).astype(dtype).reshape(shape, order=order)
    expected = (*(shape[::-1] if order == "C" else shape), 0)[:3]
    from_device = cuda.gpuarray_to_array(gpuarray.to_gpu(data), order)
    for array in (cuda.np_to_array(data, order), from_device):
        assert extent(array) == expected
        assert stored_bytes(array, data.nbytes) == data.tobytes(order)


def test_a_strided_matrix_is_copied_by_value():
    matrix = np.arange(60, dtype=np.float32).reshape(6, 10)[::2, 1::2]
    for order in "CF":
        assert stored_bytes(cuda.matrix_to_array(matrix, order), 60) == matrix.tobytes(order)


@pytest.mark.parametrize(("order", "shape"), [("C", (3, 5, 4)), ("F", (4, 5, 3))])
def test_multichannel(order, shape):
    image = np.arange(60, dtype=np.uint8).reshape(shape, order=order)
    array = cuda.make_multichannel_2d_array(image, order)
    assert (extent(array), array.get_descriptor().num_channels) == ((5, 3, 0), 4)
    assert stored_bytes(array, 60) == image.tobytes(order)


def test_a_bad_order_or_rank():
    with pytest.raises(cuda.LogicError, match="order"):
        cuda.np_to_array(np.zeros((2, 2), np.float32), "K")
    with pytest.raises(ValueError, match="one to three"):
        cuda.np_to_array(np.zeros((2, 2, 2, 2), np.float32), "C")
