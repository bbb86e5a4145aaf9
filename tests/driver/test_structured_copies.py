"""Memcpy2D, Memcpy3D and Memcpy3DPeer, against NumPy's slicing."""

import gc
import itertools

import numpy as np
import pytest

import cudrive.driver as cuda

pytestmark = pytest.mark.usefixtures("context")
PLACES = ["host", "device", "array", "unified"]


class Volume:
    """Random 16-bit values in one kind of memory, and the same in `values`."""

    def __init__(self, place, shape, rng):
        self.place = place
        self.values = rng.integers(1 << 16, size=shape, dtype=np.uint16)
        if place == "device":
            self.memory = cuda.to_device(self.values)
        elif place == "array":
            self.memory = cuda.np_to_array(self.values, "C")
        else:
            self.memory = cuda.pagelocked_empty_like(self.values)
            self.memory[...] = self.values

    def describe(self, copy, side, corner):
        getattr(copy, f"set_{side}_{self.place}")(self.memory)
        fields = {"x_in_bytes": 2 * corner[-1], "y": corner[-2], "pitch": self.values.strides[-2]}
        if self.values.ndim == 3:
            fields |= {"z": corner[0], "height": self.values.shape[1]}
        for name, value in fields.items():
            setattr(copy, f"{side}_{name}", value)

    def read(self):
        cuda.Context.synchronize()
        if self.place == "device":
            return cuda.from_device_like(self.memory, self.values)
        if self.place != "array":
            return self.memory
        result = np.empty_like(self.values)
        copy = box_copy(cuda.Memcpy3D if result.ndim == 3 else cuda.Memcpy2D, result.shape)
        copy.set_src_array(self.memory)
        copy.set_dst_host(result)
        copy.dst_pitch = result.strides[-2]
        if result.ndim == 3:
            copy.dst_height = result.shape[1]
        copy()
        return result


def box_copy(kind, box):
    copy = kind()
    copy.width_in_bytes, copy.height = 2 * box[-1], box[-2]
    if len(box) == 3:
        copy.depth = box[0]
    return copy


@pytest.mark.parametrize(("source_place", "target_place"), list(itertools.product(PLACES, PLACES)))
@pytest.mark.parametrize("kind", [cuda.Memcpy2D, cuda.Memcpy3D, cuda.Memcpy3DPeer])
def test_random_boxes(kind, source_place, target_place):
    rng = np.random.default_rng(1)
    dimensions = 2 if kind is cuda.Memcpy2D else 3
    for arguments in ((), (cuda.Stream(),)):
        box = rng.integers(2, 6, dimensions)
        copy, volumes, windows = box_copy(kind, box), [], []
        for side, place in (("src", source_place), ("dst", target_place)):
            corner, margin = rng.integers(0, 4, (2, dimensions))
            volumes.append(Volume(place, tuple(corner + box + margin), rng))
            volumes[-1].describe(copy, side, corner)
            windows.append(tuple(map(slice, corner, corner + box)))
        copy(*arguments)
        source, target = volumes
        target.values[windows[1]] = source.values[windows[0]]
        np.testing.assert_array_equal(target.read(), target.values)


@pytest.mark.parametrize("aligned", [True, False])
def test_into_pitched_memory(aligned):
    data = np.arange(35, dtype=np.uint16).reshape(5, 7)
    memory, pitch = cuda.mem_alloc_pitch(14, 5, 4)
    copy = box_copy(cuda.Memcpy2D, data.shape)
    copy.set_src_host(data)
    copy.set_dst_device(memory)
    copy.src_pitch, copy.dst_pitch = 14, pitch
    assert (copy.src_memory_type, copy.dst_device) == (cuda.memory_type.HOST, int(memory))
    copy(aligned=aligned)
    np.testing.assert_array_equal(cuda.from_device(memory, (5, pitch // 2), np.uint16)[:, :7], data)


def test_a_peer_copy_names_its_contexts(context):
    rng = np.random.default_rng(2)
    source = Volume("device", (2, 3, 4), rng)
    other = cuda.Device(0).make_context()
    try:
        target = Volume("device", (2, 3, 4), rng)
        copy = box_copy(cuda.Memcpy3DPeer, (2, 3, 4))
        source.describe(copy, "src", (0, 0, 0))
        target.describe(copy, "dst", (0, 0, 0))
        copy.set_src_context(context)
        copy.set_dst_context(other)
        copy()
        np.testing.assert_array_equal(target.read(), source.values)
    finally:
        other.detach()


def test_a_copy_keeps_what_it_was_given_alive():
    result = np.zeros((2, 4), np.uint16)
    copy = box_copy(cuda.Memcpy2D, result.shape)
    copy.set_src_device(cuda.to_device(np.full((2, 4), 9, np.uint16)))
    copy.set_dst_host(result)
    copy.src_pitch = copy.dst_pitch = 8
    gc.collect()
    copy()
    assert (result == 9).all()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("side", ["src", "dst"])
@pytest.mark.parametrize("corner", [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_a_box_that_does_not_fit_is_refused(place, side, corner):
    rng = np.random.default_rng(3)
    volumes = {each: Volume(place, (2, 3, 4), rng) for each in ("src", "dst")}
    copy = box_copy(cuda.Memcpy3D, (2, 3, 4))
    for each, volume in volumes.items():
        volume.describe(copy, each, corner if each == side else (0, 0, 0))
    with pytest.raises(cuda.LogicError, match="cuMemcpy3D"):
        copy()
    np.testing.assert_array_equal(volumes["dst"].read(), volumes["dst"].values)


def test_mistakes_in_the_description():
    copy = box_copy(cuda.Memcpy2D, (2, 4))
    with pytest.raises(ValueError, match="set_src_host"):
        copy()
    copy.set_src_host(bytes(16))
    copy.set_dst_host(bytes(16))
    with pytest.raises((ValueError, BufferError), match=r"writ|read-only"):
        copy()
    copy.set_dst_array(np.zeros(4))
    with pytest.raises(TypeError, match="Array"):
        copy()
    copy.set_dst_device(cuda.mem_alloc(16))
    copy.src_pitch, copy.dst_pitch = 8, 4
    with pytest.raises(cuda.LogicError, match="invalid argument"):
        copy()
