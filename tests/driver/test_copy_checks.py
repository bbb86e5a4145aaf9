"""A copy, a fill or a texture keeps to the elements of the arrays that it is given."""

import ctypes
from array import array as python_array

import numpy as np
import pytest
from driver.foreign_arrays import Foreign, Lent

import cudrive.driver as cuda
from cudrive import gpuarray

pytestmark = pytest.mark.usefixtures("context")

FRAME = np.arange(48, dtype="f").reshape(2, 4, 6)
MASKED = np.ma.masked_equal(np.float32([1, 2]), 2)


def line(dtype="f"):
    return cuda.np_to_array(np.zeros(48, dtype), "C")


def box(source, target, width, height, pitches):
    copy = cuda.Memcpy2D()
    for side, memory in (("src", source), ("dst", target)):
        kinds = {np.ndarray: "host", cuda.Array: "array"}
        getattr(copy, f"set_{side}_{kinds.get(type(memory), 'device')}")(memory)
    copy.width_in_bytes, copy.height = width, height
    copy.src_pitch, copy.dst_pitch = pitches
    copy()


# Each uses 32 bytes of the device array that it is given.
WAYS_IN = {
    "htod": lambda x: cuda.memcpy_htod(x, np.ones(8, "f")),
    "htod_async": lambda x: cuda.memcpy_htod_async(x, np.ones(8, "f")),
    "dtoh": lambda x: cuda.memcpy_dtoh(np.ones(8, "f"), x),
    "dtoh_async": lambda x: cuda.memcpy_dtoh_async(np.ones(8, "f"), x),
    "from_device": lambda x: cuda.from_device(x, 8, "f"),
    "dtod into": lambda x: cuda.memcpy_dtod(x, gpuarray.ones(8, "f"), 32),
    "dtod from": lambda x: cuda.memcpy_dtod_async(gpuarray.ones(8, "f"), x, 32),
    "peer": lambda x: cuda.memcpy_peer(x, gpuarray.ones(8, "f"), 32),
    "dtoa": lambda x: cuda.memcpy_dtoa(line(), 0, x, 32),
    "atod": lambda x: cuda.memcpy_atod(x, line(), 0, 32),
    "2D into": lambda x: box(np.ones(8, "f"), x, 16, 2, (16, 16)),
    "2D from": lambda x: box(x, np.ones(8, "f"), 16, 2, (16, 16)),
    "memset": lambda x: cuda.memset_d32(x, 1, 8),
    "memset_async": lambda x: cuda.memset_d8_async(x, 1, 32),
    "memset rows": lambda x: cuda.memset_d2d32(x, 16, 1, 4, 2),
}


@pytest.mark.parametrize("wrap", [lambda array: array, Foreign, Lent], ids=["ours", "CAI", "DL"])
@pytest.mark.parametrize("way", WAYS_IN)
def test_every_way_in_refuses_what_it_would_get_wrong(way, wrap):
    use, frame = WAYS_IN[way], gpuarray.to_gpu(FRAME)
    faults = [
        (frame[0, :, :2], "with gaps"),
        (frame.transpose((1, 0, 2)), "neither C nor Fortran"),
        (frame[0, 0], "spans 24 bytes, so 32 bytes would overrun"),
    ]
    for view, words in faults + [(frame[::-1], "backwards")] * (wrap is not Lent):
        with pytest.raises(ValueError, match=words):
            use(wrap(view))
    with pytest.raises(TypeError, match="has a mask"):
        use(Foreign(frame, mask=frame))
    if "memset" not in way:
        for dtype in ("d", "i"):
            with pytest.raises(TypeError, match="would misread"):
                use(wrap(frame.view(dtype)))
    np.testing.assert_array_equal(frame.get(), FRAME)
    for view in (frame, frame[1], frame.T, frame.view("F"), frame.reshape(-1).view("B")):
        use(wrap(view))
    cuda.Context.synchronize()


def test_a_pitch_may_step_over_the_gaps_of_a_view():
    frame, expected = gpuarray.to_gpu(FRAME), FRAME.copy()
    crop, host = frame[1, 1:3, 2:5], np.zeros((2, 3), "f")
    box(crop, host, 12, 2, (24, 12))
    np.testing.assert_array_equal(host, FRAME[1, 1:3, 2:5])
    cuda.memset_d2d32(crop, 24, 0, 3, 2)
    expected[1, 1:3, 2:5] = 0
    with pytest.raises(ValueError, match="with gaps"):
        cuda.memset_d2d32(frame[0, :, 2:5], 24, 0, 4, 2)
    with pytest.raises(ValueError, match="overrun"):
        cuda.memset_d2d32(crop, 24, 0, 3, 3)

    copy = cuda.Memcpy3D()
    copy.set_src_host(np.ones((2, 2, 3), "f"))
    copy.set_dst_device(frame[:, 2:, :3])
    copy.width_in_bytes, copy.height, copy.depth = 12, 2, 2
    copy.src_pitch, copy.src_height, copy.dst_pitch, copy.dst_height = 12, 2, 24, 2
    with pytest.raises(ValueError, match="with gaps"):
        copy()
    copy.dst_height = 4
    copy()
    expected[:, 2:, :3] = 1
    np.testing.assert_array_equal(frame.get(), expected)


def test_arrays_of_one_shape_must_have_one_order():
    host = np.asfortranarray(FRAME)
    with pytest.raises(ValueError, match="dest is in C order and src in Fortran order"):
        cuda.memcpy_htod(gpuarray.empty(FRAME.shape, "f"), host)
    device = gpuarray.empty(FRAME.shape, "f", order="F")
    cuda.memcpy_htod(device, host)
    np.testing.assert_array_equal(device.get(), FRAME)
    with pytest.raises(ValueError, match="dest is in C order"):
        cuda.from_device_like(device, FRAME)


def test_a_copy_of_rows_does_not_transpose():
    square = FRAME[0, :, :4].copy()
    wide = gpuarray.zeros((4, 8), "f")
    with pytest.raises(ValueError, match="dest is in C order and src in Fortran order"):
        box(np.asfortranarray(square), wide[:, :4], 16, 4, (16, 32))
    box(square, wide[:, :4], 16, 4, (16, 32))
    np.testing.assert_array_equal(wide.get()[:, :4], square)


def test_the_buffers_of_the_standard_library_have_a_type():
    device = gpuarray.zeros(4, "f")
    for doubles in (python_array("d", [1, 2]), (ctypes.c_double * 2)(1, 2)):
        with pytest.raises(TypeError, match="float64"):
            cuda.memcpy_htod(device, doubles)
        with pytest.raises(TypeError, match="float64"):
            cuda.memcpy_dtoh(doubles, device)
    cuda.memcpy_htod(device, python_array("f", [1, 2, 3, 4]))
    for buffer in ((ctypes.c_float * 4)(), ctypes.create_string_buffer(16)):
        cuda.memcpy_dtoh(buffer, device)
        assert np.frombuffer(buffer, "f").tolist() == [1, 2, 3, 4]
    table, addresses = gpuarray.zeros(2, np.uintp), (ctypes.c_void_p * 2)(16, 32)
    for buffer in (addresses, memoryview(addresses)):
        cuda.memcpy_htod(table.fill(0), buffer)
        assert table.get().tolist() == [16, 32]


def test_a_copy_on_the_device_may_not_overlap_itself():
    array = gpuarray.to_gpu(FRAME.ravel())
    for target, source in [(array[1:], array), (array.gpudata, array[7:].gpudata)]:
        with pytest.raises(ValueError, match="overlap"):
            cuda.memcpy_dtod(target, source, 32)
    cuda.memcpy_dtod(array, array, 32)
    cuda.memcpy_dtod(array[8:], array, 32)
    assert array.get()[:16].tolist() == [*range(8)] * 2


def test_memory_of_no_type_takes_any_bytes():
    swapped, device = FRAME.astype(">f4"), gpuarray.empty(FRAME.shape, "f")
    with pytest.raises(TypeError, match="order is swapped"):
        cuda.memcpy_htod(device, swapped)
    with pytest.raises(TypeError, match="an array of int32"):
        cuda.memcpy_htod(device, np.int32(1))
    cuda.memcpy_htod(np.intp(device.ptr), swapped)
    assert device.get().tobytes() == swapped.tobytes()
    cuda.memcpy_htod(device, FRAME.tobytes())
    np.testing.assert_array_equal(device.get(), FRAME)


@pytest.mark.parametrize(
    "use",
    [
        cuda.to_device,
        gpuarray.to_gpu,
        gpuarray.to_gpu_async,
        gpuarray.asarray,
        lambda x: gpuarray.full(2, x),
        lambda x: gpuarray.zeros(2, "f").set(x),
        lambda x: gpuarray.zeros(2, "f").get(x),
        lambda x: gpuarray.zeros(2, "f") + x[1],
        lambda x: gpuarray.zeros(2, "f").__setitem__(slice(None), x),
        lambda x: gpuarray.zeros(2, "f").__setitem__([1, 0], x),
        lambda x: gpuarray.zeros(4, "f")[x.astype(int)],
        lambda x: setattr(gpuarray.zeros(2, "f"), "flat", x),
        lambda x: cuda.memcpy_htod(cuda.mem_alloc(8), x),
        lambda x: cuda.memcpy_dtoh(x, cuda.to_device(bytes(8))),
        lambda x: cuda.memcpy_htoa(line(), 0, x),
        lambda x: cuda.np_to_array(x, "C"),
        lambda x: cuda.make_multichannel_2d_array(x.reshape(1, 1, 2), "C"),
        lambda x: cuda.TextureObject(Foreign(gpuarray.empty(2, "f"), mask=x)),
        lambda x: cuda.TensorMap(Foreign(gpuarray.empty(4, "f"), mask=x), 4),
    ],
)
def test_a_mask_is_refused(use):
    with pytest.raises(TypeError, match="has a mask"):
        use(MASKED)


def test_a_cuda_array_takes_only_its_own_elements():
    wide = np.arange(8.0)
    for copy in (
        lambda: cuda.memcpy_htoa(line(), 0, wide),
        lambda: cuda.memcpy_atoh(wide, line(), 0),
        lambda: cuda.memcpy_atoa(line(), 0, line("i"), 0, 32),
        lambda: box(wide, line(), 64, 1, (64, 0)),
    ):
        with pytest.raises(TypeError, match="1 x float32 in a texel, cannot take"):
            copy()
    bits, back = line("d"), np.zeros(8)
    cuda.memcpy_htoa(bits, 0, wide)
    cuda.memcpy_atoh(back, bits, 0)
    np.testing.assert_array_equal(back, wide)


@pytest.mark.parametrize("wrap", [Foreign, Lent])
def test_another_librarys_array_makes_a_cuda_array_or_a_texture(wrap):
    frame, back = gpuarray.to_gpu(FRAME), np.zeros(6, "f")
    cuda.memcpy_atoh(back, cuda.gpuarray_to_array(wrap(frame[0, 1]), "C"), 0)
    np.testing.assert_array_equal(back, FRAME[0, 1])
    for make in (cuda.TextureObject, lambda view: cuda.gpuarray_to_array(view, "C")):
        with pytest.raises(ValueError, match="not contiguous"):
            make(wrap(frame[0, :, :2]))
