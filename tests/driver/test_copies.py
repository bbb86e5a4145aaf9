"""Linear copies and fills."""

import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudrive.driver as cuda

pytestmark = pytest.mark.usefixtures("context")


def random_bytes(size):
    return np.frombuffer(np.random.default_rng(size).bytes(size), np.uint8).copy()


def contents(memory):
    return cuda.from_device(memory, memory.size, np.uint8)


@pytest.mark.parametrize("size", [1, 4097, (1 << 20) + 1, (40 << 20) + 3])
def test_a_round_trip_at_an_odd_offset_touches_nothing_else(size):
    data, back = random_bytes(size), np.zeros(size + 2, np.uint8)
    memory = cuda.mem_alloc(size + 2)
    cuda.memset_d8(memory, 7, size + 2)
    cuda.memcpy_htod(int(memory) + 1, data)
    cuda.memcpy_dtoh(back[1:-1], int(memory) + 1)
    assert np.array_equal(back[1:-1], data)
    assert (back[0], back[-1]) == (0, 0)
    assert contents(memory)[[0, -1]].tolist() == [7, 7]


def test_threads_copy_large_buffers_at_once(context):
    def round_trip(value):
        with context:
            data = np.full(3 << 20, value, np.int32)
            return np.array_equal(cuda.from_device_like(cuda.to_device(data), data), data)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(8)))


@pytest.mark.parametrize(
    "source",
    [
        b"abcdefgh",
        bytearray(b"abcdefgh"),
        memoryview(b"__abcdefgh")[2:],
        array.array("h", b"abcdefgh"),
        np.frombuffer(b"abcdefgh", np.float64)[0],
        np.frombuffer(b"abcdefgh", "i2,i2"),
        np.frombuffer(b"abcdefgh", "datetime64[s]"),
        np.frombuffer(b"abcdefgh", np.uint8).reshape(2, 4).T,
    ],
    ids=lambda source: type(source).__name__,
)
def test_any_contiguous_buffer_is_copied_as_it_lies_in_memory(source):
    target = bytearray(8)
    cuda.memcpy_dtoh(target, cuda.to_device(source))
    assert target == b"abcdefgh"


def test_from_device_keeps_the_order():
    data = np.asfortranarray(np.arange(12.0).reshape(3, 4))
    memory = cuda.to_device(data)
    np.testing.assert_array_equal(cuda.from_device(memory, (3, 4), data.dtype, "F"), data)
    np.testing.assert_array_equal(cuda.from_device_like(memory, data), data)


def test_copying_nothing_does_nothing():
    memory = cuda.to_device(b"abcd")
    cuda.memcpy_htod(memory, b"")
    cuda.memcpy_dtoh(np.empty(0), memory)
    cuda.memcpy_dtod(memory, memory, 0)
    cuda.memset_d32(memory, 0, 0)
    assert contents(memory).tobytes() == b"abcd"


def test_asynchronous_copies_follow_their_stream():
    stream, data = cuda.Stream(), random_bytes(1 << 16)
    source, target = cuda.pagelocked_empty_like(data), cuda.pagelocked_zeros_like(data)
    source[:] = data
    first, second, third = (cuda.mem_alloc_like(data) for _ in range(3))
    cuda.memcpy_htod_async(first, source, stream)
    cuda.memcpy_dtod_async(second, first, data.nbytes, stream)
    cuda.memcpy_peer_async(third, second, data.nbytes, stream=stream)
    cuda.memcpy_dtoh_async(target, np.intp(third), stream=stream)
    stream.synchronize()
    np.testing.assert_array_equal(target, data)


def test_a_copy_within_the_device():
    target, source = cuda.to_device(b"........"), cuda.to_device(b"abcdefgh")
    cuda.memcpy_dtod(int(target) + 1, int(source) + 2, 3)
    assert contents(target).tobytes() == b".cde...."


def test_a_copy_between_contexts(context):
    source = cuda.to_device(b"abcd")
    other = cuda.Device(0).make_context()
    try:
        target = cuda.mem_alloc(4)
        cuda.memcpy_peer(target, source, 4, other, context)
        assert contents(target).tobytes() == b"abcd"
    finally:
        other.detach()
    with pytest.raises(cuda.LogicError, match="detached"):
        cuda.memcpy_peer(source, source, 4, other, context)


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("suffix", ["", "_async"])
def test_fills(bits, suffix):
    expected = np.zeros((6, 16), f"uint{bits}")
    memory, value = cuda.to_device(expected), 0xFEDCBA98 >> (32 - bits)
    getattr(cuda, f"memset_d{bits}{suffix}")(int(memory) + expected.itemsize, value, 5)
    expected[0, 1:6] = value
    pitch = expected.strides[0]
    getattr(cuda, f"memset_d2d{bits}{suffix}")(int(memory) + 2 * pitch, pitch, value, 7, 3)
    expected[2:5, :7] = value
    np.testing.assert_array_equal(cuda.from_device_like(memory, expected), expected)


@pytest.mark.parametrize("fill", [cuda.memset_d8, cuda.memset_d8_async])
def test_a_fill_takes_its_length_by_either_name(fill):
    memory = cuda.to_device(bytes(4))
    fill(memory, 1, count=3)
    fill(memory, 2, size=1)
    assert cuda.from_device(memory, 4, np.uint8).tolist() == [2, 1, 1, 0]
    for lengths in ({}, {"count": 1, "size": 1}):
        with pytest.raises(TypeError, match="count or as size"):
            fill(memory, 0, **lengths)


@pytest.mark.parametrize(
    "overrun",
    [
        lambda memory: cuda.memcpy_htod(memory, bytes(17)),
        lambda memory: cuda.memcpy_htod_async(int(memory) + 1, bytes(16)),
        lambda memory: cuda.memcpy_dtoh(bytearray(17), memory),
        lambda memory: cuda.memcpy_dtod(memory, cuda.mem_alloc(32), 17),
        lambda memory: cuda.memcpy_peer(cuda.mem_alloc(32), memory, 17),
        lambda memory: cuda.memset_d32(memory, 0, 5),
        lambda memory: cuda.memset_d2d8(memory, 8, 0, 1, 3),
    ],
)
def test_an_overrun_is_refused_with_the_sizes_and_changes_nothing(overrun):
    memory = cuda.to_device(b"0123456789abcdef")
    with pytest.raises(cuda.LogicError, match=r"overrun.*16 bytes"):
        overrun(memory)
    assert contents(memory).tobytes() == b"0123456789abcdef"


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda m: cuda.memcpy_htod(m, np.zeros(8, "u1")[::2]), ValueError, "contiguous"),
        (lambda m: cuda.memcpy_dtoh(np.zeros(8, "u1")[::-1], m), ValueError, "contiguous"),
        (lambda m: cuda.memcpy_dtoh(b"1234", m), (ValueError, BufferError), "writ|read-only"),
        (lambda m: cuda.memcpy_dtoh(np.empty(1, object), m), (TypeError, ValueError), "object"),
        (lambda m: cuda.memcpy_htod(m, [1, 2]), TypeError, "list"),
        (lambda m: cuda.memcpy_htod(np.zeros(4), m), TypeError, "ndarray|DeviceAllocation"),
        (lambda m: cuda.memcpy_htod(1.0, b"1"), TypeError, "float"),
        (lambda m: cuda.memcpy_htod(0, b"1"), cuda.LogicError, "invalid argument"),
        (lambda m: cuda.memcpy_htod_async(m, b"1", "stream"), TypeError, "[sS]tream"),
        (lambda m: cuda.memcpy_dtod(m, m, -1), (TypeError, ValueError, OverflowError), "-1"),
        (lambda m: cuda.memset_d8(m, 256, 1), (ValueError, OverflowError), "256"),
        (lambda m: cuda.memset_d32(m, 1.5, 1), TypeError, "float|1.5"),
        (lambda m: cuda.memset_d32(m, 0, 1 << 62), (cuda.LogicError, OverflowError), "exceed"),
        (lambda m: cuda.memset_d32(int(m) + 2, 0, 1), cuda.LogicError, "invalid argument"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(cuda.mem_alloc(16))
